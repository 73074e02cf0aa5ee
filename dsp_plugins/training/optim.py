"""Mixed precision on a CPU, and a plateau schedule that watches the training loss."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmengine.logging import MessageHub
from mmengine.optim import OptimWrapper, ReduceOnPlateauLR
from mmengine.registry import PARAM_SCHEDULERS
from torch import nn

from .hooks.checks import EPOCH_LOSS


class Bfloat16OptimWrapper(OptimWrapper):
    """Replaces ``AmpOptimWrapper`` on a CPU, and ignores its options: bfloat16 needs no scaling."""

    def __init__(
        self, loss_scale: Any = None, dtype: Any = None, use_fsdp: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        with super().optim_context(model), torch.autocast("cpu", torch.bfloat16):
            yield


@PARAM_SCHEDULERS.register_module()
class ReduceOnTrainLossLR(ReduceOnPlateauLR):
    """``ReduceOnPlateauLR`` on each epoch's mean training loss, and not on a validation score.

    It takes the arguments of mmengine's class, such as ``factor`` and ``patience``.
    """

    need_val_args = False

    def step(self, metrics: None = None) -> None:
        super().step({self.monitor: MessageHub.get_current_instance().get_info(EPOCH_LOSS)})
        super().step()  # Without metrics, mmengine's step counts the epoch.
