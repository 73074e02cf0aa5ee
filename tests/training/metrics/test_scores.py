from dataclasses import asdict

import pytest
import torch

from dsp_plugins.data import Preprocessing, Sample
from dsp_plugins.training import metrics


def score(metric, classes, truths, predictions, monkeypatch, **meta):
    """The metric's results, and the table that it logs."""
    logged = []
    monkeypatch.setattr(
        "dsp_plugins.training.metrics.scores.print_log", lambda text, logger: logged.append(text)
    )
    metric.dataset_meta = {"classes": classes, **meta}
    metric.process(truths, [torch.eye(len(classes))[predicted] for predicted in predictions])
    return metric.evaluate(len(truths)), " ".join(logged[0].split())


def labelled(label, category=None):
    return Sample(torch.zeros(1, 3), torch.zeros(1, 0), torch.tensor(label), category=category)


def test_accuracy(monkeypatch):
    truths = [labelled(label) for label in (0, 0, 0, 1)]
    results, table = score(
        metrics.ShapeAccuracy(), ["a", "[red]b", "absent"], truths, [0, 2, 1, 1], monkeypatch
    )
    assert results == pytest.approx({"accuracy": 50, "class_accuracy": (100 / 3 + 100) / 2})
    assert "| a | 3 | 33.3 | | [red]b | 1 | 100.0 | | absent | 0 | - |" in table


def test_scene_iou_leaves_out_an_absent_class_but_not_one_that_is_only_predicted(monkeypatch):
    truths = [labelled([0, 0, 1, -1]), labelled([0, 1])]
    predictions = [[0, 2, 1, 3], [0, 0]]
    classes = ["a", "b", "only predicted", "absent"]
    results, table = score(metrics.SceneIoU(), classes, truths, predictions, monkeypatch)
    assert results == pytest.approx({"mIoU": 100 / 3, "mAcc": (200 / 3 + 50) / 2, "accuracy": 60})
    assert "| only predicted | 0 | 0.0 | - | | absent | 0 | - | - |" in table


def test_the_mean_of_scenes_counts_each_scene_alike_and_only_the_classes_that_it_has():
    metric = metrics.MeanIoUOfScenes(classes=["a", "b"])
    metric.dataset_meta = {"classes": ["a", "b", "other"]}
    truths = [labelled([0, 0, 1, 1, 2]), labelled([0, 0]), labelled([2])]
    metric.process(truths, [torch.eye(3)[row] for row in ([0, 0, 1, 1, 1], [0, 1], [0])])
    assert metric.evaluate(3) == pytest.approx({"mean_of_scenes": (250 / 3 + 50) / 2})


def test_both_part_protocols(monkeypatch):
    preprocessing = asdict(Preprocessing(4, categories=(("cup", 2), ("car", 3))))
    truths = [labelled([2, 2, 3, 3], 1), labelled([0, 1], 0), labelled([0, 1], 0)]
    # The first point's best class is of another category. Among its own, the tie goes to 2.
    predictions = [[0, 2, 3, 2], [0, 1], [0, 1]]
    results, _ = score(
        metrics.PartIoU(), "abcde", truths, predictions, monkeypatch, preprocessing=preprocessing
    )
    pointnet2, paconv = 100 * (2 / 3 + 1 / 2 + 1) / 3, 100 * (1 / 3 + 1 / 2) / 2
    assert results == pytest.approx(
        {
            "instance_mIoU": (pointnet2 + 200) / 3,
            "class_mIoU": (pointnet2 + 100) / 2,
            "paconv_instance_mIoU": (paconv + 200) / 3,
            "paconv_class_mIoU": (paconv + 100) / 2,
            "accuracy": 87.5,
        }
    )
