"""Timing contenders in turns, and printing the ratios."""

import gc
import re
import threading
import time
from argparse import Namespace
from collections.abc import Callable
from ctypes import CDLL
from typing import NamedTuple

import numpy as np
import psutil
import torch

HEADING = (
    "| Work | Ours, ms | Peers, ms | Ratio | Spread | Peak MB, ours / peer |\n"
    "|---|--:|---|--:|--:|--:|"
)
_SECONDS_A_CASE = 2.0
_MAX_ROUNDS = 101

Work = Callable[[], object]


class Case(NamedTuple):
    """A row of a table. Nothing is built until it is measured, so that rows can be chosen."""

    name: str
    contenders: Callable[[], dict[str, Work]]  # Builds "ours", and then each peer.
    weigh: bool = False  # Whether to measure peak memory too.


def seconds(work: Work) -> float:
    wait = torch.cuda.synchronize if torch.cuda.is_available() else lambda: None
    wait()
    start = time.perf_counter()
    work()
    wait()
    return time.perf_counter() - start


def peak_megabytes(work: Work) -> float:
    """How far the process's resident memory rises, or on a GPU, torch's allocations."""
    gc.collect()
    if torch.cuda.is_available():
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        work()
        return (torch.cuda.max_memory_allocated() - before) / 1e6
    getattr(CDLL(None), "malloc_trim", int)(0)
    process, done = psutil.Process(), threading.Event()
    readings = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.001):
            readings.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    work()
    done.set()
    watcher.join()
    return (max(readings) - readings[0]) / 1e6


def measure(case: Case, options: Namespace) -> str:
    """Returns a table row: medians after a warm-up, and the ratio to the fastest peer."""
    torch.manual_seed(0)
    torch.compiler.reset()  # Earlier rows must not make this one compile for changing shapes.
    contenders = {
        name: work
        for name, work in case.contenders().items()
        if name == "ours" or not (options.without and re.search(options.without, name))
    }
    for work in contenders.values():
        work()
    if options.warm_up:
        return f"Warmed up: {case.name}"
    times = _take_turns(contenders, options.rounds, 0 if options.tiny else _SECONDS_A_CASE)
    medians = {name: np.median(values) for name, values in times.items()}
    ours, best = medians.pop("ours"), min(medians, key=medians.get, default=None)
    varying = np.divide(times[best], times["ours"]) if best else 1e3 * np.array(times["ours"])
    low, high = np.quantile(varying, [0.1, 0.9])
    peaks = [peak_megabytes(contenders[name]) for name in ("ours", best) if case.weigh and name]
    cells = [
        case.name,
        _number(1e3 * ours),
        ", ".join(f"{name} {_number(1e3 * value)}" for name, value in medians.items()),
        f"{medians[best] / ours:.1f}×" if best else "",
        f"{low:.1f}–{high:.1f}×" if best else f"{_number(low)}–{_number(high)}",
        " / ".join(f"{peak:,.0f}" for peak in peaks),
    ]
    return f"| {' | '.join(cells)} |"


def _take_turns(contenders: dict[str, Work], rounds: int, budget: float) -> dict[str, list[float]]:
    times = {name: [] for name in contenders}
    while len(times["ours"]) < rounds or (
        len(times["ours"]) < _MAX_ROUNDS and sum(map(sum, times.values())) < budget
    ):
        for name, work in contenders.items():
            if times[name] and times[name][-1] < 0.05:
                work()  # The last contender's threads may still be spinning.
            times[name].append(seconds(work))
    return times


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
