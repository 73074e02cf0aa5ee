"""Each loss against its definition. tests/openmmlab/real compares them with mmdet3d's."""

import pytest
import torch
from mmengine.registry import MODELS
from torch.nn import functional as F
from torch.testing import assert_close

from dsp_plugins.errors import InputError
from dsp_plugins.training.losses import HeadLosses
from tests.training.runs import runner_for

WEIGHT = [1.0, 3.0, 0.5, 2.0]
EVERY_LOSS = [{"type": name} for name in ("mmdet.CrossEntropyLoss", "LovaszLoss", "FocalLoss")]


@pytest.fixture
def batch():
    """Class 3 is absent, and -1 is ignored."""
    return torch.randn(50, 4, requires_grad=True), torch.randint(-1, 3, (50,))


def value_of(config, logits, label, class_weight=None):
    return HeadLosses(config, 4, class_weight, 0.0)(logits, label, -1, "loss")["loss"]


def test_cross_entropy_divides_by_all_points_as_mmdets_does(batch):
    config = {"type": "CrossEntropyLoss", "class_weight": WEIGHT, "loss_weight": 2}
    each = F.cross_entropy(*batch, torch.tensor(WEIGHT), ignore_index=-1, reduction="none")
    assert_close(value_of(config, *batch), 2 * each.mean())
    labelled = each[batch[1] >= 0]
    assert_close(value_of(config | {"avg_non_ignore": True}, *batch), 2 * labelled.mean())


def test_the_focal_loss_follows_its_paper(batch):
    logits, label = (each[batch[1] >= 0] for each in batch)
    is_true = label[:, None] == torch.arange(4)
    right = torch.where(is_true, logits.sigmoid(), 1 - logits.sigmoid())
    terms = -torch.where(is_true, 0.4, 0.6) * (1 - right) ** 3 * right.log() * torch.tensor(WEIGHT)
    config = {"type": "FocalLoss", "gamma": 3, "alpha": 0.4}
    assert_close(value_of(config, *batch, WEIGHT), terms.mean())


def test_the_lovasz_loss_of_sure_predictions_is_one_minus_the_iou(batch):
    label, predicted = batch[1], torch.randint(4, (50,))
    both = [((label == c) & (predicted == c)).sum() for c in range(3)]
    either = [(((label == c) | (predicted == c)) & (label >= 0)).sum() for c in range(3)]
    expected = 1 - (torch.stack(both) / torch.stack(either)).mean()
    assert_close(value_of({"type": "LovaszLoss"}, 100.0 * F.one_hot(predicted, 4), label), expected)


def test_a_batch_with_no_label_gives_zeros_that_backpropagate(batch):
    losses = HeadLosses(EVERY_LOSS, 4, WEIGHT, 0.1)(batch[0], torch.full((50,), -1), -1, "loss")
    assert losses == {"loss_crossentropy": 0, "loss_lovasz": 0, "loss_focal": 0}
    sum(losses.values()).backward()
    assert not batch[0].grad.any()


def test_a_registered_loss_sees_only_the_labelled_points(batch):
    MODELS.register_module("Margin", module=torch.nn.MultiMarginLoss, force=True)
    expected = F.multi_margin_loss(*(each[batch[1] >= 0] for each in batch))
    assert_close(value_of({"type": "Margin"}, *batch), expected)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"type": "Lovasz"}, "is not registered"),
        ({"type": "LovaszLoss", "per_sample": True}, "per_sample must be"),
        ({"type": "FocalLoss", "class_weight": [1, 2]}, "has 2 entries, but the head has 4"),
        ({"type": "FocalLoss", "class_weight": [1, 2, -1, 1]}, "not negative"),
    ],
)
def test_bad_losses_are_named(config, message):
    with pytest.raises(InputError, match=message):
        HeadLosses(config, 4, None, 0.0)


@pytest.mark.usefixtures("_quick_runner")
def test_a_list_of_losses_is_summed_in_training(tmp_path):
    runner = runner_for(tmp_path, {"model.decode_head.loss_decode": EVERY_LOSS})
    runner.train()
    total, *parts = (
        runner.message_hub.get_scalar(f"train/loss{name}").current()
        for name in ("", "_crossentropy", "_lovasz", "_focal")
    )
    assert total == pytest.approx(sum(parts))
