import csv

import numpy as np
import pytest
import torch
from matplotlib.image import imread

from dsp_plugins.data import Preprocessing, Sample, Scene
from dsp_plugins.training.metrics.error_analysis import ErrorAnalysis

CLASSES = ("=1+1", "$a, b$", "_c", "absent")
SCORES = torch.eye(len(CLASSES))


def analyse(folder, samples, predictions, size=None, **options):
    analysis = ErrorAnalysis(folder, **options)
    analysis.dataset_meta = {"classes": CLASSES}
    analysis.process(samples, [SCORES[predicted] for predicted in predictions])
    assert analysis.evaluate(size or len(samples)) == {}
    return [
        list(csv.reader((folder / name).read_text().splitlines()))
        for name in ("confusion.csv", "confused_pairs.csv")
    ]


def shapes(*labels):
    return [Sample(torch.rand(30, 3), torch.zeros(30, 0), torch.tensor(n)) for n in labels]


def test_a_classifiers_mistakes(tmp_path):
    # The last shape is one that a sampler repeated, to give each rank as many.
    matrix, pairs = analyse(tmp_path, shapes(0, 0, 1, 1, 1, 1, 0), [0, 1, 2, 2, 2, 1, 1], size=6)
    assert matrix[:3] == [
        ["truth", "'=1+1", "$a, b$", "_c", "absent"],
        ["'=1+1", "1", "1", "0", "0"],
        ["$a, b$", "0", "1", "3", "0"],
    ]
    assert pairs[1:] == [["$a, b$", "_c", "3", "75.0"], ["'=1+1", "$a, b$", "1", "50.0"]]
    for name in ("confusion.png", "mistakes.png"):
        assert imread(tmp_path / name).std() > 0.02


def test_a_classifier_that_makes_none(tmp_path):
    _, pairs = analyse(tmp_path, shapes(0, 1), [0, 1])
    assert len(pairs) == 1
    assert [path.name for path in tmp_path.glob("*.png")] == ["confusion.png"]


def test_scenes_are_all_counted_and_no_picture_replaces_another(tmp_path):
    xyz, truth = np.random.default_rng(0).random((4, 3)), np.array([0, 0, 1, -1])
    names = ("hall", "hall", "confusion", "past the limit")
    scenes = [Scene(xyz, {}, Preprocessing(4, block_size=1), truth, name) for name in names]
    _, pairs = analyse(tmp_path, scenes, [[0, 2, 1, 3]] * 4, limit=3)
    assert pairs[1:] == [["'=1+1", "_c", "4", "50.0"]]
    drawn = {path.stem for path in tmp_path.glob("*.png")}
    assert drawn == {"confusion", "confusion (2)", "hall", "hall (2)"}


def test_other_task_models_are_refused(tmp_path):
    with pytest.raises(ValueError, match="ShapeClassifier or a PointSegmentor"):
        ErrorAnalysis(tmp_path).process({"inputs": None}, [{}])
