"""The options that mmdet3d's users expect of a component, and adding a neck to trained weights."""

import pytest
import torch
from mmengine.registry import MODELS
from torch.nn.modules.batchnorm import _BatchNorm
from torch.testing import assert_close

from dsp_plugins import load_network
from dsp_plugins.checkpoint import Checkpoint
from dsp_plugins.errors import InputError
from tests.openmmlab.test_components import BACKBONES, NECKS, POINTS
from tests.training.runs import runner_for

pytestmark = pytest.mark.usefixtures("_quick_runner")


def backbone_of(name, **options):
    return MODELS.build({"type": name, "in_channels": 5, **BACKBONES[name], **options})


def changed_by_a_step(backbone):
    """The keys of the ``state_dict`` that a step of training changes."""
    before = {key: value.clone() for key, value in backbone.train().state_dict().items()}
    rows = POINTS.flatten(0, 1)
    loss = backbone(rows[:, 3:], rows[:, :3], sizes=[40, 40])[-1].x.square().sum()
    if loss.requires_grad:
        loss.backward()
    torch.optim.SGD(backbone.parameters(), lr=0.1, weight_decay=0.1).step()
    return {key for key, value in backbone.state_dict().items() if not value.equal(before[key])}


@pytest.mark.parametrize(
    ("name", "first_stage", "count"),
    [
        ("DSPointBackbone", ("lins.0.", "blocks.0."), 2),
        ("DTNetBackbone", ("stages.0.", "dpcts.0."), 3),
        ("DualScaleDGCNN", ("convs.0.",), 4),
        ("DualScalePointNet2", ("stages.0.",), 2),
    ],
)
def test_frozen_stages_keep_their_weights_and_statistics(name, first_stage, count):
    unfrozen = changed_by_a_step(backbone_of(name))
    later = {key for key in unfrozen if not key.startswith(first_stage)}
    assert changed_by_a_step(backbone_of(name, frozen_stages=1)) == later != unfrozen
    assert not changed_by_a_step(backbone_of(name, frozen_stages=count))
    with pytest.raises(InputError, match="frozen_stages must be one of"):
        backbone_of(name, frozen_stages=count + 1)


@pytest.mark.parametrize("name", BACKBONES)
def test_norm_eval_keeps_only_the_statistics(name):
    statistics = ("running_mean", "running_var", "num_batches_tracked")
    expected = {key for key in changed_by_a_step(backbone_of(name)) if not key.endswith(statistics)}
    assert changed_by_a_step(backbone_of(name, norm_eval=True)) == expected


def test_norm_cfg_reaches_every_norm(monkeypatch):
    norm_cfg = {"type": "SyncBN", "momentum": 0.01, "eps": 1e-3, "requires_grad": False}
    monkeypatch.setattr("dsp_plugins.mmdet3d.configurable.is_distributed", lambda: True)
    backbone = backbone_of("DualScalePointNet2", norm_cfg=norm_cfg)
    norms = [module for module in backbone.modules() if isinstance(module, _BatchNorm)]
    assert {(type(n), n.momentum, n.eps, n.weight.requires_grad) for n in norms} == {
        (torch.nn.SyncBatchNorm, 0.01, 1e-3, False)
    }
    assert backbone.state_dict().keys() == backbone_of("DualScalePointNet2").state_dict().keys()
    with pytest.raises(InputError, match="type in norm_cfg must be one of"):
        backbone_of("DualScalePointNet2", norm_cfg={"type": "GN", "num_groups": 2})


def test_a_network_with_another_eps_is_never_rebuilt_with_the_default(tmp_path):
    options = {"model.backbone.norm_cfg": {"type": "BN", "eps": 0.1}}
    runner_for(tmp_path, options | {"train_cfg.max_epochs": 1}).train()
    with pytest.raises(InputError, match="only its config can"):
        load_network(tmp_path / "weights.safetensors")


@pytest.mark.parametrize("prefix", [{}, {"prefix": "backbone."}])
def test_pretrained_weights_come_from_a_whole_networks_checkpoint(prefix):
    pretrained = {"type": "Pretrained", "checkpoint": "dspoint-modelnet40", **prefix}
    backbone = MODELS.build({"type": "DSPointBackbone", "init_cfg": pretrained})
    backbone.init_weights()
    assert_close(backbone.state_dict(), load_network("dspoint-modelnet40").backbone.state_dict())
    with pytest.raises(InputError, match="has no weights of a DualScalePointNet2"):
        backbone_of("DualScalePointNet2", init_cfg=pretrained).init_weights()


@pytest.mark.parametrize("neck", NECKS)
@pytest.mark.parametrize("name", BACKBONES)
def test_widths_are_inferred(name, neck):
    model = MODELS.build(
        {
            "type": "PointSegmentor",
            "backbone": {"type": name, "in_channels": 5, **BACKBONES[name]},
            "neck": {"type": neck, **NECKS[neck]},
            "decode_head": {"type": "PointSegmentationHead", "num_classes": 4, "up_channels": ()},
        }
    )
    rows = POINTS.flatten(0, 1)
    rebuilt = Checkpoint.of(model, ()).build()
    assert rebuilt(rows[:, 3:], rows[:, :3], sizes=[40, 40]).shape == (80, 4)


def test_widths_that_cannot_be_inferred_are_asked_for():
    model = torch.nn.Module()
    model.backbone = torch.nn.Identity()
    with pytest.raises(InputError, match="widths of Identity are not known"):
        model.neck = MODELS.build({"type": "DPCTNeck"})
    with pytest.raises(InputError, match="DPCTNeck cannot infer its in_channels"):
        MODELS.build({"type": "DPCTNeck"})(backbone_of("DSPointBackbone")(POINTS))
    with pytest.raises(InputError, match="Use it after a point backbone"):
        MODELS.build({"type": "DPCTNeck", "in_channels": (3, 8)})((torch.rand(2, 8, 4, 4),))


@pytest.mark.parametrize("neck", ["DualScaleNeck", "DPCTNeck"])
def test_a_new_neck_scores_as_its_host_and_then_learns(tmp_path, capsys, neck):
    host = runner_for(tmp_path / "host").train().eval()
    options = {"load_from": str(tmp_path / "host/weights.safetensors"), "model.neck.type": neck}
    runner = runner_for(tmp_path, options)
    runner.test()
    batch = next(iter(runner.test_dataloader))
    assert_close(runner.model.test_step(batch), host.test_step(batch))

    capsys.readouterr()
    tuned = runner_for(tmp_path, options).train()
    printed = capsys.readouterr().out
    missing = printed.partition("missing keys in source state_dict: ")[2].splitlines()[0]
    assert {key.partition(".")[0] for key in missing.split(", ")} == {"neck"}
    assert "unexpected key" not in printed
    levels = tuned.eval().backbone(None, batch[0].pos)
    assert not torch.equal(tuned.neck(levels)[-1].x, levels[-1].x)

    with pytest.raises(InputError, match=r"neck\..* does not fit"):
        runner_for(tmp_path, options | {"model.neck.identity_start": False}).test()
