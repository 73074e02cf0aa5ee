import pytest
import torch

from dsp_plugins.data import Sample
from dsp_plugins.mmdet3d import metrics


def score(metric, classes, truths, predictions, monkeypatch, **meta):
    """The metric's results, and the table that it logs."""
    logged = []
    monkeypatch.setattr(metrics, "print_log", lambda text, logger: logged.append(text))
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
