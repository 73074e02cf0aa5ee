"""Airborne surveys from LAZ to LAZ, beside PDAL's ground filter, which must be on the PATH."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import laspy
import numpy as np

from . import inputs
from .commands import DSP, MEASURE

HEADING = "| Survey | Ours, s | Peak MB | PDAL's `filters.smrf`, s | Ratio |\n|---|--:|--:|--:|--:|"
_MOST_FOR_PDAL = 30_000_000  # It holds a whole file in memory.


class Survey(NamedTuple):
    name: str
    points: int  # In each file.
    files: int = 1
    shuffled: bool = False


def cases() -> Iterator[Survey]:
    for points in (10**6, 10**7, 10**8):
        yield Survey(f"One file of {points:,} points", points)
    yield Survey("One file of 10,000,000 points in random order", 10**7, shuffled=True)
    yield Survey("A folder of 4 tiles of 5,000,000 points", 5 * 10**6, files=4)


def measure(survey: Survey, options: Namespace) -> str:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        paths = write_survey(folder / "tiles", survey)
        model = inputs.untrained_template("my-aerial", folder)
        source = paths[0] if survey.files == 1 else folder / "tiles"
        command = (*DSP, "predict", model, source, "-o", folder / f"out{source.suffix}")
        start = time.perf_counter()
        kilobytes = int(subprocess.check_output([sys.executable, "-c", MEASURE, *command]))
        ours = time.perf_counter() - start
        cells = [survey.name, f"{ours:.1f}", f"{kilobytes / 1e3:,.0f}", "", ""]
        if shutil.which("pdal") and survey.points <= _MOST_FOR_PDAL:
            peer = _time_pdal(paths, folder)
            cells[3:] = f"{peer:.1f}", f"{peer / ours:.1f}×"
        return f"| {' | '.join(cells)} |"


def write_survey(folder: Path, survey: Survey) -> list[Path]:
    """Lays mirrored copies of one tile side by side, so that the ground stays continuous."""
    tile, points = inputs.aerial_tile(), 5000 if inputs.TINY else survey.points
    stored = tile.points.array
    low, size = [stored[axis].min() for axis in "XY"], [np.ptp(stored[axis]) + 1 for axis in "XY"]
    copies = -(-points // len(stored))
    columns = int(np.ceil(np.sqrt(copies)))
    folder.mkdir()
    paths = [folder / f"{number}.laz" for number in range(survey.files)]
    for number, path in enumerate(paths):
        corner = np.multiply(divmod(number, 2), [-(-copies // columns), columns])
        parts = []
        with laspy.open(path, "w", header=tile.header) as file:
            for copy in range(copies):
                part = stored[: points - copy * len(stored)].copy()
                for axis, place, start, side in zip(
                    "XY", corner + divmod(copy, columns), low, size, strict=True
                ):
                    offset = part[axis] - start
                    part[axis] = start + place * side + (side - 1 - offset if place % 2 else offset)
                parts.append(part)
                if not survey.shuffled or copy == copies - 1:
                    array, parts = np.concatenate(parts), []
                    if survey.shuffled:
                        array = array[np.random.default_rng(0).permutation(len(array))]
                    file.write_points(laspy.PackedPointRecord(array, tile.point_format))
    return paths


def _time_pdal(paths: list[Path], folder: Path) -> float:
    """The filter uses one core, so it gets as many files at once as there are cores."""

    def run(path: Path) -> None:
        command = ["pdal", "translate", path, folder / f"pdal_{path.name}", "smrf"]
        options = ["--writers.las.forward=all", f"--readers.las.threads={os.cpu_count()}"]
        subprocess.run([*command, *options], check=True, env=os.environ | {"PROJ_NETWORK": "OFF"})

    start = time.perf_counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(run, paths))
    return time.perf_counter() - start
