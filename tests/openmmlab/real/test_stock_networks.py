"""mmdet3d's own networks on our CPU operators, alone and with our components."""

import pytest
import torch
from mmdet3d.registry import MODELS
from mmdet3d.structures import DepthInstance3DBoxes, Det3DDataSample, PointData
from mmengine.config import Config
from mmengine.hub import get_config
from mmengine.registry import DefaultScope
from mmengine.structures import InstanceData

import dsp_plugins.mmdet3d.cpu_ops  # noqa: F401
from tests.helpers import CONFIGS

FEW_POINTS = (64, 32, 16, 8)
SSG_WIDTHS = (9, 64, 128, 256, 512)
SEGMENTERS = {  # Each one's config, and the widths of its levels.
    "ssg": ("pointnet2/pointnet2_ssg_2xb16-cosine-50e_s3dis-seg.py", SSG_WIDTHS),
    "msg": ("pointnet2/pointnet2_msg_2xb16-cosine-80e_s3dis-seg.py", (9, 96, 256, 512, 1024)),
    "paconv": ("paconv/paconv_ssg_8xb8-cosine-150e_s3dis-seg.py", SSG_WIDTHS),
    "paconv-cuda": ("paconv/paconv_ssg-cuda_8xb8-cosine-200e_s3dis-seg.py", SSG_WIDTHS),
    "dgcnn": ("dgcnn/dgcnn_4xb32-cosine-100e_s3dis-seg_test-area5.py", (9, 64, 64, 64, 1024)),
}


@pytest.fixture(autouse=True)
def _in_mmdet3d():
    with DefaultScope.overwrite_default_scope("mmdet3d"):
        yield


def train_then_predict(cfg, points, sample):
    model = MODELS.build(cfg)
    model.init_weights()
    loss, _ = model.parse_losses(model.loss({"points": list(points)}, [sample(), sample()]))
    loss.backward()
    assert loss.isfinite()
    gradients = {
        name: parameter.grad
        for name, parameter in model.named_parameters()
        if name.startswith(("backbone", "neck"))
    }
    assert not [name for name, grad in gradients.items() if grad is None]
    assert all(grad.isfinite().all() for grad in gradients.values())
    with torch.no_grad():
        return model.eval().predict({"points": list(points)}, [sample(), sample()])


def segment(name, neck=None, head=None):
    def sample():
        return Det3DDataSample(gt_pts_seg=PointData(pts_semantic_mask=torch.randint(14, (128,))))

    config, widths = SEGMENTERS[name]
    cfg = get_config(f"mmdet3d::{config}").model
    cfg.test_cfg, cfg.decode_head = {"mode": "whole"}, head or cfg.decode_head
    if "num_points" in cfg.backbone:
        cfg.backbone.num_points = FEW_POINTS
    if neck:
        cfg.neck = {"in_channels": widths, **neck}
    for result in train_then_predict(cfg, torch.rand(2, 128, 9), sample):
        assert result.pts_seg_logits.pts_seg_logits.shape == (13, 128)
        assert result.pts_seg_logits.pts_seg_logits.isfinite().all()


@pytest.mark.parametrize("neck", [None, "DualScaleNeck", "DPCTNeck"])
@pytest.mark.parametrize("name", SEGMENTERS)
def test_segmenters(name, neck):
    segment(name, neck and {"type": neck})


@pytest.mark.parametrize("name", ["ssg", "msg", "paconv", "paconv-cuda"])
def test_our_upsampling_neck_and_head_follow_a_stock_backbone(name):
    widths = (9, SEGMENTERS[name][1][1], 256)
    head = {"type": "PointSegmentationHead", "in_channels": widths, "num_classes": 13}
    segment(name, {"type": "FeatureUpsampleNeck"}, head | {"up_channels": (), "ignore_index": 13})
    with pytest.raises(ValueError, match="the neck would have no effect"):
        segment(name, {"type": "FeatureUpsampleNeck"})


def detect(cfg):
    def sample():
        boxes = torch.tensor([[0.5, 0.5, 0, 1, 1, 1], [1.5, 1.5, 1, 1, 1, 1]])
        boxes = DepthInstance3DBoxes(boxes, box_dim=6, with_yaw=False)
        instance = torch.arange(300) % 2
        return Det3DDataSample(
            metainfo={"box_type_3d": DepthInstance3DBoxes},
            gt_instances_3d=InstanceData(bboxes_3d=boxes, labels_3d=torch.arange(2)),
            gt_pts_seg=PointData(pts_semantic_mask=instance, pts_instance_mask=instance),
        )

    cfg.bbox_head.vote_aggregation_cfg.num_point = 16
    cfg.test_cfg.score_thr = 0
    for result in train_then_predict(cfg, 2 * torch.rand(2, 300, 4), sample):
        assert len(result.pred_instances_3d) > 0
        assert result.pred_instances_3d.bboxes_3d.tensor.isfinite().all()


@pytest.mark.parametrize("neck", [None, "DualScaleNeck", "DPCTNeck", "FeatureUpsampleNeck"])
def test_votenet(neck):
    cfg = get_config("mmdet3d::votenet/votenet_8xb8_scannet-3d.py").model
    cfg.backbone.num_points = FEW_POINTS
    if neck == "FeatureUpsampleNeck":
        cfg.backbone.fp_channels = ()
        cfg.neck = {"type": neck, "in_channels": (4, 128, 256, 256, 256)}
    elif neck:  # The head reads only the last level, which the stock decoder has made.
        cfg.neck = {"type": neck, "in_channels": (4, 128, 256), "levels": (2,)}
    detect(cfg)


def test_votenet_with_our_backbone():
    cfg = Config.fromfile(CONFIGS / "dspoint/votenet-dspoint-mmdet3d_8xb8_scannet-3d.py").model
    cfg.backbone.num_samples = FEW_POINTS
    detect(cfg)
