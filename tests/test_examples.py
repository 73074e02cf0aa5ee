import runpy
import sys

import pytest

from tests.data.layouts import write_cars, write_modelnet, write_rooms
from tests.helpers import ROOT

EXAMPLES = {
    "classification.py": lambda root: write_modelnet(root, "abc"),
    "classification.py --model dtnet": lambda root: write_modelnet(root, "abc"),
    "dgcnn_part_segmentation.py": write_cars,
    "pointnet2_scene_segmentation.py": write_rooms,
    "fine_tune.py": write_cars,
    "add_to_your_model.py": lambda root: write_modelnet(root, "abc"),
}


def test_every_example_is_listed():
    listed = {command.split()[0] for command in EXAMPLES}
    assert listed == {path.name for path in (ROOT / "pyg_examples").glob("*.py")}


@pytest.mark.parametrize("from_files", [False, True])
@pytest.mark.parametrize("command", EXAMPLES)
def test_runs(command, from_files, tmp_path, monkeypatch, capsys):
    script, *flags = [*command.split(), "--epochs=2", "--points=64", "--size=6"]
    if from_files:
        EXAMPLES[command](tmp_path)
        flags.append(f"--data-root={tmp_path}")
    monkeypatch.setattr(sys, "argv", [script, *flags])
    runpy.run_path(str(ROOT / "pyg_examples" / script))
    printed = capsys.readouterr().out
    scores = [
        float(line.rpartition("test accuracy")[2])
        for line in printed.splitlines()
        if "test accuracy" in line
    ]
    assert scores
    assert all(0 <= score <= 1 for score in scores)
    if script == "fine_tune.py":
        assert scores[0] == scores[1]  # Before, and at step 0.
