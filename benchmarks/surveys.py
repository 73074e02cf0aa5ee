"""Airborne surveys from LAZ to LAZ, beside PDAL's ground filter, which must be on the PATH."""

import os
import shutil
import subprocess
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from . import inputs
from .commands import DSP, run_measured

HEADING = "| Survey | Ours, s | Peak MB | PDAL's `filters.smrf`, s | Ratio |\n|---|--:|--:|--:|--:|"
_MOST_FOR_PDAL = 30_000_000  # It holds a whole file in memory.


class Survey(NamedTuple):
    name: str
    points: int  # In each file.
    files: int = 1
    shuffled: bool = False
    shipped: str | None = None  # A trained model to time in place of the template's network.


def cases() -> Iterator[Survey]:
    for points in (10**6, 10**7, 3 * 10**7, 10**8):
        yield Survey(f"One file of {points:,} points", points)
    yield Survey("One file of 10,000,000 points in random order", 10**7, shuffled=True)
    yield Survey("A folder of 4 tiles of 5,000,000 points", 5 * 10**6, files=4)
    yield Survey(
        "One file of 10,000,000 points with `dspoint-aerial`", 10**7, shipped="dspoint-aerial"
    )


def measure(survey: Survey, options: Namespace) -> str:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        paths = inputs.write_survey(folder / "tiles", survey.points, survey.files, survey.shuffled)
        model = survey.shipped or inputs.untrained_template("my-aerial", folder)
        source = paths[0] if survey.files == 1 else folder / "tiles"
        command = (*DSP, "predict", model, source, "-o", folder / f"out{source.suffix}")
        ours, megabytes = run_measured(command, {})
        cells = [survey.name, f"{ours:.1f}", f"{megabytes:,.0f}", "", ""]
        if shutil.which("pdal") and survey.points <= _MOST_FOR_PDAL:
            peer = _time_pdal(paths, folder)
            cells[3:] = f"{peer:.1f}", f"{peer / ours:.1f}×"
        return f"| {' | '.join(cells)} |"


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
