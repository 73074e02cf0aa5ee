"""Compare labelled files with their truth: IoU for each class and each file."""

import argparse
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError, check_choice
from ..files import atomic_write
from .file_arguments import (
    add_checkpoint_argument,
    add_columns_argument,
    add_force_argument,
    check_outputs,
)

if TYPE_CHECKING:
    import numpy as np


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_checkpoint_argument(parser)
    parser.add_argument("labelled", type=Path, help="a file or folder that dsp predict wrote")
    parser.add_argument(
        "truth", type=Path, nargs="?", help="the originals (default: the labels that LABELLED kept)"
    )
    parser.add_argument("--field", help="score the codes in this field (default: the field label)")
    parser.add_argument("--truth-field", help="default: the field that the model was trained on")
    parser.add_argument("--classes", nargs="+", help="those that count in mIoU (default: all)")
    parser.add_argument("--json", type=Path, help="also write the scores to this file")
    parser.add_argument(
        "--pictures", type=Path, help="a folder for pictures of prediction and truth"
    )
    add_columns_argument(parser)
    add_force_argument(parser)


def run(args: argparse.Namespace) -> None:
    import numpy as np
    from tqdm import tqdm

    from ..checkpoint import Checkpoint
    from ..inference.comparison import (
        Comparison,
        confusion_matrix,
        iou_by_class,
        iou_of_true_classes,
        pair_files,
    )

    pairs, checkpoint = pair_files(args.labelled, args.truth), Checkpoint.load(args.checkpoint)
    names = [
        path.relative_to(args.labelled).as_posix() if args.labelled.is_dir() else path.name
        for path, _ in pairs
    ]
    pictures = [args.pictures / f"{name}.png" for name in ("confusion", *names) if args.pictures]
    check_outputs([*pictures, *filter(None, [args.json])], [path for path, _ in pairs], args.force)
    comparison, classes = (
        Comparison(checkpoint, args.field, args.truth_field, args.columns),
        checkpoint.class_names,
    )
    for name in args.classes or ():
        check_choice("Each of --classes", name, classes)
    counted = np.isin(classes, args.classes or classes)
    confusions = {name: np.zeros((len(classes),) * 2, np.int64) for name in names}
    for name, (path, truth) in zip(tqdm(names, unit="file", delay=2), pairs, strict=True):
        drawn = []
        for true_classes, predicted in comparison.classes(path, truth):
            confusions[name] += confusion_matrix(true_classes, predicted, len(classes))
            drawn += [(predicted, true_classes)] if pictures else []
        if drawn:
            _draw(path, drawn, checkpoint, args.pictures / f"{name}.png")
    total = np.sum(list(confusions.values()), 0)
    if not total[counted].any():
        raise InputError(f"{args.labelled}: no point has both a true and a predicted label.")

    report = _scores(total, classes, iou_by_class(total)[counted]) | {"classes": classes}
    report["files"] = {
        name: _scores(counts, classes, iou_of_true_classes(counts)[counted])
        for name, counts in confusions.items()
        if counts[counted].any()
    }
    _print_report(report)
    if args.json:
        with atomic_write(args.json) as partial:
            partial.write_text(json.dumps(report, indent=1), encoding="utf-8")
    if pictures:
        from ..plots.charts import draw_confusion

        draw_confusion(pictures[0], total, classes)


def _scores(
    confusion: "np.ndarray", classes: Sequence[str], counted_iou: "np.ndarray"
) -> dict[str, Any]:
    import numpy as np

    from ..inference.comparison import iou_by_class

    iou = iou_by_class(confusion)
    return {
        "points": int(confusion.sum()),
        "mIoU": float(np.nanmean(counted_iou)),
        "accuracy": float(100 * confusion.trace() / confusion.sum()),
        "IoU": {
            name: None if np.isnan(value) else value
            for name, value in zip(classes, iou.tolist(), strict=True)
        },
        "confusion": confusion.tolist(),
    }


def _print_report(report: Mapping[str, Any]) -> None:
    from ..plots.tables import format_table

    classes, rows = report["classes"], [*report["files"].values(), report]
    columns = {key: [row[key] for row in rows] for key in ("points", "accuracy", "mIoU")}
    columns |= {f"{name} ": [row["IoU"][name] for row in rows] for name in classes}
    print(format_table("IoU by file", [*report["files"], "all points"], columns), end="\n\n")
    by_prediction = dict(zip(classes, zip(*report["confusion"], strict=True), strict=True))
    print(format_table("true class, labelled as", classes, by_prediction), end="\n\n")
    mean = sum(row["mIoU"] for row in rows[:-1]) / len(rows[:-1])
    print(f"mIoU {report['mIoU']:.1f} over all points, and {mean:.1f} as the mean over the files.")


def _draw(path: Path, chunks: Sequence[tuple], checkpoint: Any, picture: Path) -> None:
    import numpy as np

    from ..data.coordinates import turn_upright
    from ..data.io import open_points
    from ..plots.labelled_points import draw_labels, points_to_draw

    rows, xyz = points_to_draw(open_points(path))
    predicted, truth = (np.concatenate(side)[rows] for side in zip(*chunks, strict=True))
    trained = checkpoint.preprocessing
    draw_labels(
        picture,
        turn_upright(xyz, trained.up if trained else "z"),
        {"prediction": predicted, "truth": truth},
        checkpoint.class_names,
        is_scene=not trained or trained.is_for_scenes,
    )
