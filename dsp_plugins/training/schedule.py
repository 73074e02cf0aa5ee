"""A run's parameter schedulers as a function of its position, so that any point can be reached."""

import warnings
from collections.abc import Mapping
from typing import Any

from mmengine.optim import LinearParamScheduler
from mmengine.optim import ReduceOnPlateauParamScheduler as PlateauScheduler

_PLATEAU_HISTORY = (
    "best",
    "num_bad_epochs",
    "cooldown_counter",
    "last_step",
    "_global_step",
    "_last_value",
)
_CONFIGURED_SETTINGS = ("lr", "weight_decay", "momentum", "betas")


class Schedule:
    """Steps a runner's freshly built schedulers to a position in the run that its config describes.

    Args:
        runner: A runner whose optimiser and schedulers have been built.
        epoch_length: The number of steps in an epoch.

    Attributes:
        position: The number of steps that the schedulers have taken.
        planned: The schedulers whose values depend on the position alone.
        adaptive: The plateau schedulers, whose values depend on what training has achieved.
        warm_up: The planned scheduler that opens the run with a linear rise by steps, if any.
    """

    def __init__(self, runner: Any, epoch_length: int) -> None:
        schedulers = _flattened(runner.param_schedulers)
        self.planned = [each for each in schedulers if not isinstance(each, PlateauScheduler)]
        self.adaptive = [each for each in schedulers if isinstance(each, PlateauScheduler)]
        self.warm_up = next(filter(_is_warm_up, self.planned), None)
        self.epoch_length = epoch_length
        self.position = 0
        wrapper = runner.optim_wrapper
        self._wrappers = list(wrapper.values()) if hasattr(wrapper, "values") else [wrapper]

    def advance_to(self, position: int, warm_up_steps: int = 0) -> None:
        """Takes every step up to ``position``, as mmengine's schedulers can only go one by one.

        Args:
            position: The step of the schedule to reach.
            warm_up_steps: The step that the warm-up reaches, if that is further.
        """
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Detected call of `scheduler.step")
            while self.warm_up and self.warm_up._global_step < min(warm_up_steps, self.warm_up.end):
                self.warm_up.step()
            while self.position < position:
                self.position += 1
                for scheduler in sorted(self.planned, key=lambda each: each.by_epoch):
                    unit = self.epoch_length if scheduler.by_epoch else 1
                    if scheduler._global_step < self.position // unit:
                        scheduler.step()

    def resume(self, runner: Any, checkpoint: Mapping[str, Any], position: int) -> None:
        """Loads the optimiser, with the rates that the current config has at ``position``.

        mmengine would load the schedulers too, and with them the length of the earlier run.
        """
        self.advance_to(position)
        configured = [dict(group) for group in self._groups()]
        runner.optim_wrapper.load_state_dict(checkpoint["optimizer"])
        planned = {*_CONFIGURED_SETTINGS, *(each.param_name for each in self.planned)}
        adapted = {each.param_name for each in self.adaptive}
        for group, settings in zip(self._groups(), configured, strict=True):
            for name, value in settings.items():
                if name in planned - adapted or name.startswith(("initial_", "max_", "min_")):
                    group[name] = value
        saved = [each for each in _flattened(checkpoint.get("param_schedulers")) if "best" in each]
        for scheduler, state in zip(self.adaptive, saved, strict=False):
            scheduler.load_state_dict({name: state[name] for name in _PLATEAU_HISTORY})

    def _groups(self) -> list[dict[str, Any]]:
        return [group for wrapper in self._wrappers for group in wrapper.param_groups]


def _flattened(schedulers: Any) -> list[Any]:
    """With several optimisers, mmengine keeps a list of schedulers for each."""
    if isinstance(schedulers, Mapping):
        return [scheduler for each in schedulers.values() for scheduler in each]
    return list(schedulers or ())


def _is_warm_up(scheduler: Any) -> bool:
    is_linear = isinstance(scheduler, LinearParamScheduler)
    rises = is_linear and scheduler.start_factor < scheduler.end_factor
    return rises and not scheduler.begin and not scheduler.by_epoch
