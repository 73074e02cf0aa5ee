import numpy as np
import pytest
import torch

from dsp_plugins.data import Sample
from dsp_plugins.training.metrics.fragmentation import Fragmentation


def measure(k, *clouds):
    metric = Fragmentation(k)
    for pos, truth, predicted in clouds:
        metric.process([Sample(pos, pos[:, :0], truth)], [torch.eye(3)[predicted]])
    return metric.evaluate(len(clouds))


def flood_fill(pos, labels, k):
    near = torch.cdist(pos.double(), pos.double()).argsort(1)[:, : k + 1]
    joined = torch.zeros(len(pos), len(pos)).scatter(1, near, 1)
    reach = (joined + joined.T) * (labels[:, None] == labels)
    for _ in range(len(pos).bit_length()):
        reach = (reach @ reach).clamp(max=1)
    return len(reach.unique(dim=0))


@pytest.mark.parametrize("copies", [1, 5])
def test_a_line_with_a_stray_label(copies):
    pos = torch.arange(12.0)[:, None] * torch.ones(3)
    truth = torch.tensor([0] * 6 + [1] * 5 + [-1])
    predicted = torch.tensor([0, 0, 0, 1, 0, 0, 1, 1, 1, 1, 1, 2])
    line = (values.repeat_interleave(copies, 0) for values in (pos, truth, predicted))
    unlabelled = (pos, torch.full((12,), -1), predicted)
    assert measure(2, line, unlabelled) == {"pieces_per_part": 2, "true_pieces_per_part": 1}


@pytest.mark.parametrize("seed", range(5))
def test_agrees_with_a_flood_fill(seed):
    rng = np.random.default_rng(seed)
    pos = torch.tensor(rng.random((60, 3)), dtype=torch.float32)
    truth, predicted = (
        torch.tensor(rng.integers(2, size=60)),
        torch.tensor(rng.integers(3, size=60)),
    )
    assert measure(4, (pos, truth, predicted)) == {
        "pieces_per_part": flood_fill(pos, predicted, 4) / 3,
        "true_pieces_per_part": flood_fill(pos, truth, 4) / 2,
    }
