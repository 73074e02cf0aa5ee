import numpy as np
import pytest
from torch.utils.data import DataLoader

from dsp_plugins.data import SampleBatch, SceneCrops, hold_out
from dsp_plugins.data.transforms import DropFeatures
from tests.data.scans import survey, write_las

OPTIONS = {
    "classes": ["ground", "building"],
    "cell_size": 0.5,
    "label_field": "classification",
    "label_map": {2: "ground", 6: "building", 0: None},
    "features": ["intensity", "color"],
    "num_points": 500,
}


@pytest.fixture
def root(tmp_path):
    for name, side in (("train/large", 80), ("train/small", 20), ("val/c", 20)):
        xyz, fields = survey(side=side)
        if name == "train/small":
            fields["intensity"] *= 0
        write_las(tmp_path / f"{name}.laz", xyz, **fields)
    return tmp_path


def test_crops_are_compact_and_favour_small_sites_and_rare_classes(root):
    crops = list(SceneCrops(root, crops_per_epoch=300, **OPTIONS))
    assert {len(crop.pos) for crop in crops} == {500}
    assert max(float(crop.pos[:, :2].abs().max()) for crop in crops) < 12
    from_the_large_site = [crop for crop in crops if crop.x[:, 4].all()]
    assert 0.7 < len(from_the_large_site) / 300 < 0.9  # It has 94% of the points.
    assert np.mean([crop.label.float().mean() for crop in from_the_large_site]) > 0.04  # Of 1.6%.


def test_a_flag_says_whether_each_feature_is_present(root):
    crops = SceneCrops(
        root, crops_per_epoch=20, pipeline=[DropFeatures(["intensity"], 0.5)], **OPTIONS
    )
    assert crops.preprocessing.in_channels == 9
    assert crops.preprocessing.optional_features == ("intensity", "color")
    flags = {(bool(crop.x[:, 0].any()), *crop.x[0, 4:].tolist()) for crop in crops}
    assert flags == {(True, 1, 0), (False, 0, 0)}


def test_whole_scans_have_the_training_scale(root):
    train, (scene,) = SceneCrops(root, **OPTIONS), SceneCrops(root, "val", **OPTIONS)
    assert len(scene) == 3200
    assert (
        scene.features["intensity"].full_scale == dict(train.preprocessing.full_scales)["intensity"]
    )
    assert [scene.name for scene in hold_out(train, "val")] == ["large"]
    assert not any(crop.x[:, 4].any() for crop in hold_out(train, "train"))


def test_loader_workers_share_the_file(root):
    loader = DataLoader(
        SceneCrops(root, crops_per_epoch=8, **OPTIONS), 2, num_workers=2, collate_fn=SampleBatch.of
    )
    assert [batch.sizes for batch in loader] == [(500, 500)] * 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label_map": {2: "ground"}}, "large.laz: has labels of no class: 6"),
        ({"features": ["intensty"]}, "needs intensty"),
        ({"label_field": "class"}, "has no field 'class', only xyz, intensity"),
    ],
)
def test_mistakes_are_named(root, options, message):
    with pytest.raises(ValueError, match=message):
        SceneCrops(root, **OPTIONS | options)
