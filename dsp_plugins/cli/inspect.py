"""Describe a point file, or all of those in a folder, and suggest how to train on them."""

import argparse
import statistics
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from .file_arguments import add_columns_argument, add_frame_arguments

if TYPE_CHECKING:
    from ..data.io import PointStream
    from ..data.scenes.summary import ScanSummary


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path, help="a point file, or a folder of them")
    parser.add_argument(
        "--label-field", help="the field to count (default: any that looks like one)"
    )
    add_frame_arguments(parser, "metres with z up")
    add_columns_argument(parser)


def run(args: argparse.Namespace) -> None:
    from ..data.io import field_name, is_point_file, open_points, point_files
    from ..data.io.table import NoNumbers
    from ..data.scenes.summary import ScanSummary

    is_folder = args.path.is_dir() and not is_point_file(args.path)
    paths = point_files(args.path, "**/*") if is_folder else [args.path]
    if not paths:
        raise InputError(f"{args.path}: holds no point files.")
    label_field = args.label_field and field_name(args.label_field)
    summaries, faults, total = [], [], 0
    for path in paths:
        try:
            stream = open_points(path, args.columns)
            if not stream.count:
                print(f"{path}: no points")
                continue
            summaries.append(ScanSummary.of(stream, label_field, args.unit or "m", args.up or "z"))
            total += stream.count
            _print_file(stream, summaries[-1])
        except InputError as error:
            if is_folder and isinstance(error, NoNumbers):
                print(f"{path}: skipped, as it holds no numbers")
            else:
                faults.append(str(error))
    if len(summaries) > 1:
        print(f"In all: {total:,} points in {len(summaries)} files")
    if summaries:
        _print_codes(summaries)
        _print_suggestions(summaries)
    if faults:
        raise InputError("\n".join(faults))


def _print_file(stream: "PointStream", summary: "ScanSummary") -> None:
    print(
        f"{stream.path}: {stream.count:,} points"
        + (f" ({summary.not_finite:,} not finite)" if summary.not_finite else "")
        + (f", {len(stream.faces):,} faces" if stream.faces is not None else "")
        + f", extent {' x '.join(f'{side:.4g}' for side in summary.extent)}"
        + f", {summary.density:.4g} points per square metre"
    )
    ranges = {name: f"{low:g} to {high:g}" for name, (low, high) in summary.ranges.items()}
    fields = (f"{name} ({ranges.get(name, 'no numbers')})" for name in stream.template.fields)
    print("  fields:", ", ".join(["xyz", *fields]))


def _print_codes(summaries: Sequence["ScanSummary"]) -> None:
    for name in sorted({name for summary in summaries for name in summary.codes}):
        counts: Counter = sum(
            (summary.codes.get(name, Counter()) for summary in summaries), Counter()
        )
        print(f"Points by {name}:")
        for code, count in sorted(counts.items()):
            print(f"  {code:>6g}  {count:>13,}  {count / counts.total():6.1%}")


def _print_suggestions(summaries: Sequence["ScanSummary"]) -> None:
    from ..data.scenes.summary import BLOCK_POINTS, suggest_grid

    if profiles := [summary.profile for summary in summaries if summary.profile]:
        template, cell_size = suggest_grid(profiles)
        print(f"Suggested template: {template}, with cell_size = {cell_size:g}")
    block_size = float(f"{statistics.median(summary.block_size for summary in summaries):.2g}")
    print(
        f"For my-scans, which labels blocks: block_size = {block_size:g}, "
        f"for num_points = {BLOCK_POINTS}"
    )
