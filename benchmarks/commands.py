"""Whole commands, from start to finish: each is run once."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from dsp_plugins.data.io import write_points

from . import inputs

HEADING = "| Command | Seconds | Peak MB |\n|---|--:|--:|"
DSP = ("-m", "dsp_plugins.cli")
# The peak of a forked child starts at its parent's, so a small process stands between.
MEASURE = (
    "import resource, subprocess, sys; "
    "subprocess.run([sys.executable, *sys.argv[1:]], check=True, capture_output=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def rows() -> Iterator[str]:
    yield timed("`dsp --help`", *DSP, "--help")
    for module in (
        "dsp_plugins",
        "dsp_plugins.ops",
        "dsp_plugins.nn",
        "dsp_plugins.mmdet3d",
        "torch_geometric",
    ):
        yield timed(f"`import {module}`", "-c", f"import {module}")
    with tempfile.TemporaryDirectory() as folder:
        scans = Path(folder, "scans")
        scans.mkdir()
        for name, points in (("a", 40_000), ("b", 400_000)):
            write_scan(scans / f"{name}.ply", points)
        train = ("train", "my-scans", "--data-root", scans, "--work-dir", folder)
        yield timed(
            "`dsp train my-scans`, one epoch of 400,000 points",
            *DSP,
            *train,
            "--cfg-options",
            "train_cfg.max_epochs=1",
        )
        for points in (10**5, 10**6, 10**7):
            scan = Path(folder, f"{points}.ply")
            write_scan(scan, points)
            predict = ("predict", Path(folder, "weights.safetensors"), scan)
            yield timed(f"`dsp predict`, that network on {points:,} points", *DSP, *predict)


def write_scan(path: Path, points: int) -> None:
    rng = np.random.default_rng(0)
    columns = dict(zip("xyz", inputs.floor(points).T, strict=True))
    columns |= {
        name: rng.integers(256, size=points, dtype="u1") for name in ("red", "green", "blue")
    }
    write_points(path, columns | {"label": rng.integers(3, size=points, dtype="u1")})


def timed(name: str, *arguments: str | os.PathLike) -> str:
    start = time.perf_counter()
    kilobytes = int(subprocess.check_output([sys.executable, "-c", MEASURE, *arguments]))
    return f"| {name} | {time.perf_counter() - start:.2f} | {kilobytes / 1e3:,.0f} |"
