"""Whole commands, from start to finish: each is run once."""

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


def cases() -> Iterator[Command]:
    yield Command("`dsp --help`", lambda _: (*DSP, "--help"))
    ours = [f"dsp_plugins{part}" for part in ("", ".ops", ".nn", ".pyg", ".mmdet3d")]
    for module in (*ours, "torch_geometric"):
        yield Command(f"`import {module}`", lambda _, module=module: ("-c", f"import {module}"))
    yield Command("`dsp train my-scans`, one epoch of 400,000 points", _train)
    for points in (10**5, 10**6, 10**7):
        yield Command(
            f"`dsp predict dspoint-s3dis-small`, {points:,} points", partial(_predict, points)
        )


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
        start = time.perf_counter()
        kilobytes = int(subprocess.check_output([sys.executable, "-c", MEASURE, *arguments]))
        return f"| {command.name} | {time.perf_counter() - start:.2f} | {kilobytes / 1e3:,.0f} |"
