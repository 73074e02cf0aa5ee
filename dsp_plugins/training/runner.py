"""mmengine's runner, with safe checkpoints, and with AMP and several processes on a CPU."""

import atexit
import time
from pathlib import Path
from typing import Any

import torch
from mmengine.device import get_device
from mmengine.dist import is_distributed, master_only
from mmengine.model import MMDistributedDataParallel, is_model_wrapper
from mmengine.registry import RUNNERS
from mmengine.runner import Runner
from mmengine.runner.checkpoint import load_state_dict
from torch import nn
from torch.utils.data import DataLoader

from ..checkpoint import RECORD_KEY, read_contents
from ..errors import InputError
from ..files import atomic_write
from .hooks.checkpoints import RecordHook, SafeCheckpointHook, latest_checkpoint
from .hooks.checks import ClassCountHook, EpochSeedHook, SameBuffersHook, TrainLossHook
from .optim import Bfloat16OptimWrapper


@RUNNERS.register_module()
class DSPRunner(Runner):
    """A config selects it with ``runner_type = "DSPRunner"``, in mmdet3d's scripts too."""

    _load_from: str | None
    _has_loaded: bool

    @property
    def bare_model(self) -> nn.Module:
        return self.model.module if is_model_wrapper(self.model) else self.model

    def setup_env(self, env_cfg: dict) -> None:
        if self.launcher == "pytorch" and get_device() == "cpu" and not is_distributed():
            torch.distributed.init_process_group("gloo")
            atexit.register(_stop_gloo)
        super().setup_env(env_cfg)

    def wrap_model(self, model_wrapper_cfg: dict | None, model: nn.Module) -> nn.Module:
        if not self.distributed or get_device() != "cpu" or model_wrapper_cfg is not None:
            return super().wrap_model(model_wrapper_cfg, model)
        unused = self.cfg.get("find_unused_parameters", False)
        return MMDistributedDataParallel(
            model, broadcast_buffers=False, find_unused_parameters=unused
        )

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        wants_amp = (
            isinstance(optim_wrapper, dict) and optim_wrapper.get("type") == "AmpOptimWrapper"
        )
        if wants_amp and get_device() == "cpu":
            optim_wrapper = {**optim_wrapper, "type": Bfloat16OptimWrapper}
        return super().build_optim_wrapper(optim_wrapper)

    @staticmethod
    def build_dataloader(dataloader: Any, *args: Any, **kwargs: Any) -> DataLoader:
        loader = Runner.build_dataloader(dataloader, *args, **kwargs)
        if loader.drop_last and not len(loader):  # Less than one batch of data: keep what there is.
            loader.batch_sampler.drop_last = False
        return loader

    def register_default_hooks(self, hooks: dict | None = None) -> None:
        hooks = {
            "checkpoint": {"type": "CheckpointHook", "interval": 1},
            "class_count": ClassCountHook(),
            "epoch_seed": EpochSeedHook(),
            "train_loss": TrainLossHook(),
            "same_buffers": SameBuffersHook(),
            "record": RecordHook(),
            **(hooks or {}),
        }
        saver = hooks["checkpoint"]
        if isinstance(saver, dict) and saver.get("type") == "CheckpointHook":
            hooks["checkpoint"] = {**saver, "type": SafeCheckpointHook}
        super().register_default_hooks(hooks)

    def dump_config(self) -> None:
        source = Path(self.cfg.filename or "-").resolve()
        if source != Path(self.work_dir, source.name).resolve():  # Never over the user's own file.
            super().dump_config()

    @master_only
    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        with atomic_write(Path(out_dir, filename)) as partial:
            super().save_checkpoint(out_dir, partial.name, *args, **kwargs)

    def load_or_resume(self) -> None:
        if self._resume and self._load_from is None and not self._has_loaded:
            self._load_from = latest_checkpoint(Path(self.work_dir))
        super().load_or_resume()

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict:
        """Loads safely. Only a fresh training run may start from weights that fit in part."""
        contents = read_contents(filename)
        contents.setdefault("meta", {}).pop("config", None)  # mmengine would run it as Python.
        if self._resume and "optimizer" not in contents:
            raise InputError(
                f"{filename}: holds weights but no optimiser, so training cannot resume from it. "
                "To start from its weights, use --cfg-options load_from=FILE."
            )
        self.call_hook("after_load_checkpoint", checkpoint=contents)
        weights = contents.get("state_dict", contents)
        own = self.bare_model.state_dict()
        unfit = [key for key in own if key not in weights or weights[key].shape != own[key].shape]
        fine_tunes = not isinstance(self.optim_wrapper, dict | None) and not self._resume
        if len(unfit) == len(own) or (not fine_tunes and (unfit or len(weights) > len(own))):
            example = (unfit or sorted(set(weights) - set(own)))[0]
            raise InputError(
                f"{filename}: is of another network than the config's; {example} does not fit. "
                "Use the config that was saved beside the checkpoint."
            )
        if not fine_tunes and RECORD_KEY in contents:
            self.message_hub.update_info(
                "checkpoint_classes", contents[RECORD_KEY]["class_names"], resumed=False
            )
        load_state_dict(self.bare_model, weights)
        self._has_loaded = True
        self.logger.info(f"Loaded {filename}")
        return contents


def _stop_gloo() -> None:
    """gloo's threads need the GIL to drop their last tensors, and abort if Python has gone.

    The wrapped model keeps them alive, so they cannot be joined: they are given time instead.
    """
    time.sleep(1)
    if is_distributed():
        torch.distributed.destroy_process_group()
