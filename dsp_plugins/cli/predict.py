"""Classify a shape, or label every point of a scan and write it back."""

import argparse
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from ..weights import find_checkpoint
from .allocator import reuse_freed_memory
from .file_arguments import (
    add_checkpoint_argument,
    add_columns_argument,
    add_force_argument,
    check_outputs,
)

if TYPE_CHECKING:
    import numpy as np

    from ..data.io import PointFile
    from ..inference.predictor import Prediction, Predictor

_PICTURES = (".png", ".jpg", ".jpeg", ".pdf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_checkpoint_argument(parser)
    parser.add_argument("input", type=Path, help="a point cloud or a mesh")
    parser.add_argument("-o", "--output", type=Path, help="default: INPUT_labelled, in its format")
    parser.add_argument(
        "--picture", nargs="?", const=True, type=Path, help="draw it (default: INPUT_labelled.png)"
    )
    parser.add_argument("--up")
    parser.add_argument("--category", help="the kind of shape, for a part segmenter")
    parser.add_argument("--top", type=int, default=5, help="classes that a classifier prints")
    parser.add_argument(
        "--no-overlap", action="store_true", help="a quarter of the work on a scene"
    )
    parser.add_argument(
        "--full-scale",
        type=_named_number,
        action="append",
        default=[],
        metavar="FIELD=VALUE",
        help="the value that stands for 1, such as color=65535 (default: told from the file)",
    )
    parser.add_argument("--device", help="default: a GPU if there is one")
    add_columns_argument(parser)
    add_force_argument(parser)


def run(args: argparse.Namespace) -> None:
    from ..data.io import labelled_name, read_points
    from ..inference.predictor import load_predictor

    if args.picture is True:
        args.picture = (args.output or labelled_name(args.input)).with_suffix(".png")
    if args.picture and args.picture.suffix.lower() not in _PICTURES:
        raise InputError(f"{args.picture}: a picture's name ends in {' '.join(_PICTURES)}.")
    check_outputs([args.picture] if args.picture else [], [args.input], args.force)
    predictor = load_predictor(args.checkpoint, args.device)
    file = read_points(args.input, args.columns)
    xyz, labels = (_classify if predictor.classifies else _label)(predictor, file, args)
    if args.picture:
        from ..plots.labelled_points import draw_labels

        is_scene = predictor.preprocessing.block_size is not None
        draw_labels(
            args.picture, xyz, {args.input.name: labels}, predictor.class_names, cutaway=is_scene
        )


def _classify(
    predictor: "Predictor", file: "PointFile", args: argparse.Namespace
) -> "tuple[np.ndarray, np.ndarray]":
    import numpy as np

    from ..data.shapes.shape import shape_points
    from ..files import blaming

    if args.output:
        raise InputError("A classifier labels no points, so it takes no --output.")
    with blaming(file.path):
        xyz, fields = shape_points(file, predictor.preprocessing.num_points)
        result = predictor(
            xyz, fields, category=args.category, full_scales=dict(args.full_scale), up=args.up
        )
    best = np.argsort(-result.scores, kind="stable")[: max(1, args.top)]
    width = max(len(result.class_names[label]) for label in best)
    for label in best:
        print(f"{result.class_names[label]:<{width}}  {result.scores[label]:.3f}")
    return xyz, np.full(len(xyz), result.labels)


def _label(
    predictor: "Predictor", file: "PointFile", args: argparse.Namespace
) -> "tuple[np.ndarray, np.ndarray]":
    import numpy as np
    from tqdm import tqdm

    from ..data.io import labelled_name, make_way, writer_for
    from ..files import blaming

    output = args.output or labelled_name(file.path).with_suffix(
        file.path.suffix if file.copy_with else ".ply"
    )
    check_outputs([output], [args.input, find_checkpoint(args.checkpoint)], args.force)
    write = writer_for(file, output)
    reuse_freed_memory(below=1 << 25)
    with blaming(file.path):
        result = predictor(
            file.xyz,
            file.fields,
            category=args.category,
            full_scales=dict(args.full_scale),
            overlap=not args.no_overlap,
            progress=partial(tqdm, unit="window", delay=1),
        )
    added = {"label": result.labels.astype(np.int16), "confidence": result.confidence}
    _print_counts(result)
    del result  # The scores are the largest thing held.
    write(added)
    print(f"Wrote {output}, with label and confidence.")
    for old, new in make_way(list(file.columns), added).items():
        print(f"The input's own {old} is kept, as {new} where the format has names.")
    return file.xyz, added["label"]


def _print_counts(result: "Prediction") -> None:
    import numpy as np

    unlabelled, *counts = np.bincount(result.labels + 1).tolist()
    width = max(map(len, result.class_names))
    for label, count in enumerate(counts):
        if count:
            print(f"{label:>3}  {result.class_names[label]:<{width}}  {count:>12,}")
    if unlabelled:
        print(f"{unlabelled:,} points have no finite position, and get the label -1.")


def _named_number(text: str) -> tuple[str, float]:
    name, _, number = text.partition("=")
    return name, float(number)
