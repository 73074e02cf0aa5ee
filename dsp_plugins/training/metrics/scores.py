"""Accuracy and IoU.

Each metric keeps one result per sample. mmengine can then drop the samples that it repeats to give
every process the same number.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log
from mmengine.registry import METRICS
from torch import Tensor

from ...data import Preprocessing, Sample, Scene
from ...errors import check_choice
from ...inference.comparison import confusion_matrix, iou_by_class, iou_of_true_classes, percent
from ...plots.tables import format_table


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


@METRICS.register_module()
class SceneIoU(BaseMetric):
    """mIoU, mAcc and overall accuracy over all labelled points, in percent.

    A class that is neither present nor predicted is left out. One that is only predicted scores 0.
    """

    default_prefix = ""

    def process(self, data_batch: Sequence[Scene], data_samples: Sequence[Tensor]) -> None:
        for scene, scores in zip(data_batch, data_samples, strict=True):
            self.results.append(confusion_matrix(scene.label, scores.argmax(1), scores.size(1)))

    def compute_metrics(self, results: list[np.ndarray]) -> dict[str, float]:
        confusion = np.sum(results, 0)
        count, iou = confusion.sum(1), iou_by_class(confusion)
        accuracy = percent(confusion.diagonal(), count)
        columns = {"points": count, "IoU": iou, "accuracy": accuracy}
        log_table("class", self.dataset_meta["classes"], columns)
        return {
            "mIoU": float(np.nanmean(iou)),
            "mAcc": float(np.nanmean(accuracy)),
            "accuracy": float(percent(confusion.trace(), count.sum())),
        }


@METRICS.register_module()
class MeanIoUOfScenes(SceneIoU):
    """Each scene's own mIoU over the classes that it has, averaged so that all count alike.

    Args:
        classes: The names of the classes to average over. By default, all are.
    """

    def __init__(self, classes: Sequence[str] | None = None) -> None:
        super().__init__()
        self.classes = classes

    def compute_metrics(self, results: list[np.ndarray]) -> dict[str, float]:
        names = self.dataset_meta["classes"]
        for name in self.classes or ():
            check_choice("Each of classes", name, names)
        wanted = np.isin(names, self.classes or names)
        scored = [iou_of_true_classes(matrix)[wanted] for matrix in results if matrix[wanted].any()]
        return {"mean_of_scenes": float(np.mean(np.nanmean(scored, 1)))}


@METRICS.register_module()
class PartIoU(BaseMetric):
    """The mean IoU of a shape's parts, averaged over shapes and over categories, in percent.

    Two protocols are in use, and do not compare. PointNet++'s, which DTNet follows, chooses among
    the category's own parts, and scores 100 for a part that is rightly absent. PAConv's, which
    DSPoint follows, chooses among all parts and skips those absent from the truth. Its results
    start with ``paconv_``.
    """

    default_prefix = ""

    def process(self, data_batch: Sequence[Sample], data_samples: Sequence[Tensor]) -> None:
        for sample, scores in zip(data_batch, data_samples, strict=True):
            assert sample.category is not None
            parts = _preprocessing(self.dataset_meta).parts(sample.category)
            among_own = predicted_labels(sample, scores, self.dataset_meta)
            own = confusion_matrix(sample.label, among_own, scores.size(1))
            among_all = confusion_matrix(sample.label, scores.argmax(1), scores.size(1))
            pointnet2 = np.nan_to_num(iou_by_class(own)[parts], nan=100).mean()
            paconv = np.nanmean(iou_of_true_classes(among_all))
            self.results.append((sample.category, pointnet2, paconv, own.trace(), own.sum()))

    def compute_metrics(self, results: list[tuple[float, ...]]) -> dict[str, float]:
        category, pointnet2, paconv, correct, points = np.array(results).T
        present, count = np.unique(category.astype(int), return_counts=True)
        metrics, columns = {}, {"shapes": count}
        for prefix, iou in (("", pointnet2), ("paconv_", paconv)):
            columns[f"{prefix}mIoU"] = np.array([iou[category == kind].mean() for kind in present])
            metrics[f"{prefix}instance_mIoU"] = float(iou.mean())
            metrics[f"{prefix}class_mIoU"] = float(columns[f"{prefix}mIoU"].mean())
        categories = _preprocessing(self.dataset_meta).categories
        log_table("category", [categories[kind][0] for kind in present], columns)
        return metrics | {"accuracy": float(percent(correct.sum(), points.sum()))}


def predicted_labels(sample: Sample | Scene, scores: Tensor, meta: dict[str, Any]) -> Tensor:
    """The best class of the cloud or of each point. Parts are chosen among the category's own."""
    if isinstance(sample, Scene) or sample.category is None:
        return scores.argmax(-1).cpu()
    parts = _preprocessing(meta).parts(sample.category)
    return parts.start + scores[:, parts].argmax(1).cpu()


def _preprocessing(meta: dict[str, Any]) -> Preprocessing:
    return Preprocessing.from_plain(meta["preprocessing"])


def log_table(title: str, names: Sequence[str], columns: Mapping[str, Iterable]) -> None:
    print_log(f"By {title}:\n{format_table(title, names, columns)}", logger="current")
