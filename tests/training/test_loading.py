"""Which checkpoint a run starts from, and which ones a config may score."""

import shutil

import pytest
import torch
from mmengine.registry import MODELS

from dsp_plugins.cli import main
from dsp_plugins.data import GeneratedShapes
from dsp_plugins.errors import InputError
from dsp_plugins.mmdet3d.backbones import DSPointBackbone
from tests.data.layouts import write_scans
from tests.training.runs import SHAPES_CONFIG, TINY, as_flags, load, runner_for

pytestmark = pytest.mark.usefixtures("_quick_runner")


@pytest.fixture(scope="module")
def finished_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    runner_for(folder).train()
    return folder


@pytest.fixture
def run(finished_run, tmp_path):
    shutil.copytree(finished_run, tmp_path / "run")
    return tmp_path / "run"


def dsp_train(folder, *flags, **options):
    main(["train", str(SHAPES_CONFIG), f"--work-dir={folder}", *flags, *as_flags(TINY | options)])


def cut_off(path):
    path.write_bytes(path.read_bytes()[:1000])


def test_the_newest_whole_checkpoint_is_resumed(run, capsys):
    whole = load(run / "epoch_2.pth")
    cut_off(run / "epoch_2.pth")
    dsp_train(run, "--resume")
    printed = capsys.readouterr().out
    assert f"Skipped a checkpoint. {run / 'epoch_2.pth'}" in printed
    torch.testing.assert_close(load(run / "epoch_2.pth")["state_dict"], whole["state_dict"])


def test_a_folder_of_damaged_checkpoints_is_not_taken_for_an_empty_one(run):
    for path in run.glob("*.pth"):
        cut_off(path)
    with pytest.raises(SystemExit, match=r"No checkpoint in .* can be read"):
        dsp_train(run, "--resume")


def test_resuming_in_an_empty_folder_says_so(tmp_path, capsys):
    dsp_train(tmp_path, "--resume")
    assert "so this run starts from the beginning" in capsys.readouterr().out


def test_a_job_script_starts_from_load_from_and_then_from_its_own_checkpoints(run, tmp_path):
    options = {"load_from": str(run / "epoch_2.pth"), "optim_wrapper.optimizer.lr": 0}
    dsp_train(tmp_path, "--resume", **options, **{"train_cfg.max_epochs": 1})
    key, tuned = "backbone.lins.0.weight", load(tmp_path / "epoch_1.pth")
    assert torch.equal(tuned["state_dict"][key], load(run / "epoch_2.pth")["state_dict"][key])

    shutil.rmtree(run)
    dsp_train(tmp_path, "--resume", **options)
    assert load(tmp_path / "epoch_2.pth")["meta"]["iter"] == 6
    assert not list(tmp_path.glob("before_*"))


def test_load_from_survives_the_resume_flag_of_mmdet3ds_script(run, tmp_path):
    config = tmp_path / "config.py"
    config.write_text(f"_base_ = {str(SHAPES_CONFIG)!r}\nload_from = {str(run / 'epoch_2.pth')!r}")
    options = {"resume": True, "load_from": None, "optim_wrapper.optimizer.lr": 0}
    weight = runner_for(tmp_path, options, config).train().backbone.lins[0].weight
    assert torch.equal(weight, load(run / "epoch_2.pth")["state_dict"]["backbone.lins.0.weight"])


def test_a_wrappers_prefix_is_removed(run, tmp_path):
    weights = load(run / "epoch_2.pth")["state_dict"]
    torch.save({f"module.{key}": value for key, value in weights.items()}, tmp_path / "ddp.pth")
    prefixed, plain = (
        runner_for(tmp_path, {"load_from": str(path)}).test()
        for path in (tmp_path / "ddp.pth", run / "epoch_2.pth")
    )
    assert prefixed == plain


@pytest.mark.parametrize(("name", "value"), [("resolutions", (3,)), ("heads", (2,)), ("k", 5)])
@pytest.mark.parametrize("resume", [False, True])
def test_other_arguments_than_in_training_are_refused(run, name, value, resume):
    options = {f"model.backbone.{name}": value, "load_from": str(run / "epoch_2.pth")}
    runner = runner_for(run, options | {"resume": resume})
    with pytest.raises(InputError, match=f"model.backbone.{name} is .* but was .* in training"):
        (runner.train if resume else runner.test)()


def test_equal_arguments_may_be_written_differently(run):
    options = {"model.backbone.heads": [1], "model.decode_head.dropout": [0.2]}
    assert runner_for(run, options | {"load_from": str(run / "weights.safetensors")}).test()


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("block_size=2", "block_size is 2 but was 1"),
        ("features=room_xyz", "features is .*room"),
        ("features=[]", "had features=.*color"),
    ],
)
def test_other_preprocessing_than_in_training_is_refused(tmp_path, option, message):
    write_scans(tmp_path / "scans")
    flags = [f"--data-root={tmp_path / 'scans'}", f"--work-dir={tmp_path}", "--cfg-options"]
    flags += ["epochs=1", "scans.num_points=64", "scans.blocks_per_epoch=2"]
    main(["train", "my-scans", *flags])
    with pytest.raises(SystemExit, match=message):
        main(["test", "my-scans", str(tmp_path / "weights.safetensors"), *flags, option])


def test_scored_data_is_prepared_as_the_training_data_was(run, monkeypatch):
    calls = []
    monkeypatch.setattr(GeneratedShapes, "prepare_as", lambda *both: calls.append(both))
    options = {"val_dataloader.dataset.num_points": 30, "test_dataloader.dataset.num_points": 31}
    runner_for(run, options | {"load_from": str(run / "epoch_2.pth")}).test()
    runner_for(run, options).train()
    seen = [(data.preprocessing.num_points, trained.num_points) for data, trained in calls]
    assert seen == [(31, 24), (30, 24)]


def test_a_users_subclass_trains_and_is_scored(tmp_path):
    class Doubled(DSPointBackbone):
        def encode(self, points):
            return [level.with_features(2 * level.x) for level in super().encode(points)]

    MODELS.register_module(module=Doubled, force=True)
    options = {"model.backbone.type": "Doubled", "train_cfg.max_epochs": 1}
    trained = runner_for(tmp_path, options)
    trained.train()
    weights = {"load_from": str(tmp_path / "weights.safetensors")}
    assert runner_for(tmp_path, options | weights).test() == trained.val()
    with pytest.raises(InputError, match=r"model.backbone.k is 5"):
        runner_for(tmp_path, options | weights | {"model.backbone.k": 5}).test()
