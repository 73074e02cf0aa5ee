import math

import pytest
import torch
from torch.testing import assert_close

from dsp_plugins import load_network
from dsp_plugins.checkpoint import Checkpoint
from dsp_plugins.data import GeneratedShapes, Preprocessing
from dsp_plugins.errors import InputError
from tests.training.runs import SHAPES_CONFIG, AtEpoch, Killed, load, runner_for

pytestmark = pytest.mark.usefixtures("_quick_runner")

SCHEDULES = {
    "plateau": {"type": "ReduceOnTrainLossLR", "factor": 0.5, "patience": 0, "threshold": 0.9},
    "steps": {"type": "MultiStepLR", "milestones": [1, 2], "gamma": 0.5},
}


def names(folder, pattern="*.pth"):
    return sorted(path.name for path in folder.glob(pattern))


def test_a_run_leaves_checkpoints_that_stand_alone(tmp_path):
    runner = runner_for(tmp_path)
    model = runner.train().eval()
    sample = GeneratedShapes(num_points=24)[0]
    expected = model.val_step([sample])[0]

    assert load(tmp_path / "epoch_2.pth")["meta"]["epoch"] == 2
    assert (tmp_path / "last_checkpoint").read_text() == str(tmp_path / "epoch_2.pth")
    for name in ("epoch_2.pth", "weights.safetensors"):
        checkpoint = Checkpoint.load(tmp_path / name)
        assert checkpoint.class_names[:2] == ("bookcase", "chair")
        assert checkpoint.preprocessing == Preprocessing(24)
        assert_close(load_network(tmp_path / name)(None, sample.pos).softmax(1)[0], expected)
        assert runner_for(tmp_path, {"load_from": str(tmp_path / name)}).test() == runner.val()


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_a_run_killed_while_saving_resumes_as_if_unbroken(tmp_path, monkeypatch, schedule):
    options = {
        "train_cfg.max_epochs": 4,
        "default_hooks.checkpoint.max_keep_ckpts": 1,
        "param_scheduler": [SCHEDULES[schedule]],
    }
    runner_for(tmp_path / "whole", options).train()

    def die(contents, file, **options):
        file.write(b"half a checkpoint")
        raise Killed

    broken = runner_for(tmp_path / "broken", options)
    with monkeypatch.context() as patch:
        broken.register_hook(AtEpoch(3, lambda _: patch.setattr(torch, "save", die)))
        with pytest.raises(Killed):
            broken.train()
    assert names(tmp_path / "broken") == ["epoch_2.pth"]

    (tmp_path / "broken").rename(tmp_path / "moved")
    runner_for(tmp_path / "moved", {**options, "resume": True, "randomness.seed": None}).train()
    whole, resumed = (load(tmp_path / run / "epoch_4.pth") for run in ("whole", "moved"))
    assert names(tmp_path / "moved") == ["epoch_4.pth"]
    assert_close(resumed["state_dict"], whole["state_dict"])
    assert resumed["param_schedulers"] == whole["param_schedulers"]
    rate = resumed["optimizer"]["param_groups"][0]["lr"]
    assert rate == pytest.approx(2e-3 / {"plateau": 8, "steps": 4}[schedule])


def test_resuming_survives_a_half_written_pointer(tmp_path):
    runner_for(tmp_path).train()
    (tmp_path / "last_checkpoint").write_text("")
    runner_for(tmp_path, {"resume": True, "train_cfg.max_epochs": 3}).train()
    assert names(tmp_path, "**/*.pth") == ["epoch_1.pth", "epoch_2.pth", "epoch_3.pth"]


def test_a_run_killed_at_its_very_end_still_gets_its_weights(tmp_path):
    runner_for(tmp_path).train()
    (tmp_path / "weights.safetensors").unlink()
    runner_for(tmp_path, {"resume": True}).train()
    assert (tmp_path / "weights.safetensors").is_file()


def test_a_second_run_keeps_the_first_runs_checkpoints(tmp_path):
    runner_for(tmp_path, {"default_hooks.checkpoint.save_best": "accuracy"}).train()
    first = (tmp_path / "epoch_1.pth").read_bytes()
    runner_for(tmp_path, {"train_cfg.max_epochs": 1}).train()
    (aside,) = tmp_path.glob("before_*")
    assert (aside / "epoch_1.pth").read_bytes() == first
    assert len(names(aside, "*")) == 4
    assert names(tmp_path) == ["epoch_1.pth"]


def test_a_nan_loss_stops_the_run_and_spares_the_checkpoints(tmp_path):
    runner = runner_for(tmp_path)
    runner.register_hook(AtEpoch(2, lambda r: r.model.backbone.lins[0].bias.data.fill_(math.nan)))
    with pytest.raises(ValueError, match="loss turned nan in epoch 2"):
        runner.train()
    assert names(tmp_path) == ["epoch_1.pth"]
    assert load_network(tmp_path / "epoch_1.pth")(None, torch.rand(9, 3)).isfinite().all()


def test_amp_uses_bfloat16_on_a_cpu(tmp_path):
    runner = runner_for(tmp_path, {"optim_wrapper.type": "AmpOptimWrapper"})
    seen = set()
    runner.model.decode_head.register_forward_hook(
        lambda m, _, out: seen.add((m.training, out.dtype))
    )
    runner.train()
    assert seen == {(True, torch.bfloat16), (False, torch.float32)}


def test_less_than_one_batch_still_trains(tmp_path):
    options = {"train_dataloader.batch_size": 32, "train_dataloader.drop_last": True}
    runner_for(tmp_path, options).train()
    assert load(tmp_path / "epoch_2.pth")["meta"]["iter"] == 2


def test_mismatches_are_refused_but_fine_tuning_is_not(tmp_path):
    runner_for(tmp_path).train()
    weights = {"load_from": str(tmp_path / "weights.safetensors")}
    wider = {**weights, "model.decode_head.channels": (9,)}
    with pytest.raises(ValueError, match="of another network"):
        runner_for(tmp_path, wider).test()
    with pytest.raises(ValueError, match="no optimiser"):
        runner_for(tmp_path, {**weights, "resume": True}).train()
    with pytest.raises(ValueError, match="num_classes=6"):
        runner_for(tmp_path, {"model.decode_head.num_classes": 40}).train()

    tuned = runner_for(tmp_path / "tuned", {**wider, "optim_wrapper.optimizer.lr": 0}).train()
    before = load_network(weights["load_from"])
    assert torch.equal(tuned.backbone.lins[0].weight, before.backbone.lins[0].weight)


def test_a_config_inside_the_work_folder_is_not_overwritten(tmp_path):
    text = f"# Mine.\n_base_ = {str(SHAPES_CONFIG)!r}\n"
    (tmp_path / "mine.py").write_text(text)
    runner_for(tmp_path, {"train_cfg.max_epochs": 1}, config=tmp_path / "mine.py").train()
    assert (tmp_path / "mine.py").read_text() == text


def test_a_second_run_in_a_busy_folder_is_refused_and_changes_nothing(tmp_path):
    def start_another(_):
        config = (tmp_path / SHAPES_CONFIG.name).read_text()
        with pytest.raises(InputError, match="another run"):
            runner_for(tmp_path, {"train_cfg.max_epochs": 1}).train()
        assert (tmp_path / SHAPES_CONFIG.name).read_text() == config

    runner = runner_for(tmp_path)
    runner.register_hook(AtEpoch(2, start_another))
    runner.train()
    assert names(tmp_path, "**/*.pth") == ["epoch_1.pth", "epoch_2.pth"]


def test_the_partial_files_of_a_killed_run_are_removed(tmp_path):
    for name in ("epoch_7.pth", "weights.safetensors"):
        (tmp_path / f".partial-12345-{name}").write_text("half")
    runner_for(tmp_path, {"train_cfg.max_epochs": 1}).train()
    assert names(tmp_path, ".*") == []


def test_validation_alone_ignores_save_best(tmp_path):
    metrics = runner_for(tmp_path, {"default_hooks.checkpoint.save_best": "accuracy"}).val()
    assert 0 <= metrics["accuracy"] <= 100
    assert names(tmp_path) == []


@pytest.mark.parametrize("stage", ["val", "test"])
def test_nan_scores_are_an_error(tmp_path, stage):
    runner = runner_for(tmp_path)
    runner.model.decode_head.classify.bias.data[2] = math.nan
    with pytest.raises(InputError, match="NaN"):
        getattr(runner, stage)()


def test_a_mac_trains_on_its_cpu(tmp_path, monkeypatch):
    monkeypatch.setattr("mmengine.device.utils.DEVICE", "mps")
    monkeypatch.setattr("dsp_plugins.training.launch._DETECTED_DEVICE", "mps")
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    assert next(runner_for(tmp_path).model.parameters()).device.type == "cpu"
