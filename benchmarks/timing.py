"""Timing contenders in turns, and printing the ratios."""

import gc
import statistics
import threading
import time
from collections.abc import Callable
from ctypes import CDLL
from typing import NamedTuple

import psutil
import torch

_SECONDS_A_CASE = 2.0
_MIN_ROUNDS, _MAX_ROUNDS = 3, 101


class Case(NamedTuple):
    name: str
    ours: Callable[[], object]
    peers: dict[str, Callable[[], object]]
    weigh: bool = False  # Whether to measure peak memory too.


def seconds(work: Callable[[], object]) -> float:
    wait = torch.cuda.synchronize if torch.cuda.is_available() else lambda: None
    wait()
    start = time.perf_counter()
    work()
    wait()
    return time.perf_counter() - start


def peak_megabytes(work: Callable[[], object]) -> float:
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


def measure(case: Case) -> str:
    """A table row: medians after a warm-up, and the ratio to the fastest peer."""
    contenders = {"ours": case.ours, **case.peers}
    case.ours()  # Loads the kernels. Weighing is the peers' warm-up, where there is any.
    peaks = [peak_megabytes(work) for work in contenders.values() if case.weigh]
    for work in () if case.weigh else case.peers.values():
        work()
    times = {name: [] for name in contenders}
    while len(times["ours"]) < _MIN_ROUNDS or (
        len(times["ours"]) < _MAX_ROUNDS and sum(map(sum, times.values())) < _SECONDS_A_CASE
    ):
        for name, work in contenders.items():
            if times[name] and times[name][-1] < 0.05:
                work()  # The last contender's threads may still be spinning.
            times[name].append(seconds(work))
    ours, *peers = (1e3 * statistics.median(values) for values in times.values())
    cells = [
        case.name,
        _milliseconds(ours),
        ", ".join(
            f"{name} {_milliseconds(ms)}" for name, ms in zip(case.peers, peers, strict=True)
        ),
        f"{min(peers) / ours:.1f}×" if peers else "",
        " / ".join(f"{peak:,.0f}" for peak in peaks),
    ]
    return f"| {' | '.join(cells)} |"


HEADING = "| Work | Ours, ms | Peers, ms | Ratio | Peak MB, ours / peer |\n|---|--:|---|--:|--:|"


def _milliseconds(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
