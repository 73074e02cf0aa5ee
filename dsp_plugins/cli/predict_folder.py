"""What ``dsp predict`` does with a folder, alone or as one of torchrun's processes."""

import argparse
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import torch
from tqdm import tqdm

from ..checkpoint.storage import checksum
from ..data.io import point_files
from ..errors import InputError
from ..inference.labelled_files import Advance, FileLabeller
from ..inference.labelled_folders import FolderJob
from .allocator import trim_heap

_LONGEST_WAIT = timedelta(days=30)  # For the process that has the most work.
# The pieces of a scan differ in size, so that the freed memory which glibc keeps would pile up.
_MOST_KEPT_BYTES = 1.7e9


def label_folder(labeller: FileLabeller, args: argparse.Namespace) -> None:
    source = args.input.resolve()
    target = args.output or source.with_name(f"{source.name}_labelled")
    weights = checksum(labeller.predictor.network.state_dict())
    job = FolderJob(labeller, weights, args.input, target, args.force)
    with _process_group() as (rank, world_size, total_over_processes):
        own = job.share(rank, world_size)
        pending = [path for path in own if not job.is_finished(path)]
        failed, done = 0, 0
        # The size of a file is the best measure of its work that costs no reading.
        with progress_bar(sum(path.stat().st_size for path in pending), hidden=rank > 0) as bar:
            for number, path in enumerate(pending, 1):
                size = path.stat().st_size
                bar.set_description(f"File {number} of {len(pending)}", refresh=False)
                try:
                    job.label(path, after_each_part(bar, size))
                except (InputError, OSError) as error:
                    failed += 1
                    tqdm.write(f"error: {error}", sys.stderr)
                done += size
                bar.update(done - bar.n)
        labelled, skipped, failed = total_over_processes(
            len(pending) - failed, len(own) - len(pending), failed
        )
        if rank == 0:
            job.remove_edges()
            print(f"Labelled {labelled} files into {target}; {skipped} were already done.")
    if failed:
        raise InputError(f"{failed} of {len(job.paths)} files were not labelled; see above.")


def classify_folder(labeller: FileLabeller, folder: Path) -> None:
    paths, failed = point_files(folder, "**/*"), 0
    if not paths:
        raise InputError(f"{folder}: holds no point files.")
    for path in paths:
        try:
            result = labeller.classify(labeller.open(path))
            print(f"{path}\t{result.class_names[result.labels]}\t{result.confidence:.3f}")
        except InputError as error:
            failed += 1
            print(f"error: {error}", file=sys.stderr)
    if failed:
        raise InputError(f"{failed} of {len(paths)} files were not classified; see above.")


def device_of_process() -> str | None:
    """Under torchrun, each process of a machine takes its own GPU."""
    if "LOCAL_RANK" in os.environ and torch.cuda.is_available():
        return f"cuda:{int(os.environ['LOCAL_RANK']) % torch.cuda.device_count()}"
    return None


def after_each_part(bar: tqdm, size: float) -> Advance:
    """Moves the bar by each further share of a file of that size, and keeps the heap small."""

    def advance(share: float) -> None:
        bar.update(share * size)
        trim_heap(above=_MOST_KEPT_BYTES)

    return advance


def progress_bar(total: float, hidden: bool = False) -> tqdm:
    """A bar with the time left. In a log file it is redrawn only now and then."""
    return tqdm(
        total=total * (1 + 1e-9),  # Rounding must not carry the sum of the shares past the end.
        bar_format="{l_bar}{bar}| {elapsed} gone, {remaining} left",
        smoothing=0,
        delay=1,
        mininterval=0.2 if sys.stderr.isatty() else 10,
        disable=hidden,
    )


@contextmanager
def _process_group() -> Iterator[tuple[int, int, Callable[..., list[int]]]]:
    """Gives this process's rank, their number, and a sum over them that waits for them all.

    The wait matters: torchrun stops every process as soon as one exits with an error.
    """
    rank, world_size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    if world_size == 1:
        yield 0, 1, lambda *counts: list(counts)
        return

    def total(*counts: int) -> list[int]:
        torch.distributed.all_reduce(sums := torch.tensor(counts))
        return sums.tolist()

    torch.distributed.init_process_group("gloo", timeout=_LONGEST_WAIT)
    yield rank, world_size, total
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
