import pytest
import torch
from mmengine.hooks import Hook
from torch.testing import assert_close

from dsp_plugins.checkpoint import Checkpoint
from dsp_plugins.training.muon import MuonAdamW
from tests.training.runs import load, runner_for

pytestmark = pytest.mark.usefixtures("_quick_runner")

RECIPE = {
    "train_cfg.max_epochs": 4,  # Of 3 steps.
    "default_hooks.checkpoint.max_keep_ckpts": 4,
    "optim_wrapper.optimizer": {"type": "MuonAdamW"},
    "custom_hooks": [
        {"type": "AverageWeightsHook", "share": 0.5},
        {"type": "CoarseToFineHook", "num_points": (6, 12), "until": (0.25, 0.5)},
    ],
}


class Recorder(Hook):
    def __init__(self):
        self.states, self.sizes = [], []

    def after_train_iter(self, runner, batch_idx, data_batch, outputs):
        self.states.append({key: value.clone() for key, value in runner.model.state_dict().items()})
        self.sizes.append(len(data_batch[0].pos))


def recorded_run(folder, options):
    runner, recorder = runner_for(folder, options), Recorder()
    runner.register_hook(recorder)
    runner.train()
    return runner, recorder


def assert_saved_the_mean(folder, states):
    for key, saved in Checkpoint.load(folder / "weights.safetensors").state_dict.items():
        if saved.is_floating_point():
            assert_close(saved, torch.stack([state[key] for state in states]).mean(0))


def test_clouds_grow_and_the_last_weights_are_averaged(tmp_path):
    runner, recorder = recorded_run(tmp_path, RECIPE)
    assert recorder.sizes == [6] * 3 + [12] * 3 + [24] * 6
    assert_saved_the_mean(tmp_path, recorder.states[6:])
    weights = {"load_from": str(tmp_path / "weights.safetensors")}
    assert runner.val() == runner_for(tmp_path, weights).test()
    assert runner_for(tmp_path, RECIPE | weights).test() == runner_for(tmp_path, weights).test()


@pytest.mark.parametrize("epoch", [1, 3])
def test_the_recipe_resumes_as_if_unbroken(tmp_path, epoch):
    runner_for(tmp_path / "whole", RECIPE).train()
    resume = {"resume": True, "load_from": str(tmp_path / f"whole/epoch_{epoch}.pth")}
    runner_for(tmp_path / "resumed", RECIPE | resume).train()
    whole, resumed = (load(tmp_path / run / "epoch_4.pth") for run in ("whole", "resumed"))
    assert_close(resumed["state_dict"], whole["state_dict"])


@pytest.mark.parametrize("epochs", [8, 10])
def test_a_run_that_is_made_longer_forgets_its_earlier_mean(tmp_path, epochs):
    runner_for(tmp_path, RECIPE).train()
    _, recorder = recorded_run(tmp_path, RECIPE | {"resume": True, "train_cfg.max_epochs": epochs})
    assert_saved_the_mean(tmp_path, recorder.states[-3 * epochs // 2 :])


@pytest.mark.current_torch
@pytest.mark.parametrize("shape", [(8, 20), (20, 8), (3, 8, 6)])
def test_muon_and_adamw_step_as_torchs_do(shape):
    matrix, vector, spared = (torch.randn(size) for size in (shape, 5, (6, 6)))
    theirs = [matrix.flatten(0, -2).clone(), vector.clone(), spared.clone()]
    settings = {"lr": 0.1, "weight_decay": 0.1}
    groups = [{"params": [matrix, vector]}, {"params": [spared], "muon": False}]
    optimisers = [
        MuonAdamW(groups, **settings),
        torch.optim.Muon(theirs[:1], adjust_lr_fn="match_rms_adamw", **settings),
        torch.optim.AdamW(theirs[1:], **settings),
    ]
    for _ in range(3):
        for ours, other in zip((matrix, vector, spared), theirs, strict=True):
            ours.grad = torch.randn_like(ours)
            other.grad = ours.grad.view_as(other).clone()
        for optimiser in optimisers:
            optimiser.step()
    assert_close(matrix.flatten(0, -2), theirs[0], atol=5e-3, rtol=0)  # bfloat16's rounding.
    assert_close([vector, spared], theirs[1:])


@pytest.mark.parametrize(
    ("hook", "message"),
    [
        ({"type": "AverageWeightsHook", "share": 0}, "share must be above 0"),
        ({"type": "CoarseToFineHook", "num_points": (8, 16), "until": (0.5, 0.2)}, "must rise"),
    ],
)
def test_bad_settings_are_named(tmp_path, hook, message):
    with pytest.raises(ValueError, match=message):
        runner_for(tmp_path, {"custom_hooks": [hook]})
