"""Classify a shape, or label every point of a scan or of a folder of scans."""

import argparse
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from ..files import blaming, claim_output
from ..weights import find_checkpoint
from .allocator import quick_imports, reuse_freed_memory
from .file_arguments import (
    add_checkpoint_argument,
    add_columns_argument,
    add_force_argument,
    add_frame_arguments,
    check_outputs,
)

if TYPE_CHECKING:
    import numpy as np

    from ..data.io import PointStream
    from ..inference.labelled_files import FileLabeller

_PICTURES = (".png", ".jpg", ".jpeg", ".pdf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_checkpoint_argument(parser)
    parser.add_argument("input", type=Path, help="a point cloud, a mesh, or a folder of them")
    parser.add_argument(
        "-o", "--output", type=Path, help="a file or folder (default: INPUT_labelled)"
    )
    add_frame_arguments(parser, "that of the training files")
    parser.add_argument(
        "--field",
        help="the field that gets each class's code, or none (default: classification, for a "
        "model that was trained on it)",
    )
    parser.add_argument(
        "--picture", nargs="?", const=True, type=Path, help="draw it (default: INPUT_labelled.png)"
    )
    parser.add_argument("--category", help="the kind of shape, for a part segmenter")
    parser.add_argument("--top", type=int, default=5, help="how many classes a classifier prints")
    parser.add_argument(
        "--no-overlap", action="store_true", help="do a quarter of a block model's work"
    )
    parser.add_argument(
        "--no-checks", action="store_true", help="label a scan that is unlike the training scans"
    )
    parser.add_argument(
        "--full-scale",
        type=_named_number,
        action="append",
        default=[],
        metavar="FIELD=VALUE",
        help="the value that stands for 1, such as color=65535 (default: found from the file)",
    )
    parser.add_argument("--device", help="default: a CUDA GPU if there is one")
    add_columns_argument(parser)
    add_force_argument(parser)


def run(args: argparse.Namespace) -> None:
    with quick_imports():
        from ..data.io import is_point_file, labelled_name
        from ..inference.labelled_files import FileLabeller
        from ..inference.predictor import load_predictor
        from .predict_folder import classify_folder, device_of_process, label_folder

    labeller = FileLabeller(
        load_predictor(args.checkpoint, args.device or device_of_process()),
        unit=args.unit,
        up=args.up,
        category=args.category,
        full_scales=dict(args.full_scale),
        checks=not args.no_checks,
        overlap=not args.no_overlap,
        columns=args.columns,
        code_field=args.field,
    )
    classifies = labeller.predictor.classifies
    if classifies and args.output:
        raise InputError("A classifier labels no points, so it takes no --output.")
    # A streamed scan has no arrays that are large and short-lived, as one in memory has.
    reuse_freed_memory(below=None if labeller.predictor.preprocessing.cell_size else 1 << 25)
    if args.input.is_dir() and not is_point_file(args.input):
        if args.picture:
            raise InputError("--picture draws one file. For a folder, use dsp score --pictures.")
        return classify_folder(labeller, args.input) if classifies else label_folder(labeller, args)

    if args.picture is True:
        args.picture = (args.output or labelled_name(args.input)).with_suffix(".png")
    if args.picture and args.picture.suffix.lower() not in _PICTURES:
        raise InputError(f"{args.picture}: a picture's name ends in {' '.join(_PICTURES)}.")
    with ExitStack() as claims:
        if args.picture:
            claims.enter_context(claim_output(args.picture))
            check_outputs([args.picture], [args.input], args.force)
        stream = labeller.open(args.input)
        labels = (
            _classify(labeller, stream, args.top) if classifies else _label(labeller, stream, args)
        )
        if args.picture and stream.count:
            _draw(labeller, stream, labels, args.picture)
    return None


def _classify(labeller: "FileLabeller", stream: "PointStream", top: int) -> "np.ndarray":
    import numpy as np

    result = labeller.classify(stream)
    best = np.argsort(-result.scores, kind="stable")[: max(1, top)]
    width = max(len(result.class_names[label]) for label in best)
    for label in best:
        print(f"{result.class_names[label]:<{width}}  {result.scores[label]:.3f}")
    return np.full(stream.count, result.labels)


def _label(
    labeller: "FileLabeller", stream: "PointStream", args: argparse.Namespace
) -> "np.ndarray":
    from ..data.io import labelled_name, make_way
    from ..inference.labelled_files import output_suffix
    from .predict_folder import after_each_part, progress_bar

    output = args.output or labelled_name(args.input).with_suffix(output_suffix(stream))
    with claim_output(output):
        check_outputs([output], [args.input, find_checkpoint(args.checkpoint)], args.force)
        with progress_bar(total=1) as bar:
            labels = labeller.label(stream, output, advance=after_each_part(bar, 1))
    _print_counts(labeller, labels)
    added = ["label", "confidence", *filter(None, [labeller.field_for_codes])]
    print(f"Wrote {output}, with {', '.join(added[:-1])} and {added[-1]}.")
    for old, new in make_way(list(stream.template.columns), added).items():
        print(f"The input's own {old} is kept, as {new} where the format has names.")
    return labels


def _print_counts(labeller: "FileLabeller", labels: "np.ndarray") -> None:
    import numpy as np

    from ..data.io.point_stream import row_slices

    names = labeller.predictor.class_names
    parts = (
        np.bincount(labels[rows] + 1, minlength=len(names) + 1) for rows in row_slices(len(labels))
    )
    unlabelled, *counts = sum(parts, np.zeros(len(names) + 1, np.int64)).tolist()
    for label, count in enumerate(counts):
        if count:
            code = f"  code {labeller.codes[label]}" if labeller.field_for_codes else ""
            print(f"{label:>3}  {names[label]:<{max(map(len, names))}}  {count:>12,}{code}")
    if unlabelled:
        print(
            f"{unlabelled:,} points have no finite position or are withheld, and get the label -1."
        )


def _draw(
    labeller: "FileLabeller", stream: "PointStream", labels: "np.ndarray", path: Path
) -> None:
    from ..data.coordinates import turn_upright
    from ..plots.labelled_points import draw_labels, points_to_draw

    trained = labeller.predictor.preprocessing
    rows, xyz = points_to_draw(stream)
    with blaming(stream.path):
        draw_labels(
            path,
            turn_upright(xyz, labeller.up or trained.up),
            {stream.path.name: labels[rows]},
            labeller.predictor.class_names,
            is_scene=trained.is_for_scenes,
        )


def _named_number(text: str) -> tuple[str, float]:
    name, _, number = text.partition("=")
    return name, float(number)
