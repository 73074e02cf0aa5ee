import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from dsp_plugins import load_network, models
from dsp_plugins.checkpoint import Checkpoint
from dsp_plugins.checkpoint.migration import from_format_1
from dsp_plugins.data import Preprocessing
from dsp_plugins.errors import InputError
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


@pytest.mark.parametrize("suffix", [".pth", ".safetensors"])
def test_a_flipped_bit_in_the_weights_is_refused(tmp_path, suffix):
    path, (_, checkpoint) = tmp_path / f"net{suffix}", described()
    checkpoint.save(path)
    contents = bytearray(path.read_bytes())
    weight = checkpoint.state_dict["decode_head.classify.weight"].numpy().tobytes()
    contents[contents.index(weight) + 5] ^= 1
    path.write_bytes(contents)
    with pytest.raises(ValueError, match="do not match their checksum"):
        load_network(path)


@pytest.mark.parametrize(
    ("part", "change"),
    [
        ("backbone", {"resolutions": [2000, 2000]}),
        ("backbone", {"k": 10**12}),
        ("preprocessing", {"block_size": float("inf")}),
        ("preprocessing", {"block_size": float("nan")}),
        ("preprocessing", {"num_points": 10**12}),
        ("preprocessing", {"unit": "furlong"}),
    ],
)
def test_an_absurd_record_is_refused_when_loading(tmp_path, part, change):
    _, checkpoint = described()
    record = checkpoint.record()
    (record["model"] | record)[part].update(change)
    torch.save({"dsp_plugins": record, "state_dict": checkpoint.state_dict}, tmp_path / "net.pth")
    with pytest.raises(InputError, match=next(iter(change)).rstrip("s")):
        load_network(tmp_path / "net.pth")


def test_a_users_subclass_is_refused_when_saving():
    class Doubled(models.DSPointBackbone):
        def encode(self, points):
            return [level.with_features(2 * level.x) for level in super().encode(points)]

    network = models.Network(Doubled(), models.ShapeClassificationHead((3, 128), 2))
    with pytest.raises(InputError, match="has a Doubled"):
        Checkpoint.of(network, "ab")
    assert Checkpoint.of_training_run(network, network.state_dict(), "ab", None).model is None


@pytest.mark.parametrize("path", sorted(STORED.glob("*/*.safetensors")), ids=lambda path: path.stem)
def test_a_stored_record_names_every_argument(path):
    """If a constructor gains an argument, the migration must say what older files had."""
    stored = Checkpoint.load(path)
    rebuilt = Checkpoint.of(stored.build(), ())
    assert json.loads(json.dumps(rebuilt.model)) == json.loads(json.dumps(stored.model))


@pytest.mark.parametrize(
    "local_op",
    ["paconv", "mlp", "mlp_grouping", "kpconv", "pointconv", "dynamic_kernel", "voxel_conv"],
)
def test_format_1_gains_the_defaults_of_each_local_operator(local_op):
    given = {
        "in_channels": (3, 8),
        "levels": None,
        "resolutions": None,
        "heads": None,
        "local_op": local_op,
    }
    record = {"model": {"neck": {"type": "DualScaleNeck", **given}}, "preprocessing": None}
    assert (
        from_format_1(record)["model"]["neck"]
        == models.DualScaleNeck(**given, identity_start=False).config
    )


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


def test_a_stored_record_keeps_its_ranges_and_codes():
    trained = Checkpoint.load(STORED / "version_2/pyramid.safetensors").preprocessing
    assert (trained.unit, trained.up, trained.class_codes) == ("mm", "y", (2, 5, 6, 1, 9))
    assert trained.scan_range.greatest.height == 2.8
