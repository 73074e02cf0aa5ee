"""Every config builds, takes a step and evaluates, on a few generated samples."""

import pytest
import torch
from mmengine.config import Config

from dsp_plugins import models
from dsp_plugins.checkpoint import Checkpoint
from dsp_plugins.cli.config import packaged_configs
from tests.data.layouts import write_dataset_for
from tests.training.runs import runner_for

pytestmark = pytest.mark.usefixtures("_quick_runner")

# The others are tested where mmdet3d is installed.
CONFIGS = {name: path for name, path in packaged_configs().items() if "mmdet3d" not in name}
PAPER_NETWORKS = {
    "dspoint_1xb32-250e_modelnet40": lambda: models.DSPointClassifier(40),
    "dtnet_1xb16-150e_modelnet40": lambda: models.DTNetClassifier(40),
    "dspoint_1xb32-200e_shapenet-part": lambda: models.DSPointPartSegmenter(50),
    "dspoint_1xb16-100e_s3dis": lambda: models.DSPointSceneSegmenter(13),
    "dtnet_1xb16-80e_shapenet-part": lambda: models.DTNetSegmenter(50),
    "dtnet_1xb16-80e_s3dis": lambda: models.DTNetSegmenter(13, in_channels=9, num_categories=0),
}


@pytest.mark.parametrize("name", CONFIGS)
def test_takes_a_step(tmp_path, name):
    dataset = Config.fromfile(CONFIGS[name]).train_dataloader.dataset
    place = "dataset.dataset" if "dataset" in dataset else "dataset"  # It may have a wrapper.
    dataset = dataset.get("dataset", dataset)
    small = {"num_points": 64, **write_dataset_for(dataset, tmp_path)}
    options = {"train_cfg.max_epochs": 1, "train_cfg.val_interval": 1}
    for stage in ("train", "val"):
        options |= {f"{stage}_dataloader.{place}.{key}": value for key, value in small.items()}
    options |= {"minutes": None} if dataset["type"] == "SceneCrops" else {}
    runner = runner_for(tmp_path / "run", options, CONFIGS[name], base={})
    before = runner.model.decode_head.classify.weight.clone()

    runner.train()

    trained = Checkpoint.load(tmp_path / "run/weights.safetensors").build()
    assert not torch.equal(trained.decode_head.classify.weight, before)
    assert runner.message_hub.get_scalar("val/accuracy").current() >= 0
    if name in PAPER_NETWORKS:
        described = (
            Checkpoint.of(network, ()).record()["model"]
            for network in (runner.model, PAPER_NETWORKS[name]())
        )
        assert next(described) == next(described)


def test_loader_workers_draw_new_crops_in_each_epoch(tmp_path):
    small = write_dataset_for({"type": "SceneCrops", "label_field": "label"}, tmp_path)
    options = {f"train_dataloader.dataset.{key}": value for key, value in small.items()}
    options |= {"train_dataloader.num_workers": 1, "minutes": None}
    loader = runner_for(tmp_path / "run", options, CONFIGS["my-rooms"], base={}).train_dataloader
    first, second = (next(iter(loader))[0].pos for _ in range(2))
    assert not torch.equal(first, second)
