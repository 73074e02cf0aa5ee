"""Each page's snippets run in order, as a reader would run them, but on a few points."""

import re
import runpy
import shlex
import subprocess

import numpy as np
import pytest

from dsp_plugins.checkpoint import Checkpoint
from dsp_plugins.cli import main
from dsp_plugins.data.synthetic.rooms import generate_room
from tests.data.layouts import (
    TETRAHEDRON,
    room,
    write_modelnet,
    write_rooms,
    write_scan,
    write_scans,
)
from tests.data.scans import landscape, write_las
from tests.helpers import ROOT
from tests.manual import PAGES, needs_mmdet3d, snippets
from tests.training.runs import as_flags

BRIEF = {f"{stage}_dataloader.dataset.num_points": 64 for stage in ("train", "val", "test")}
BRIEF["train_cfg.max_epochs"] = 1


@pytest.fixture
def _readers_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("modelnet40", "s3dis"):
        (tmp_path / "data" / name).mkdir(parents=True)
    write_modelnet(tmp_path / "data/modelnet40", Checkpoint.load("dspoint-modelnet40").class_names)
    write_rooms(tmp_path / "data/s3dis")
    np.save(tmp_path / "data/s3dis/Area_2_office_1.npy", room(2))  # One to hold out.
    write_scans(tmp_path / "data/my_scans")
    write_scans(tmp_path / "data/my_tiles", "classification")
    xyz, _ = generate_room(np.random.default_rng(0), density=100)  # The shipped model checks it.
    write_scan(tmp_path / "scan.ply", np.column_stack([xyz, room(count=len(xyz))[:, 3:]]))
    write_las(tmp_path / "tile.laz", landscape(side=30, roof=(10, 20))[0])
    (tmp_path / "chair.off").write_text(TETRAHEDRON)
    (tmp_path / "mmdet3d_configs").symlink_to(ROOT / "mmdet3d_configs")


def run_command(line):
    line = re.sub(r"--minutes \d+", "--minutes 0.1", line)
    program, *words = shlex.split(
        re.sub(r"^python tools/(\w+)\.py", r"dsp \1", line), comments=True
    )
    if program == "dsp":
        main(words + as_flags(BRIEF) * (words[0] in ("train", "test", "ablate")))
    elif program == "make":
        subprocess.run(["make", "--dry-run", *words], cwd=ROOT, check=True, capture_output=True)
    else:  # An install: it must pin what the Makefile pins, which is what the tests run on.
        pinned = (ROOT / "Makefile").read_text() + (ROOT / "constraints.txt").read_text()
        assert "pip install" in line or program == "micromamba"
        assert all(word in pinned for word in words if re.search("[=<>]", word))


@pytest.mark.current_torch
@pytest.mark.usefixtures("_readers_folder", "_quick_runner")
@pytest.mark.parametrize("page", [page for page in PAGES if snippets(page)])
def test_snippets_run(page):
    names = {}
    for language, text in snippets(page):
        assert language in ("bash", "python")
        if needs_mmdet3d(text):  # tests/openmmlab/real runs those.
            continue
        if language == "bash":
            for line in filter(None, text.splitlines()):
                run_command(line)
        else:
            exec(text, names)


def test_the_api_page_is_current():
    page = runpy.run_path(str(ROOT / "tools/write_api_page.py"))["page"]()
    assert PAGES["api.md"].read_text() == page, "Run: python tools/write_api_page.py"


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", PAGES[page].read_text())
    assert [target for target in targets if not (PAGES[page].parent / target).exists()] == []
