"""dsp predict, inspect and export."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from matplotlib.image import imread

from dsp_plugins import load_network, load_predictor
from dsp_plugins.checkpoint import Checkpoint
from dsp_plugins.cli import main
from dsp_plugins.data import read_points
from tests.data.layouts import TETRAHEDRON, room, write_scan
from tests.helpers import scrambled
from tests.models.cases import NETWORKS, run


@pytest.fixture
def scan(tmp_path):
    table = room()
    table[5, 2] = np.nan
    write_scan(tmp_path / "scan.ply", table)
    return tmp_path / "scan.ply"


def test_a_scan_comes_back_labelled_and_drawn(checkpoints, scan, capsys):
    main(["predict", checkpoints["scene"], str(scan), "--picture"])
    before, after = read_points(scan), read_points(scan.with_name("scan_labelled.ply"))
    expected = load_predictor(checkpoints["scene"])(before.xyz, before.fields)
    assert after.fields["label"].tolist() == expected.labels.tolist()
    assert after.fields["confidence"].tolist() == expected.scores.max(1).tolist()
    assert "1 points have no finite position" in capsys.readouterr().out
    assert imread(scan.with_name("scan_labelled.png")).std() > 0.02


def test_nothing_is_overwritten_or_left_half_written(checkpoints, scan, monkeypatch):
    command, out = ["predict", checkpoints["scene"], str(scan), "-o"], scan.with_name("out.ply")
    out.write_text("mine")
    with pytest.raises(SystemExit, match="is an input"):
        main([*command, str(scan), "--force"])
    with pytest.raises(SystemExit, match="already exists"):
        main([*command, str(out)])
    with pytest.raises(SystemExit, match=r"can be written as \.ply"):
        main([*command, str(out.with_suffix(".las"))])

    def fill_the_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr("shutil.copyfileobj", fill_the_disk)
    with pytest.raises(SystemExit, match="No space left"):
        main([*command, str(out), "--force"])
    assert out.read_text() == "mine"
    assert sorted(path.name for path in scan.parent.iterdir()) == ["out.ply", "scan.ply"]


def test_a_mesh_is_classified_best_first_and_lacks_colour(checkpoints, tmp_path, capsys):
    (tmp_path / "a.off").write_text(TETRAHEDRON)
    main(["predict", checkpoints["shape"], str(tmp_path / "a.off"), "--top", "3"])
    scores = [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]
    assert len(scores) == 3
    assert scores == sorted(scores, reverse=True)
    with pytest.raises(SystemExit, match=r"a\.off: The model needs color"):
        main(["predict", checkpoints["scene"], str(tmp_path / "a.off")])


def test_inspect_a_folder(tmp_path, capsys):
    for name in "ab":  # 256 points to a square metre, and a stray.
        table = room(count=102_400, extent=(20, 20, 3))
        table[0, :2] = 1e5
        write_scan(tmp_path / f"{name}.ply", table)
    main(["inspect", str(tmp_path)])
    report = " ".join(capsys.readouterr().out.split())
    assert "In all: 204,800 points in 2 files Points by label: 0 15,754 7.7%" in report
    assert "color (0 to 255)" in report
    assert float(report.split("block_size = ")[1].partition(",")[0]) == pytest.approx(4, abs=0.3)


def test_export_as_half_precision_weights(checkpoints, tmp_path):
    main(["export", checkpoints["shape"], "-o", str(tmp_path / "a.safetensors"), "--half"])
    pos = torch.rand(50, 3)
    whole, half = (
        load_network(path)(None, pos) for path in (checkpoints["shape"], tmp_path / "a.safetensors")
    )
    assert 0 < (whole - half).norm() < 0.01 * whole.norm()


@pytest.mark.current_torch
@pytest.mark.parametrize("name", [name for name in NETWORKS if "-" not in name])
def test_export_as_onnx(name, tmp_path):
    import onnx
    import onnxruntime

    network = scrambled(NETWORKS[name]()).float()
    Checkpoint.of(network, "abcde").save(tmp_path / "net.pth")
    command = ["export", str(tmp_path / "net.pth"), "--points", "60"]
    if "scene" in name:  # Once in a fresh process, where no kernel has been loaded.
        subprocess.run([sys.executable, "-m", "dsp_plugins.cli", *command], check=True)
    else:
        main(command)

    graph = onnx.load(tmp_path / "net.onnx")
    operators = [node.op_type for node in graph.graph.node]
    assert {node.domain for node in graph.graph.node} == {""}
    assert operators.count("Loop") == (2 if "dtnet" in name or "scene" in name else 0)
    assert b"site-packages" not in (tmp_path / "net.onnx").read_bytes()
    points = torch.rand(60, 5)
    given = {"points": points.numpy(), "category": np.array([3])}
    session = onnxruntime.InferenceSession(tmp_path / "net.onnx")
    (logits,) = session.run(None, {value.name: given[value.name] for value in session.get_inputs()})
    np.testing.assert_allclose(
        logits, run(network, points[:, 3:], points[:, :3]).detach(), 1e-2, 1e-3
    )
    assert (tmp_path / "net.safetensors").is_file()
