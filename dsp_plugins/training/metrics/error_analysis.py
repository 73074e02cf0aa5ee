"""What a network gets wrong, as tables and pictures (DSPoint §5)."""

import csv
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from mmengine.dist import get_rank, get_world_size
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log
from torch import Tensor

from ...data import Sample, Scene
from ...errors import InputError
from ...files import atomic_write
from ...inference.comparison import confusion_matrix, percent
from ...plots.charts import ShapePanel, draw_confusion, draw_shapes
from ...plots.labelled_points import draw_labels
from .scores import log_table, predicted_labels

_LOGGED_PAIRS, _DRAWN_PAIRS, _DRAWN_MISTAKES = 10, 6, 4


@dataclass(frozen=True)  # mmengine would turn a NamedTuple into a plain one.
class _Outcome:
    """A sample's (truth, prediction) pairs with their counts, and a classified shape's points."""

    pairs: tuple[np.ndarray, ...]
    counts: np.ndarray
    shape: np.ndarray | None
    confidence: float


class ErrorAnalysis(BaseMetric):
    """Writes the confusion matrix, the confused pairs, and pictures of prediction beside truth.

    It returns no score. It is a metric so that no sample counts twice with several processes.

    Args:
        folder: Where the files are written.
        limit: The largest number of segmented samples that each process draws; by default 50.
    """

    default_prefix = ""

    def __init__(self, folder: str | Path, limit: int = 50) -> None:
        super().__init__()
        self.folder = Path(folder)
        self.limit = limit
        self._names = Counter(["confusion"])

    def process(self, data_batch: Sequence[Sample | Scene], data_samples: Sequence[Tensor]) -> None:
        for sample, scores in zip(data_batch, data_samples, strict=False):
            if not isinstance(sample, Sample | Scene):
                raise InputError("--show-dir needs a ShapeClassifier or a PointSegmentor.")
            predicted = predicted_labels(sample, scores, self.dataset_meta)
            confusion = confusion_matrix(sample.label, predicted, scores.size(-1))
            shape = None
            if isinstance(sample, Sample) and not sample.label.dim():
                shape = sample.pos.half().numpy()
            elif len(self.results) < self.limit:
                self._draw_segmented(sample, predicted.numpy())
            pairs = confusion.nonzero()
            self.results.append(_Outcome(pairs, confusion[pairs], shape, float(scores.max())))

    def compute_metrics(self, results: list[_Outcome]) -> dict[str, float]:
        names = self.dataset_meta["classes"]
        confusion = np.zeros((len(names), len(names)), np.int64)
        for outcome in results:
            confusion[outcome.pairs] += outcome.counts
        draw_confusion(self.folder / "confusion.png", confusion, names)
        rows = ([name, *counts] for name, counts in zip(names, confusion, strict=True))
        _write_csv(self.folder / "confusion.csv", ["truth", *names], rows)

        pairs = [(truth, other) for truth, other in np.argwhere(confusion) if truth != other]
        pairs.sort(key=lambda pair: -confusion[pair])
        self._list_pairs(pairs, confusion)
        if pairs and results[0].shape is not None:
            self._draw_mistakes(pairs[:_DRAWN_PAIRS], results)
        print_log(f"Wrote the error analysis to {self.folder}", logger="current")
        return {}

    def _list_pairs(self, pairs: Sequence[tuple[int, int]], confusion: np.ndarray) -> None:
        names, shares = self.dataset_meta["classes"], percent(confusion, confusion.sum(1)[:, None])
        header = ["truth", "prediction", "count", "percent of truth"]
        rows = [(names[a], names[b], confusion[a, b], shares[a, b].round(1)) for a, b in pairs]
        _write_csv(self.folder / "confused_pairs.csv", header, rows)
        if rows:
            truths, *columns = zip(*rows[:_LOGGED_PAIRS], strict=True)
            log_table("confused class", truths, dict(zip(header[1:], columns, strict=True)))

    def _draw_segmented(self, sample: Sample | Scene, predicted: np.ndarray) -> None:
        if isinstance(sample, Scene):
            name, xyz = sample.name, sample.xyz
        else:
            name, xyz = (
                f"shape_{len(self.results) * get_world_size() + get_rank()}",
                sample.pos.numpy(),
            )
        self._names[name] += 1  # Scans in different folders may share a name.
        path = self.folder / (name + f" ({self._names[name]})" * (self._names[name] > 1) + ".png")
        labels = {"prediction": predicted, "truth": sample.label.numpy()}
        draw_labels(
            path, xyz, labels, self.dataset_meta["classes"], is_scene=isinstance(sample, Scene)
        )

    def _draw_mistakes(self, pairs: Sequence[tuple[int, int]], results: Sequence[_Outcome]) -> None:
        """Draws each pair's most confident mistakes, between a correct example of each class."""
        names = self.dataset_meta["classes"]
        most_confident: dict[tuple[int, int], list[ShapePanel]] = defaultdict(list)
        for number, outcome in sorted(enumerate(results), key=lambda item: -item[1].confidence):
            assert outcome.shape is not None
            truth, other = (int(side[0]) for side in outcome.pairs)
            verdict = "right" if truth == other else f"taken for {names[other]}"
            title = f"{names[truth]} (shape {number})\n{verdict}, {outcome.confidence:.2f}"
            most_confident[truth, other].append(ShapePanel(title, outcome.shape, truth != other))
        rows = [
            most_confident[a, a][:1]
            + most_confident[a, b][:_DRAWN_MISTAKES]
            + most_confident[b, b][:1]
            for a, b in pairs
        ]
        draw_shapes(self.folder / "mistakes.png", rows)


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with atomic_write(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(map(_as_text, row) for row in [header, *rows])


def _as_text(cell: object) -> object:
    """A spreadsheet would run a class name that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell
