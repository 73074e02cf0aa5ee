import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from dsp_plugins import load_network
from dsp_plugins.checkpoint import Checkpoint
from dsp_plugins.data import Preprocessing
from tests.helpers import ROOT, clouds
from tests.models.cases import NETWORKS, run

STORED = ROOT / "tests/stored"  # Tiny untrained networks, in each format version.


def described(name="dspoint_classifier"):
    network = NETWORKS[name]()
    run(network, *clouds([40, 40], 2, torch.float32))  # Moves the running statistics.
    return network.eval(), Checkpoint.of(network, list("abcdé"), Preprocessing(40))


@pytest.mark.parametrize("suffix", [".pth", ".safetensors"])
@pytest.mark.parametrize("name", NETWORKS)
def test_round_trip(tmp_path, name, suffix):
    network, checkpoint = described(name)
    checkpoint.save(tmp_path / f"net{suffix}")
    loaded, inputs = Checkpoint.load(tmp_path / f"net{suffix}"), clouds([50], 2, torch.float32)
    assert (loaded.class_names, loaded.preprocessing) == (tuple("abcdé"), Preprocessing(40))
    assert torch.equal(run(loaded.build(), *inputs), run(network, *inputs))


def test_halving_spares_only_what_would_overflow():
    state = {"a": torch.ones(2), "large": torch.tensor([[1e5]]), "count": torch.tensor(3)}
    halved = replace(described()[1], state_dict=state).halved().state_dict
    assert [value.dtype for value in halved.values()] == [torch.half, torch.float, torch.long]


def test_loading_runs_no_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"state_dict": Payload()}, tmp_path / "net.pth")
    with pytest.raises(ValueError, match=r"net\.pth.*could run code"):
        load_network(tmp_path / "net.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"type": "torch.nn.Linear"}, "not one of ours"),
        ({"channels": (4096, 1 << 20)}, "does not fit its own config"),
        ({"unheard_of": 1}, "does not fit its own config"),
    ],
)
def test_only_our_classes_are_built_and_only_as_the_weights_allow(change, message):
    _, checkpoint = described()
    model = {**checkpoint.model, "backbone": checkpoint.model["backbone"] | change}
    with pytest.raises(ValueError, match=message):
        replace(checkpoint, model=model).build()


def test_a_later_format_and_a_cut_file_are_named(tmp_path):
    torch.save({"dsp_plugins": {"format_version": 99}}, tmp_path / "net.pth")
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        load_network(tmp_path / "net.pth")
    (tmp_path / "net.pth").write_bytes((tmp_path / "net.pth").read_bytes()[:100])
    with pytest.raises(ValueError, match=r"net\.pth: cannot be read"):
        load_network(tmp_path / "net.pth")


def test_imports_stay_light():
    script = (
        "import sys, dsp_plugins.cli; assert 'torch' not in sys.modules;"
        "dsp_plugins.load_network; assert 'mmengine' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("path", sorted(STORED.glob("*/*.safetensors")), ids=lambda path: path.stem)
def test_stored_weights_keep_giving_their_logits(path):
    """The files are never rewritten: a change that fails this needs a migration."""
    points = torch.from_numpy(np.random.RandomState(0).rand(40, 5))
    expected = json.loads(path.with_name("logits.json").read_text())[path.stem]
    logits = run(load_network(path).double(), points[:, 3:], points[:, :3])
    assert logits[-1].tolist() == pytest.approx(expected, abs=1e-6)
