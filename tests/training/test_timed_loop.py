"""Runs with a time limit, on a simulated clock."""

import math
from types import SimpleNamespace

import pytest
from mmengine.hooks import Hook

from dsp_plugins.errors import InputError
from tests.training.runs import AtEpoch, Killed, Rates, kill, load, runner_for

pytestmark = pytest.mark.usefixtures("_quick_runner")

PEAK = 2e-3
RECIPE = {
    "minutes": 1,
    "train_cfg.max_epochs": 5,
    "train_dataloader.dataset.size": 400,  # The config's own schedule has 500 steps.
    "param_scheduler": [
        {"type": "LinearLR", "start_factor": 0.1, "by_epoch": False, "end": 10},
        {"type": "CosineAnnealingLR", "convert_to_iter_based": True},
    ],
    "custom_hooks": [
        {"type": "AverageWeightsHook", "share": 0.25},
        {"type": "CoarseToFineHook", "num_points": (12,), "until": (0.5,)},
    ],
}


class Machine(Hook):
    """A clock that advances by a given time in each step, validation batch and save."""

    def __init__(self, step=lambda now: 1.0, val_batch=1.0, save=0.2, start_up=5.0):
        self.now, self.step, self.val_batch, self.save = start_up, step, val_batch, save
        self.steps = []

    def after_train_iter(self, runner, batch_idx, data_batch, outputs):
        self.steps.append((self.now, len(data_batch[0].pos)))
        self.now += self.step(self.now)

    def before_save_checkpoint(self, runner, checkpoint):
        self.now += self.save

    def score(self, module, inputs):
        if not module.training:
            self.now += self.val_batch * self.step(self.now) / self.step(0)


@pytest.fixture
def timed(tmp_path, monkeypatch):
    def build(machine, options=None):
        clock = SimpleNamespace(monotonic=lambda: machine.now)
        monkeypatch.setattr("dsp_plugins.training.timed_loop.time", clock)
        runner = runner_for(tmp_path, RECIPE | (options or {}))
        runner.started_at = 0
        runner.register_hook(machine)
        runner.model.decode_head.register_forward_pre_hook(machine.score)
        return runner, Rates(runner).values

    return build


@pytest.mark.parametrize(
    "step",
    [lambda now: 1.0, lambda now: 0.6 if now < 30 else 1.8, lambda now: 2.0 if now < 30 else 0.7],
    ids=["steady", "slowing", "quickening"],
)
def test_the_whole_schedule_fits_the_time(timed, tmp_path, step):
    runner, rates = timed(machine := Machine(step))
    runner.train()

    assert 54 < machine.now <= 60
    assert rates[0] == pytest.approx(0.1 * PEAK)
    assert max(rates) > 0.9 * PEAK
    assert rates[-1] < 1e-4 * PEAK
    assert 25 < min(now for now, points in machine.steps if points == 24) < 35
    checkpoint = load(tmp_path / "epoch_5.pth")
    late_steps = sum(now > 43 for now, _ in machine.steps)
    assert abs(int(checkpoint["ema_state_dict"]["steps"]) - late_steps) <= 4
    assert runner.message_hub.get_scalar("val/accuracy").current() >= 0
    assert (tmp_path / "weights.safetensors").is_file()


def test_a_schedule_of_many_short_epochs_spends_its_time_on_training(timed):
    options = {"train_cfg.max_epochs": 300, "train_dataloader.dataset.size": 9}
    options["param_scheduler"] = [{"type": "MultiStepLR", "milestones": [150, 290]}]
    runner, rates = timed(machine := Machine(save=1.0), options)
    runner.train()
    assert machine.now <= 60
    assert len(rates) > 36
    assert sorted(set(rates)) == pytest.approx([PEAK / 100, PEAK / 10, PEAK])


@pytest.mark.parametrize("size", [8, 4000], ids=["shorter schedule", "longer schedule"])
def test_a_warm_up_keeps_its_steps(timed, size):
    options = {"train_dataloader.dataset.size": size, "train_cfg.max_epochs": 2}
    warm_up = {"type": "LinearLR", "start_factor": 0.2, "by_epoch": False, "end": 5}
    runner, rates = timed(Machine(lambda now: 0.6), options | {"param_scheduler": [warm_up]})
    runner.train()
    assert rates[:6] == pytest.approx([PEAK * share for share in (0.2, 0.4, 0.6, 0.8, 1, 1)])


def test_a_validation_that_cannot_fit_is_left_out(timed):
    runner, _ = timed(machine := Machine(val_batch=22))
    runner.train()
    assert machine.now <= 60
    assert "val/accuracy" not in runner.message_hub.log_scalars


def test_a_resumed_run_takes_the_time_that_is_left_and_can_be_made_longer(timed):
    runner, before = timed(Machine())
    runner.register_hook(AtEpoch(3, kill))
    with pytest.raises(Killed):
        runner.train()
    with pytest.raises(InputError, match="counts the whole run"):
        timed(Machine(), {"resume": True, "minutes": 0.3})[0].train()

    runner, after = timed(machine := Machine(), {"resume": True})
    runner.train()
    assert 30 < machine.now <= 36
    assert 0.85 * before[-1] < after[0] < before[-1]
    assert after[-1] < 1e-4 * PEAK

    runner, longer = timed(machine := Machine(), {"resume": True, "minutes": 1.5})
    runner.train()
    assert 24 < machine.now <= 30
    assert longer[0] == pytest.approx(PEAK * (1 + math.cos(math.pi * 2 / 3)) / 2, rel=0.02)
    assert longer[-1] < 1e-4 * PEAK


def test_a_config_that_counts_steps_is_timed_too(timed, tmp_path):
    runner, rates = timed(
        machine := Machine(),
        {
            "train_cfg.by_epoch": False,
            "param_scheduler": [{"type": "PolyLR", "by_epoch": False}],
            "default_hooks.checkpoint": {"by_epoch": False, "interval": 10_000},
        },
    )
    runner._train_loop = {"by_epoch": False, "max_iters": 1000, "val_interval": 500}
    runner.train()
    assert 54 < machine.now <= 60
    assert rates[-1] < 1e-4 * PEAK
    assert load(tmp_path / f"iter_{len(rates)}.pth")["meta"]["iter"] == len(rates)
