"""Labelled files against their truth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..checkpoint import Checkpoint
from ..data.io import PointStream, field_name, open_points, point_files
from ..data.labels import look_up_classes
from ..data.sample import IGNORED
from ..errors import InputError
from ..files import blaming

_CHUNK_POINTS = 2_000_000


def confusion_matrix(truth: Any, predicted: Any, num_classes: int) -> np.ndarray:
    """Counts by true class (rows) and predicted class, without the points that lack either."""
    truth, predicted = (torch.as_tensor(labels).cpu().numpy() for labels in (truth, predicted))
    pairs = (truth.astype(np.int64) * num_classes + predicted)[
        (truth != IGNORED) & (predicted != IGNORED)
    ]
    return np.bincount(pairs, minlength=num_classes**2).reshape(num_classes, -1)


def iou_by_class(confusion: np.ndarray) -> np.ndarray:
    """In percent. A class that is neither present nor predicted has NaN."""
    both = confusion.diagonal()
    return percent(both, confusion.sum(0) + confusion.sum(1) - both)


def iou_of_true_classes(confusion: np.ndarray) -> np.ndarray:
    """Like :func:`iou_by_class`, with NaN for every class that the truth lacks.

    Most single scans lack some class, and one wrong point would give that class an IoU of 0.
    """
    return np.where(confusion.any(1), iou_by_class(confusion), np.nan)


def percent(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """NaN where the whole is 0, so that ``nanmean`` leaves it out."""
    return 100 * part / np.where(whole > 0, whole, np.nan)


@dataclass(frozen=True)
class Comparison:
    """How to read a labelled file and its truth as the classes of one model.

    Attributes:
        checkpoint: The model, for its class names and the class of each code.
        field: A field of codes that holds the prediction. By default it is ``label``, as
            ``dsp predict`` writes it.
        truth_field: By default the field that the model was trained on, or its ``_original``.
        columns: The name of each column of truth files that have no header.
    """

    checkpoint: Checkpoint
    field: str | None = None
    truth_field: str | None = None
    columns: Sequence[str] | None = None

    def classes(
        self, labelled: Path, truth: Path | None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yields the true and the predicted class of each chunk of points."""
        predictions = open_points(labelled)
        answers = open_points(truth, self.columns) if truth else predictions
        if answers.count != predictions.count:
            raise InputError(
                f"{labelled}: has {predictions.count:,} points, but {truth} has {answers.count:,}."
            )
        guess = _require(predictions, field_name(self.field or "label"), "--field")
        answer = _require(
            answers, self._truth_field_in(answers, in_place=truth is None), "--truth-field"
        )
        numbers = dict(enumerate(range(len(self.checkpoint.class_names)))) | {IGNORED: IGNORED}
        trained = self.checkpoint.preprocessing
        codes = dict(trained.class_of_code) if trained and trained.class_of_code else numbers
        chunks = predictions.chunks(_CHUNK_POINTS, [guess]), answers.chunks(_CHUNK_POINTS, [answer])
        for (xyz, guessed), (true_xyz, known) in zip(*chunks, strict=True):
            if not np.allclose(xyz, true_xyz, rtol=1e-6, atol=0.01, equal_nan=True):
                raise InputError(
                    f"{labelled}: does not have the points of {truth}, in their order."
                )
            with blaming(answers.path):
                true_classes = look_up_classes(known[answer].ravel(), codes)
            with blaming(labelled):
                yield (
                    true_classes,
                    look_up_classes(guessed[guess].ravel(), codes if self.field else numbers),
                )

    def _truth_field_in(self, stream: PointStream, in_place: bool) -> str:
        trained = self.checkpoint.preprocessing
        name = field_name(self.truth_field or (trained and trained.label_field) or "label")
        # A prediction must never be taken for the truth.
        if (
            in_place
            and not self.truth_field
            and (name == (self.field or "label") or f"{name}_original" in stream.template.fields)
        ):
            return f"{name}_original"
        return name


def pair_files(labelled: Path, truth: Path | None) -> list[tuple[Path, Path | None]]:
    """Each labelled file with its truth. In folders, files of the same name belong together."""
    if not labelled.is_dir():
        return [(labelled, truth)]
    paths = point_files(labelled, "**/*")
    if not paths:
        raise InputError(f"{labelled}: holds no point files.")
    if truth is None:
        return [(path, None) for path in paths]
    found = {path.relative_to(labelled).as_posix(): path for path in paths}
    pairs: list[tuple[Path, Path | None]] = []
    for answer in point_files(truth, "**/*"):
        name = answer.relative_to(truth).as_posix()
        if (path := found.get(name.replace(".copc.", ".")) or found.get(f"{name}.ply")) is None:
            raise InputError(f"{labelled}: has no labelled file for {answer}. Label it first.")
        pairs.append((path, answer))
    if not pairs:
        raise InputError(f"{truth}: is not a folder of point files, as {labelled} is.")
    return pairs


def _require(stream: PointStream, name: str, flag: str) -> str:
    if name not in (fields := stream.template.fields):
        raise InputError(
            f"{stream.path}: has no field {name!r}, only {', '.join(['xyz', *fields])}. "
            f"Name the right one with {flag}."
        )
    return name
