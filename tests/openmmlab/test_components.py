"""The registered components keep mmdet3d's contracts, and compute what the packed ones do."""

from types import SimpleNamespace

import pytest
import torch
from mmengine.registry import MODELS
from torch.testing import assert_close

import dsp_plugins.mmdet3d  # noqa: F401
from dsp_plugins.checkpoint import Checkpoint
from tests.helpers import assert_finite_with_gradients
from tests.models.cases import GRIDS, SMALL_DTNET

BACKBONES = {
    "DSPointBackbone": {"channels": (8, 16), **GRIDS},
    "DTNetBackbone": SMALL_DTNET,
    "DualScaleDGCNN": {"channels": (8, 8, 12), "k": 6, "global_channels": 16, **GRIDS},
    "DualScalePointNet2": {"num_samples": (24, 6), "channels": ((8,), (16,)), **GRIDS},
    "DualScalePyramid": {"cell_size": 0.1, "scales": (1, 3), "channels": (8, 16)},
}
NECKS = {
    "DualScaleNeck": {},
    "DPCTNeck": {},
    "FeatureUpsampleNeck": {"channels": ((12,),), "dpct": {}},
}
POINTS = torch.rand(2, 40, 5, generator=torch.Generator().manual_seed(0))


def backbone_of(name, in_channels=5):
    return MODELS.build({"type": name, "in_channels": in_channels, **BACKBONES[name]})


def assert_indices_lead_to_the_input(maps, prefix):
    lists = (maps[f"{prefix}_{name}"] for name in ("xyz", "features", "indices"))
    for xyz, features, index in zip(*lists, strict=True):
        assert features.is_contiguous()
        assert features.size(2) == xyz.size(1)
        if xyz.size(1) > 1:
            assert torch.equal(xyz, POINTS[..., :3].gather(1, index[..., None].expand(-1, -1, 3)))


@pytest.mark.parametrize("name", [name for name in BACKBONES if name != "DualScaleDGCNN"])
def test_pointnet2_contract(name):
    backbone = backbone_of(name)
    maps = backbone(POINTS)
    assert [x.size(1) for x in maps["sa_features"]] == [2, *backbone.level_channels[1:]]
    assert torch.equal(maps["sa_features"][0], POINTS[..., 3:].transpose(1, 2))
    assert torch.equal(maps["fp_features"][-1], maps["sa_features"][-1])
    assert_indices_lead_to_the_input(maps, "sa")
    assert backbone_of(name, 3)(POINTS[..., :3])["sa_features"][0] is None


def test_dgcnn_contract():
    maps = backbone_of("DualScaleDGCNN")(POINTS)
    pooled, layers = maps["fa_points"].split([16, 28], 2)
    assert torch.equal(maps["gf_points"][0], POINTS)
    assert torch.equal(layers, torch.cat(maps["gf_points"][1:], 2))
    assert torch.equal(pooled, pooled[:, :1].expand(-1, 40, -1))


def test_the_upsampling_neck_fills_the_fp_lists():
    neck = {"type": "FeatureUpsampleNeck", "in_channels": (5, 8, 16), "channels": ((12,), (7,))}
    maps = MODELS.build(neck)(backbone_of("DualScalePointNet2")(POINTS))
    assert [x.shape[1:] for x in maps["fp_features"]] == [(16, 6), (12, 24), (7, 40)]
    assert_indices_lead_to_the_input(maps, "fp")

    neck = {"type": "DPCTNeck", "in_channels": (5, 7), "heads": 1, "identity_start": False}
    refined = MODELS.build(neck)(maps)
    assert not torch.equal(refined["fp_features"][-1], maps["fp_features"][-1])
    assert [x.shape for x in refined["sa_features"]] == [x.shape for x in maps["sa_features"]]


@pytest.mark.parametrize("neck_name", ["DualScaleNeck", "DPCTNeck"])
@pytest.mark.parametrize(
    ("name", "key"), [("DualScaleDGCNN", "fa_points"), ("DualScalePointNet2", "sa_features")]
)
def test_a_refining_neck_changes_what_the_head_reads_and_no_shape(name, key, neck_name):
    backbone = backbone_of(name)
    maps = backbone(POINTS)
    neck = {"type": neck_name, "in_channels": backbone.level_channels, "identity_start": False}
    refined = MODELS.build(neck)(maps)
    assert refined.keys() == maps.keys()
    assert [x.shape for x in refined[key]] == [x.shape for x in maps[key]]
    assert not torch.equal(refined[key][-1], maps[key][-1])
    with pytest.raises(ValueError, match=r"need in_channels=\(5, 8"):
        MODELS.build({"type": neck_name, "in_channels": (5, 12)})(maps)


@pytest.mark.parametrize("neck_name", [None, *NECKS])
@pytest.mark.parametrize("name", BACKBONES)
def test_dense_equals_packed(name, neck_name):
    parts = torch.nn.Module()
    parts.backbone = backbone_of(name)
    widths = parts.backbone.level_channels
    if neck_name:
        parts.neck = MODELS.build({"type": neck_name, "in_channels": widths, **NECKS[neck_name]})
    if neck_name == "FeatureUpsampleNeck":
        widths = (*widths[: max(1, len(widths) - 2)], 12)
    head = {"in_channels": widths, "num_classes": 4, "up_channels": [(8,)] * (len(widths) - 1)}
    parts.decode_head = MODELS.build({"type": "PointSegmentationHead", **head})

    dense = torch.nn.Sequential(*parts.children()).eval()(POINTS)

    rows = POINTS.flatten(0, 1)
    packed = Checkpoint.of(parts, ()).build()(rows[:, 3:], rows[:, :3], sizes=[40, 40])
    assert_close(dense, packed.view(2, 40, 4).transpose(1, 2), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("class_weight", [None, (1.0, 3.0, 0.5)])
def test_the_loss_and_a_crop_whose_labels_are_all_ignored(class_weight):
    head = {"in_channels": (5, 16), "num_classes": 3, "up_channels": (), "ignore_index": 3}
    head = MODELS.build({"type": "PointSegmentationHead", "class_weight": class_weight, **head})
    maps = backbone_of("DSPointBackbone")(POINTS)

    def loss_for(labels):
        samples = [SimpleNamespace(gt_pts_seg=SimpleNamespace(pts_semantic_mask=y)) for y in labels]
        return head.eval().loss(maps, samples, None)["loss_sem_seg"]

    labels, weight = torch.randint(4, (2, 40)), class_weight and torch.tensor(class_weight)
    expected = torch.nn.functional.cross_entropy(head.eval()(maps), labels, weight, ignore_index=3)
    assert_close(loss_for(labels), expected)
    nothing = loss_for(torch.full((2, 40), 3))
    assert nothing == 0
    assert_finite_with_gradients(head, nothing)
