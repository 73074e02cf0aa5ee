import pytest
from mmengine.config import Config

from dsp_plugins.cli.config import load_config
from dsp_plugins.errors import InputError
from dsp_plugins.training.overrides import check_variables_are_applied, with_overrides
from tests.helpers import CONFIGS

DSPOINT = "dspoint_1xb32-250e_modelnet40"


def overridden(name, options):
    return with_overrides(load_config(str(name)), options)


def test_variables_give_the_config_that_editing_the_file_would(tmp_path):
    text = (CONFIGS / "templates/my-scans.py").read_text()
    edits = {"epochs = 20": "epochs = 4", "block_size = 1.0": "block_size = 5"}
    edits |= {'features = ["color"]': 'features = ["intensity"]', "=4096": "=99"}
    for old, new in edits.items():
        assert old in text
        text = text.replace(old, new)
    (tmp_path / "edited.py").write_text(text)
    options = {"epochs": 4, "block_size": 5, "features": "intensity", "scans.num_points": 99}
    expected = Config.fromfile(tmp_path / "edited.py").to_dict()
    assert overridden("my-scans", options).to_dict() == expected


def test_the_variables_of_a_base_reach_the_config_that_inherits_them():
    cfg = overridden("my-scans-mmdet3d", {"block_size": 5, "classes": ["a", "b"]})
    assert cfg.model.test_cfg.block_size == cfg.val_dataloader.dataset.dataset.block_size == 5
    assert cfg.model.decode_head.ignore_index == 2


def test_a_setting_wins_over_the_variable_that_it_comes_from():
    cfg = overridden("my-scans", {"train_cfg.max_epochs": 7, "epochs": 4})
    assert cfg.train_cfg.max_epochs == 7


@pytest.mark.parametrize(
    "key",
    [
        "model.backbone.local_op",
        "model.backbone.local_options.radius",
        "model.neck.type",
        "train_dataloader.num_workers",
        "train_dataloader.dataset.normals",
        "train_cfg.val_begin",
        "default_hooks.checkpoint.save_best",
        "optim_wrapper.clip_grad.max_norm",
        "load_from",
        "minutes",
    ],
)
def test_new_keys_are_accepted(key):
    value = overridden(DSPOINT, {key: "new"})
    for name in key.split("."):
        value = value[name]
    assert value == "new"


@pytest.mark.parametrize(
    ("key", "real"),
    [
        ("epoch", "epochs"),
        ("lr", "optim_wrapper.optimizer.lr"),
        ("batch_size", "train_dataloader.batch_size"),
        ("load_form", "load_from"),
        ("train_cfg.max_epoch", "train_cfg.max_epochs"),
        ("train_dataloder.batch_size", "train_dataloader.batch_size"),
        ("model.backbon.k", "model.backbone"),
        ("model.backbone.local_opp", "model.backbone.local_op"),
        ("default_hooks.checkpoint.save_bets", "default_hooks.checkpoint.save_best"),
        ("test_dataloader.dataset.blocksize", "test_dataloader.dataset.block_size"),
        ("scans.numpoints", "scans.num_points"),
    ],
)
def test_a_mistyped_key_is_refused_with_the_real_one(key, real):
    with pytest.raises(InputError, match=f"Did you mean {real}[? ]"):
        overridden("my-scans", {key: 1})


def test_a_variable_of_a_flattened_config_is_refused_with_the_real_key(tmp_path):
    load_config("my-scans").dump(str(tmp_path / "flat.py"))
    with pytest.raises(InputError, match=r"Set train_cfg.max_epochs instead"):
        overridden(tmp_path / "flat.py", {"epochs": 4})


def test_a_variable_that_mmengine_changed_too_late_is_refused():
    check_variables_are_applied(overridden("my-scans", {"epochs": 4}))
    cfg = load_config("my-scans")
    cfg.merge_from_dict({"epochs": 4})
    with pytest.raises(InputError, match=r"set train_cfg.max_epochs instead"):
        check_variables_are_applied(cfg)
