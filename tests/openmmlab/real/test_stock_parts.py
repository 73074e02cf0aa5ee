"""Our components beside mmdet3d's. ``test_cpu_ops`` runs the stock networks themselves."""

import pytest
import torch
from mmdet3d.registry import MODELS
from mmdet3d.structures import Det3DDataSample, PointData
from mmengine.config import Config, ConfigDict
from mmengine.hub import get_config
from mmengine.registry import DefaultScope
from torch.testing import assert_close

import dsp_plugins.mmdet3d  # noqa: F401
from dsp_plugins.training.losses import HeadLosses
from tests.helpers import CONFIGS, assert_finite_with_gradients
from tests.manual import PAGES, snippets


@pytest.fixture(autouse=True)
def _in_mmdet3d():
    with DefaultScope.overwrite_default_scope("mmdet3d"):
        yield


def stock_model(name, **changes):
    return MODELS.build(ConfigDict({**get_config(f"mmdet3d::{name}").model, **changes}))


def loss_of(model, channels):
    sample = Det3DDataSample(gt_pts_seg=PointData(pts_semantic_mask=torch.randint(14, (128,))))
    losses = model.loss({"points": list(torch.rand(2, 128, channels))}, [sample, sample])
    return model.parse_losses(losses)[0]


def test_the_scannet_config_takes_a_step():
    cfg = Config.fromfile(CONFIGS / "dspoint/dspoint-mmdet3d_1xb16-100e_scannet-seg.py")
    model = MODELS.build(cfg.model)
    assert_finite_with_gradients(model, loss_of(model, 6))


@pytest.mark.parametrize("neck", ["DualScaleNeck", "DPCTNeck"])
def test_necks_feed_the_stock_dgcnn_head(neck):
    widths = (9, 64, 64, 64, 1024)
    name = "dgcnn/dgcnn_4xb32-cosine-100e_s3dis-seg_test-area5.py"
    model = stock_model(name, neck={"type": neck, "in_channels": widths, "levels": (1, 2, 3)})
    # The stock backbone's layers need CUDA, but its last module makes fa_points on a CPU.
    layers = [torch.rand(2, 50, width) for width in widths[:-1]]
    maps = {"gf_points": layers, "fa_points": model.backbone.FA_module(layers)}
    logits = model.decode_head(model.neck(maps))
    assert logits.shape == (2, 13, 50)
    assert_finite_with_gradients(model.neck, logits)


@pytest.mark.parametrize(
    "name",
    [
        "pointnet2/pointnet2_ssg_2xb16-cosine-50e_s3dis-seg.py",
        "paconv/paconv_ssg_8xb8-cosine-150e_s3dis-seg.py",
    ],
)
def test_our_levels_have_the_widths_that_the_stock_pointnet2_heads_join(name):
    model = stock_model(name, backbone={"type": "DualScalePointNet2"})
    _, features = model.decode_head._extract_input(model.extract_feat(torch.rand(2, 128, 9)))
    width = features[-1].size(1)
    for step, skip in zip(model.decode_head.FP_modules[:3], features[-2::-1], strict=False):
        assert step.mlps[0].in_channels == width + skip.size(1)
        width = step.mlps[-1].out_channels


def test_votenet_up_to_its_votes():
    cfg = Config.fromfile(CONFIGS / "dspoint/votenet-dspoint-mmdet3d_8xb8_scannet-3d.py")
    model = MODELS.build(cfg.model)
    points = 4 * torch.rand(2, 3000, 4)
    seeds, features, index = model.bbox_head._extract_input(
        model.extract_feat({"points": list(points)})
    )
    votes, _, _ = model.bbox_head.vote_module(seeds, features)
    assert votes.shape == (2, 1024, 3)
    assert torch.equal(seeds[1], points[1, index[1], :3])
    assert_finite_with_gradients(torch.nn.ModuleList([model.backbone, model.neck]), votes)


def test_groupfree3d_reads_our_seeds():
    model = stock_model(
        "groupfree3d/groupfree3d_head-L6-O256_4xb8_scannet-seg.py",
        backbone={"type": "DualScalePointNet2", "in_channels": 3},
        neck={
            "type": "FeatureUpsampleNeck",
            "in_channels": (3, 64, 128, 256, 512),
            "channels": ((256,), (288,)),
        },
    )
    maps = model.extract_feat({"points": list(torch.rand(2, 400, 3))})
    _, features, _ = model.bbox_head._extract_input(maps)
    assert model.bbox_head.points_obj_cls(features).shape == (2, 1, 256)


@pytest.mark.parametrize(
    "text",
    [text for page in PAGES for _, text in snippets(page) if "mmdet3d::" in text],
    ids=lambda text: text.split()[1],
)
def test_the_manuals_configs_build(text, tmp_path):
    (tmp_path / "config.py").write_text(text)
    model = MODELS.build(Config.fromfile(tmp_path / "config.py").model)
    assert any(type(part).__module__.startswith("dsp_plugins") for part in model.children())


@pytest.mark.parametrize(
    ("name", "widths"),
    [
        ("pointnet2/pointnet2_ssg_2xb16-cosine-50e_s3dis-seg.py", (9, 64, 128, 256, 512)),
        ("pointnet2/pointnet2_msg_2xb16-cosine-80e_s3dis-seg.py", (9, 96, 256, 512, 1024)),
        ("paconv/paconv_ssg_8xb8-cosine-150e_s3dis-seg.py", (9, 64, 128, 256, 512)),
        ("dgcnn/dgcnn_4xb32-cosine-100e_s3dis-seg_test-area5.py", (9, 64, 64, 64, 1024)),
        ("votenet/votenet_8xb8_scannet-3d.py", (4, 128, 256)),
    ],
)
def test_a_neck_infers_the_widths_of_a_stock_backbone(name, widths):
    assert stock_model(name, neck={"type": "DPCTNeck"}).neck.in_channels == widths


@pytest.mark.parametrize(
    "config",
    [
        {"type": "mmdet.CrossEntropyLoss", "class_weight": [1, 3, 0.5, 2], "loss_weight": 2},
        {"type": "mmdet.FocalLoss", "gamma": 1.5},
        {"type": "LovaszLoss", "reduction": "none", "class_weight": [1, 3, 0.5, 2]},
        {"type": "LovaszLoss", "reduction": "none", "classes": "all"},
    ],
)
def test_our_losses_equal_the_stock_ones(config):
    logits, label = torch.randn(60, 4, requires_grad=True), torch.randint(3, (60,))
    ours = HeadLosses(config, 4, None, 0.0)(logits, label, -1, "loss")["loss"]
    theirs = MODELS.build(config)(logits, label)
    assert_close(ours, theirs)
    assert_close(torch.autograd.grad(ours, logits), torch.autograd.grad(theirs, logits))
