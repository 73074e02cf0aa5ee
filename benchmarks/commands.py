"""Whole commands, from start to finish: each is run once."""

import os
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dsp_plugins.data.io import write_points

from . import inputs

HEADING = "| Command | Seconds | Peak MB |\n|---|--:|--:|"
DSP = ("-m", "dsp_plugins.cli")
# The peak of a forked child starts at its parent's, so a small process stands between.
MEASURE = (
    "import resource, subprocess, sys; "
    "subprocess.run([sys.executable, *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


class Command(NamedTuple):
    name: str
    arguments: Callable[[Path], tuple]  # Writes the input into a folder, and gives the arguments.
    is_first_run: bool = False  # Whether the kernels have yet to be compiled.


def cases() -> Iterator[Command]:
    yield Command("`dsp --help`", lambda _: (*DSP, "--help"))
    ours = [f"dsp_plugins{part}" for part in ("", ".ops", ".nn", ".pyg", ".mmdet3d")]
    for module in (*ours, "torch_geometric"):
        yield Command(f"`import {module}`", lambda _, module=module: ("-c", f"import {module}"))
    for name, arguments in (
        ("`dsp predict dspoint-modelnet40`, one shape", _classify),
        ("`dsp predict dspoint-s3dis-small`, 10,000 points", partial(_predict, 10**4)),
        ("`dsp predict` with `my-aerial`, 100,000 points", partial(_survey, "predict", 10**5)),
    ):
        yield Command(f"{name}, first run after installing", arguments, is_first_run=True)
        yield Command(f"{name}, later runs", arguments)
    yield Command("`dsp predict dspoint-s3dis-small`, 1,000,000 points", partial(_predict, 10**6))
    for name in ("inspect", "score"):
        yield Command(f"`dsp {name}`, 4,000,000 points of LAZ", partial(_survey, name, 4 * 10**6))
    yield Command("`dsp train my-scans`, one epoch of 400,000 points", _train)


def _classify(folder: Path) -> tuple:
    np.save(folder / "shape.npy", inputs.shapes(1, 1024)[0].cpu().numpy())
    return (*DSP, "predict", "dspoint-modelnet40", folder / "shape.npy")


def _survey(command: str, points: int, folder: Path) -> tuple:
    (path,) = inputs.write_survey(folder / "tiles", points)
    model = inputs.untrained_template("my-aerial", folder)
    arguments = {
        "predict": (model, path),
        "inspect": (path.parent,),
        "score": (model, path.parent, path.parent, "--field", "classification"),
    }
    return (*DSP, command, *arguments[command])


def _train(folder: Path) -> tuple:
    (scans := folder / "scans").mkdir()
    for name, points in (("a", 40_000), ("b", 400_000)):
        write_scan(scans / f"{name}.ply", points)
    options = ("--work-dir", folder / "run", "--cfg-options", "train_cfg.max_epochs=1")
    return (*DSP, "train", "my-scans", "--data-root", scans, *options)


def _predict(points: int, folder: Path) -> tuple:
    write_scan(folder / "scan.ply", points)
    return (*DSP, "predict", "dspoint-s3dis-small", folder / "scan.ply", "--no-checks")


def write_scan(path: Path, points: int) -> None:
    rng = np.random.default_rng(0)
    xyz = inputs.floor(points)
    columns, points = dict(zip("xyz", xyz.T, strict=True)), len(xyz)
    columns |= {
        name: rng.integers(256, size=points, dtype="u1") for name in ("red", "green", "blue")
    }
    write_points(path, columns | {"label": rng.integers(3, size=points, dtype="u1")})


def measure(command: Command, options: Namespace) -> str:
    with tempfile.TemporaryDirectory() as folder:
        arguments = command.arguments(Path(folder))
        cache = {"NUMBA_CACHE_DIR": folder} if command.is_first_run else {}
        seconds, megabytes = run_measured(arguments, cache)
        return f"| {command.name} | {seconds:.2f} | {megabytes:,.0f} |"


def run_measured(arguments: tuple, variables: dict[str, str]) -> tuple[float, float]:
    """The seconds and the peak megabytes of Python, when it is run with these arguments."""
    start = time.perf_counter()
    command = [sys.executable, "-c", MEASURE, *arguments]
    kilobytes = int(subprocess.check_output(command, env=os.environ | variables))
    return time.perf_counter() - start, 1024 * kilobytes / 1e6
