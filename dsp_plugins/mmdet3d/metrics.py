"""Metrics. Each keeps one small result for each sample, so that ranks count none twice."""

from collections.abc import Mapping, Sequence
from io import StringIO

import numpy as np
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log
from mmengine.registry import METRICS
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text
from torch import Tensor

from ..data import Sample


@METRICS.register_module()
class ShapeAccuracy(BaseMetric):
    """Overall accuracy, and its mean over the classes that occur, in percent."""

    default_prefix = ""

    def process(self, data_batch: Sequence[Sample], data_samples: Sequence[Tensor]) -> None:
        for sample, scores in zip(data_batch, data_samples, strict=True):
            self.results.append((int(sample.label), int(scores.argmax())))

    def compute_metrics(self, results: list[tuple[int, int]]) -> dict[str, float]:
        classes = self.dataset_meta["classes"]
        truth, predicted = np.array(results).T
        count = np.bincount(truth, minlength=len(classes))
        correct = np.bincount(truth[truth == predicted], minlength=len(classes))
        accuracy = percent(correct, count)
        log_table("class", classes, {"shapes": count, "accuracy": accuracy})
        return {
            "accuracy": float(percent(correct.sum(), count.sum())),
            "class_accuracy": float(np.nanmean(accuracy)),
        }


def percent(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """NaN where the whole is 0, so that ``nanmean`` leaves it out."""
    return 100 * part / np.where(whole > 0, whole, np.nan)


def log_table(title: str, names: Sequence[str], columns: Mapping[str, np.ndarray]) -> None:
    table = Table(title, box=box.MARKDOWN)
    for heading in columns:
        table.add_column(heading, justify="right")
    for name, *values in zip(names, *columns.values(), strict=True):
        table.add_row(Text(name), *map(_cell, values))  # Text, so that no name is read as markup.
    text = StringIO()
    Console(file=text, width=200).print(table)
    print_log(text.getvalue().rstrip(), logger="current")


def _cell(value: np.number) -> str:
    if isinstance(value, np.integer):
        return str(value)
    return "-" if np.isnan(value) else f"{value:.1f}"
