"""Tiny training runs."""

import uuid

import torch
from mmengine.config import Config
from mmengine.hooks import Hook

from dsp_plugins.mmdet3d import DSPRunner
from tests.helpers import CONFIGS

SHAPES_CONFIG = CONFIGS / "demo/dspoint-small_1xb16-8e_generated-shapes.py"
TINY = {
    "model.backbone.channels": (8,),
    "model.backbone.resolutions": (2,),
    "model.backbone.heads": (1,),
    "model.decode_head.in_channels": (3, 8),
    "train_cfg.max_epochs": 2,
    "train_cfg.val_interval": 1,
    "train_dataloader.batch_size": 4,
    "train_dataloader.dataset.size": 9,  # The last batch holds one sample.
    "val_dataloader.dataset.size": 7,
    "test_dataloader.dataset.size": 7,
    **{f"{stage}_dataloader.dataset.num_points": 24 for stage in ("train", "val", "test")},
}


class Killed(BaseException):
    pass


def kill(runner):
    raise Killed


class AtEpoch(Hook):
    def __init__(self, epoch, action):
        self.epoch, self.action = epoch, action

    def before_train_epoch(self, runner):
        if runner.epoch + 1 == self.epoch:
            self.action(runner)


class Rates(Hook):
    """Records the learning rate of every step."""

    def __init__(self, runner):
        self.values = []
        runner.register_hook(self)

    def before_train_iter(self, runner, batch_idx, data_batch):
        self.values.append(runner.optim_wrapper.param_groups[0]["lr"])


def as_flags(options):
    return ["--cfg-options", *(f"{key}={value!r}" for key, value in options.items())]


def runner_for(work_dir, options=None, config=SHAPES_CONFIG, base=TINY):
    cfg = Config.fromfile(config)
    cfg.merge_from_dict({**base, "work_dir": str(work_dir), "experiment_name": uuid.uuid4().hex})
    cfg.merge_from_dict(options or {})
    return DSPRunner.from_cfg(cfg)


def load(path):
    return torch.load(path, weights_only=True)
