"""The shipped models."""

import json
import re

import numpy as np
import pytest
import torch
from mmengine.registry import MODELS

from dsp_plugins import load_network, load_predictor
from dsp_plugins.checkpoint import Checkpoint
from dsp_plugins.cli import main
from dsp_plugins.cli.config import load_config
from dsp_plugins.data import S3DIS, ModelNet, read_points
from dsp_plugins.weights import shipped_weights
from tests.data.scans import box_room, landscape, with_y_up, write_las

TEMPLATES = {"dspoint-modelnet40": "my-shapes", "dspoint-s3dis-small": "my-scans"}
NAMES = ["dspoint-aerial", "dspoint-indoor", *TEMPLATES]


def test_they_are_listed_and_a_wrong_name_gets_the_list(capsys):
    main(["weights"])
    assert capsys.readouterr().out.split() == NAMES
    with pytest.raises(ValueError, match=", ".join(NAMES)):
        load_predictor("dspoint-modelnet")


@pytest.mark.parametrize("name", NAMES)
def test_each_is_small_and_is_the_network_that_its_card_names(name, capsys):
    checkpoint = Checkpoint.load(name)
    assert shipped_weights()[name].stat().st_size <= 5e6
    assert {value.dtype for value in checkpoint.state_dict.values()} == {torch.half, torch.long}
    main(["weights", name])
    config = re.search(r"\| Config \| `(\S+)`", capsys.readouterr().out)[1]
    configured = Checkpoint.of(MODELS.build(load_config(config).model), ())
    rebuilt = Checkpoint.of(checkpoint.build(), ())  # It records the defaults that the file lacks.
    assert json.dumps(configured.record()["model"], sort_keys=True) == json.dumps(
        rebuilt.record()["model"], sort_keys=True
    )


@pytest.mark.parametrize("name", TEMPLATES)
def test_each_starts_its_template_through_init_cfg(name):
    backbone = load_config(TEMPLATES[name]).model.backbone
    backbone.init_cfg = {"type": "Pretrained", "checkpoint": name, "prefix": "backbone"}
    built = MODELS.build(backbone)
    built.init_weights()
    torch.testing.assert_close(built.state_dict(), load_network(name).backbone.state_dict())


def test_a_file_of_the_same_name_wins_but_a_folder_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "dspoint-modelnet40").mkdir()
    Checkpoint.load("dspoint-modelnet40").save("dspoint-s3dis-small")
    assert load_predictor("dspoint-s3dis-small").classifies


@pytest.mark.real_data
def test_the_classifier_knows_test_shapes_and_raw_meshes(data_root, capsys):
    shapes, predictor = (
        ModelNet(data_root / "modelnet40_hdf5", "test"),
        load_predictor("dspoint-modelnet40"),
    )
    assert predictor.class_names == shapes.classes
    some = [shapes[n] for n in range(0, len(shapes), 25)]
    for turn in (np.asarray, with_y_up):
        is_right = [predictor(turn(shape.pos.numpy())).labels == int(shape.label) for shape in some]
        assert np.mean(is_right) > 0.85
    for mesh in ("bathtub_0002.off", "bed_0001.off"):
        main(["predict", "dspoint-modelnet40", str(data_root / "formats" / mesh)])
        assert capsys.readouterr().out.split()[0] == mesh.partition("_")[0]


@pytest.mark.real_data
def test_the_segmenter_knows_an_unseen_room(data_root):
    predictor = load_predictor("dspoint-s3dis-small")
    assert predictor.class_names == S3DIS(data_root / "s3dis_area6", "test").classes
    room = np.load(data_root / "s3dis_area6/val/Area_6_office_12.npy")
    assert np.mean(predictor(room[:, :3], room[:, 3:6], overlap=False).labels == room[:, 6]) > 0.8


def test_the_aerial_model_writes_las_codes_for_a_house_on_a_slope(tmp_path):
    xyz, on_roof = landscape(roof=(20, 32), slope=0.1)
    write_las(tmp_path / "tile.laz", xyz + np.array([600_000, 6_000_000, 100]))
    main(["predict", "dspoint-aerial", str(tmp_path / "tile.laz")])
    codes = read_points(tmp_path / "tile_labelled.laz").fields["classification"].ravel()
    assert np.mean(codes[on_roof] == 6) > 0.95
    assert np.mean(codes[~on_roof] == 2) > 0.95


def test_the_indoor_model_finds_the_floor_of_each_storey_without_colour():
    room = box_room(density=600)
    labels = load_predictor("dspoint-indoor")(
        np.vstack([room, room + np.array([0, 0, 3.1])])
    ).labels
    for storey in labels.reshape(2, -1):
        assert np.mean(storey[room[:, 2] < 0.02] == 1) > 0.85


@pytest.mark.real_data
def test_the_whole_scene_models_know_unseen_scans(data_root):
    room = np.load(data_root / "s3dis_area6/val/Area_6_office_12.npy")
    labels = load_predictor("dspoint-indoor")(room[:, :3], room[:, 3:6]).labels
    assert np.mean(labels == room[:, 6]) > 0.85
    tile = read_points(data_root / "aerial/val/fr_0563_6449.laz")
    is_ground = load_predictor("dspoint-aerial")(tile.xyz, tile.fields).labels == 0
    assert np.mean(is_ground == (tile.fields["classification"].ravel() == 2)) > 0.95
