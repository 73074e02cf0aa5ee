"""A resumed run has the learning rates of an unbroken run of its present config."""

import pytest
from mmengine.registry import PARAM_SCHEDULERS

from tests.training.runs import Rates, runner_for

pytestmark = pytest.mark.usefixtures("_quick_runner")

BY_STEP = {"convert_to_iter_based": True}
SCHEDULERS = [
    {"type": "ConstantLR", "factor": 0.5, **BY_STEP},
    {"type": "CosineAnnealingLR"},
    {"type": "CosineRestartLR", "periods": [1, 2], "restart_weights": [1, 0.5], "eta_min": 0},
    {"type": "ExponentialLR", "gamma": 0.5},
    {"type": "LinearLR", "start_factor": 1, "end_factor": 0.1, **BY_STEP},
    {"type": "MultiStepLR", "milestones": [1, 2]},
    {"type": "OneCycleLR", "eta_max": 0.01, "by_epoch": False},
    {"type": "PolyLR", **BY_STEP},
    {"type": "ReduceOnPlateauLR", "monitor": "accuracy", "patience": 0, "threshold": 2, "end": 9},
    {"type": "StepLR", "step_size": 1},
]
NO_VALIDATION = {"val_cfg": None, "val_dataloader": None, "val_evaluator": None}


def rates_of(folder, options):
    runner = runner_for(folder, options)
    rates = Rates(runner)
    runner.train()
    return rates.values, runner.optim_wrapper.param_groups[0]


def test_the_cases_cover_mmengine():
    known = {name for name in PARAM_SCHEDULERS.module_dict if name.endswith("LR")}
    assert known - {each["type"] for each in SCHEDULERS} == {"ReduceOnTrainLossLR"}


@pytest.mark.parametrize("scheduler", SCHEDULERS, ids=lambda each: each["type"])
def test_a_run_that_is_made_longer_follows_the_new_length(tmp_path, scheduler):
    warm_up = {"type": "LinearLR", "start_factor": 0.1, "by_epoch": False, "end": 2}
    momentum = {"type": "CosineAnnealingMomentum", "eta_min": 0.5, **BY_STEP}
    options = {"param_scheduler": [warm_up, scheduler, momentum], "train_cfg.max_epochs": 3}
    options |= {} if "monitor" in scheduler else NO_VALIDATION
    whole, whole_group = rates_of(tmp_path / "whole", options)

    rates_of(tmp_path, options | {"train_cfg.max_epochs": 2})
    resumed, group = rates_of(tmp_path, options | {"resume": True})

    assert resumed == pytest.approx(whole[6:])
    assert group["betas"] == pytest.approx(whole_group["betas"])


def test_a_run_that_counts_steps_follows_the_new_length(tmp_path):
    def options(steps):
        return NO_VALIDATION | {
            "train_cfg": {"_delete_": True, "by_epoch": False, "max_iters": steps},
            "train_dataloader.sampler.type": "InfiniteSampler",
            "param_scheduler": [{"type": "CosineAnnealingLR", "by_epoch": False}],
            "default_hooks.checkpoint.by_epoch": False,
        }

    def run(folder, steps, **more):
        base = {"train_dataloader.dataset.num_points": 24, "train_dataloader.batch_size": 2}
        runner = runner_for(folder, options(steps) | more, base=base)
        rates = Rates(runner)
        runner.train()
        return rates.values

    run(tmp_path, 2)
    assert run(tmp_path, 4, resume=True) == pytest.approx(run(tmp_path / "whole", 4)[2:])
