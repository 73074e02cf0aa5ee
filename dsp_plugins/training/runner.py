"""mmengine's runner, with safe checkpoints, a time limit, and all of its features on a CPU."""

import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.device import get_device
from mmengine.dist import is_distributed, is_main_process, master_only
from mmengine.logging import MMLogger
from mmengine.model import BaseTTAModel, MMDistributedDataParallel, is_model_wrapper
from mmengine.registry import RUNNERS
from mmengine.runner import BaseLoop, IterBasedTrainLoop, Runner
from torch import nn
from torch.utils.data import DataLoader

from ..checkpoint import RECORD_KEY
from ..errors import InputError
from ..files import atomic_write, blaming, claim_output
from . import loading
from .datasets import own_datasets
from .hooks.checkpoints import WEIGHTS_NAME, RecordHook, SafeCheckpointHook
from .hooks.checks import FiniteScoresHook, MatchingDataHook, TrainLossHook
from .hooks.console import ANNOUNCE, ConsoleHook, quieten
from .hooks.repeatability import EpochSeedHook, SameBuffersHook
from .launch import check_runs_on_device, join_processes, use_device
from .optim import Bfloat16OptimWrapper
from .overrides import check_variables_are_applied
from .schedule import Schedule
from .sync_norm import with_cpu_sync_norms
from .timed_loop import TimedTrainLoop


@RUNNERS.register_module()
class DSPRunner(Runner):
    """The runner that ``runner_type = "DSPRunner"`` selects, in mmdet3d's scripts too.

    It takes the arguments of mmengine's ``Runner``, and reads these further settings of a config:

    - ``minutes``: the wall time into which the whole training schedule is fitted.
    - ``device``: such as ``"cpu"`` or ``"cuda:1"``. By default, a GPU if there is one.
    - ``resume = "auto"``: go on from the latest checkpoint, or else start from ``load_from``.

    Attributes:
        started_at: The ``time.monotonic()`` from which ``minutes`` counts.
        loaded_record: What the checkpoint that is scored or resumed says of its training.
        resumed_from: The checkpoint that training goes on from.
    """

    started_at: float
    loaded_record: Mapping[str, Any] | None = None
    resumed_from: str | None = None
    schedule: Schedule
    _load_from: str | None
    _resume: bool | str
    _has_loaded: bool
    _is_training = False

    @property
    def bare_model(self) -> nn.Module:
        """The model, without any wrapper for several processes or for test-time augmentation."""
        model = self.model
        while is_model_wrapper(model) or isinstance(model, BaseTTAModel):
            model = model.module
        return model

    def setup_env(self, env_cfg: dict) -> None:
        self.started_at = time.monotonic()
        # The dsp command sets this one. It is removed so that it is not saved with the config.
        self._quiet = self.cfg.pop("quiet_console", False)
        check_variables_are_applied(self.cfg)
        use_device(self.cfg.get("device"))
        if self.distributed and not is_distributed():
            join_processes(self.launcher)
        super().setup_env(env_cfg)

    def build_logger(self, *args: Any, **kwargs: Any) -> MMLogger:
        logger = super().build_logger(*args, **kwargs)
        if self._quiet:
            quieten(logger)
        return logger

    def wrap_model(self, model_wrapper_cfg: dict | None, model: nn.Module) -> nn.Module:
        check_runs_on_device(model)
        if not self.distributed or get_device() != "cpu" or model_wrapper_cfg is not None:
            return super().wrap_model(model_wrapper_cfg, model)
        return MMDistributedDataParallel(
            with_cpu_sync_norms(model, every_norm=self.cfg.get("sync_bn") is not None),
            broadcast_buffers=False,
            find_unused_parameters=self.cfg.get("find_unused_parameters", False),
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
        # mmengine gives a worker the same seed in every epoch, and so the same crops. torch's own
        # seeds follow the main process, which is seeded by the epoch.
        is_own = isinstance(dataloader, dict) and own_datasets(loader.dataset)
        if is_own and "worker_init_fn" not in dataloader:
            loader.worker_init_fn = None
        return loader

    def build_train_loop(self, loop: Any) -> BaseLoop:
        minutes = self.cfg.get("minutes")
        if minutes is None or isinstance(loop, BaseLoop):
            return super().build_train_loop(loop)
        return TimedTrainLoop(self, super().build_train_loop(loop), minutes)

    def register_default_hooks(self, hooks: dict | None = None) -> None:
        hooks = {
            "checkpoint": {"interval": 1},
            "matching_data": MatchingDataHook(),
            "finite_scores": FiniteScoresHook(),
            "epoch_seed": EpochSeedHook(),
            "train_loss": TrainLossHook(),
            "same_buffers": SameBuffersHook(),
            "record": RecordHook(),
            **({"console": ConsoleHook()} if self._quiet and is_main_process() else {}),
            **(hooks or {}),
        }
        if isinstance(hooks.get("logger"), dict):
            hooks["logger"] = {"type": "LoggerHook", **hooks["logger"]}
        saver = hooks["checkpoint"]
        if isinstance(saver, dict) and saver.get("type", "CheckpointHook") == "CheckpointHook":
            hooks["checkpoint"] = {**saver, "type": SafeCheckpointHook}
        super().register_default_hooks(hooks)

    def train(self) -> nn.Module:
        with self._claiming_work_dir():
            self._is_training = True
            try:
                self.dump_config()
                return super().train()
            finally:
                self._is_training = False

    @contextmanager
    def _claiming_work_dir(self) -> Iterator[None]:
        """Refuses a second training run in the same folder."""
        with ExitStack() as claim:
            if is_main_process():
                claim.enter_context(claim_output(Path(self.work_dir, WEIGHTS_NAME)))
            yield

    def dump_config(self) -> None:
        """Saves a training run's config. It replaces no other run's, nor the user's own file."""
        source = Path(self.cfg.filename or "-").resolve()
        if self._is_training and source != Path(self.work_dir, source.name).resolve():
            super().dump_config()

    @master_only
    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        with atomic_write(Path(out_dir, filename)) as partial:
            super().save_checkpoint(out_dir, partial.name, *args, **kwargs)

    def load_or_resume(self) -> None:
        if self._is_training:
            loop = self.train_loop
            epoch_length = getattr(loop, "epoch_length", loop.max_iters // max(1, loop.max_epochs))
            self.schedule = Schedule(self, epoch_length)
        if self._has_loaded:
            return
        source, contents = self._load_from, None
        if source is not None and not self._is_training:
            self._resume = False  # A saved config may still say so, though a file is to be scored.
        if self._resume == "auto" or (self._resume and source is None):
            source, contents = loading.latest_checkpoint(Path(self.work_dir)) or (None, None)
            if source is None:
                self._resume, source = False, self._load_from or self._load_from_in_file()
                self.logger.warning(
                    f"There is no checkpoint to resume in {self.work_dir}, so this run starts "
                    f"from {source or 'the beginning'}."
                )
        if source is None:
            return
        if self._resume and self._is_training:
            self.resume(str(source), contents=contents)
        else:
            self.load_checkpoint(source, contents=contents)

    def _load_from_in_file(self) -> str | None:
        """mmdet3d's ``tools/train.py --resume`` erases the config's ``load_from``."""
        if self.cfg.get("resume") == "auto" or not Path(self.cfg.filename or "").is_file():
            return None
        return Config.fromfile(self.cfg.filename).get("load_from")

    def resume(
        self, filename: str, *args: Any, contents: dict | None = None, **kwargs: Any
    ) -> None:
        """Restores a run. Its schedule is that of the current config, which may be longer."""
        contents = contents or loading.read_training_checkpoint(filename)
        if "optimizer" not in contents:
            raise InputError(
                f"{filename}: holds weights but no optimiser, so training cannot resume from it. "
                "To start from its weights, use --cfg-options load_from=FILE."
            )
        self._resume, self.resumed_from = True, filename
        self.load_checkpoint(filename, contents=contents)
        meta, loop = contents["meta"], self.train_loop
        if meta.get("seed") is not None:
            self._randomness_cfg.update(seed=meta["seed"])
            self.set_randomness(**self._randomness_cfg)
        self.message_hub.load_state_dict(contents["message_hub"])
        loop._epoch, loop._iter = meta["epoch"], meta["iter"]
        if not self._is_training:  # train() builds the optimiser, and then comes back here.
            self._load_from, self._has_loaded = filename, False
            return
        # Epochs are counted anew, as the batch size or the time limit may have changed.
        by_epoch = getattr(loop, "by_epoch", not isinstance(loop, IterBasedTrainLoop))
        position = loop.epoch * self.schedule.epoch_length if by_epoch else loop.iter
        if isinstance(loop, TimedTrainLoop):
            loop.resume(position)
            position = loop.position
        else:
            loop._iter = position
            self.message_hub.pop_info(TimedTrainLoop.PROGRESS_KEY)
        self.schedule.resume(self, contents, position)
        self.logger.info(f"resumed epoch: {self.epoch}, iter: {self.iter}")

    def load_checkpoint(
        self, filename: str, *args: Any, contents: dict | None = None, **kwargs: Any
    ) -> dict:
        """Loads safely. Only a fresh training run may start from weights that fit in part."""
        contents = contents or loading.read_training_checkpoint(filename)
        self.call_hook("after_load_checkpoint", checkpoint=contents)
        model, weights = self.bare_model, contents["state_dict"]
        new_neck = not self._resume and loading.has_new_identity_neck(model, weights)
        with blaming(Path(filename)):
            missing, unexpected = loading.load_what_fits(model, weights)
            if self._resume or not self._is_training:
                loading.check_same_network(model, contents, missing + unexpected, new_neck)
                self.loaded_record = contents.get(RECORD_KEY)
        self._has_loaded = True
        self._report_loaded(filename, missing, unexpected)
        return contents

    def _report_loaded(self, filename: str, missing: list[str], unexpected: list[str]) -> None:
        summary = f"{'Resuming from' if self.resumed_from else 'Loaded'} {filename}."
        for keys, heading, meaning in (
            (missing, "missing keys", "start untrained"),
            (unexpected, "unexpected key", "of the file are unused"),
        ):
            if keys:
                self.logger.info(f"{heading} in source state_dict: {', '.join(keys)}")
                parts = ", ".join(dict.fromkeys(key.partition(".")[0] for key in keys))
                summary += f" {len(keys)} tensors {meaning}, in: {parts}."
        self.logger.info(summary, extra=ANNOUNCE)
