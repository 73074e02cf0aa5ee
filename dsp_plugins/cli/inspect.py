"""Describe a point file, or all of those in a folder, and suggest a block size."""

import argparse
import statistics
from collections import Counter
from pathlib import Path

from ..errors import InputError
from .file_arguments import add_columns_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path)
    parser.add_argument(
        "--label-field", help="the field to count (default: any that looks like one)"
    )
    add_columns_argument(parser)


def run(args: argparse.Namespace) -> None:
    from ..data.io import field_name, point_files, read_points
    from ..data.io.table import NoNumbers
    from ..data.scenes.summary import BLOCK_POINTS, Survey

    paths = point_files(args.path, "**/*") if args.path.is_dir() else [args.path]
    if not paths:
        raise InputError(f"{args.path}: holds no point files.")
    surveys, faults = [], []
    for path in paths:
        try:
            survey = Survey.of(
                read_points(path, args.columns), args.label_field and field_name(args.label_field)
            )
        except InputError as error:
            if path != args.path and isinstance(error, NoNumbers):
                print(f"{path}: passed over, as it holds no numbers")
            else:
                faults.append(str(error))
            continue
        surveys.append(survey)
        print(
            f"{path}: {survey.points:,} points"
            + (f" ({survey.not_finite:,} not finite)" if survey.not_finite else "")
            + (f", {survey.faces:,} faces" if survey.faces else "")
            + f", extent {' x '.join(f'{side:.4g}' for side in survey.extent)}"
            + f", {survey.density:.4g} points per square metre"
        )
        print("  fields:", ", ".join(["xyz", *(f"{k} ({v})" for k, v in survey.fields.items())]))

    if len(surveys) > 1:
        print(
            f"In all: {sum(survey.points for survey in surveys):,} points in {len(surveys)} files"
        )
    for name in sorted({name for survey in surveys for name in survey.codes}):
        counts: Counter = sum((survey.codes.get(name, Counter()) for survey in surveys), Counter())
        print(f"Points by {name}:")
        for code, count in sorted(counts.items()):
            print(f"  {code:>6g}  {count:>13,}  {count / counts.total():6.1%}")
    if surveys:
        block_size = statistics.median(survey.block_size for survey in surveys)
        rounded = float(f"{block_size:.2g}")
        print(f"Suggested block_size = {rounded:g}, for num_points = {BLOCK_POINTS}")
    if faults:
        raise InputError("\n".join(faults))
