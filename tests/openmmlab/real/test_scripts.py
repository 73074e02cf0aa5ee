"""mmdet3d's own ``tools/train.py`` and ``tools/test.py``, on its own data set class."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import mmdet3d
import numpy as np
import pytest
from mmdet3d.apis import inference_segmentor, init_model

from dsp_plugins import load_predictor
from dsp_plugins.cli import main
from dsp_plugins.cli.config import load_config
from dsp_plugins.data import Preprocessing
from dsp_plugins.mmdet3d import DSPRunner
from tests.data.layouts import room, write_rooms, write_scan, write_scans
from tests.helpers import CONFIGS
from tests.manual import snippets
from tests.training.runs import as_flags, runner_for

OURS = CONFIGS / "dspoint/dspoint-mmdet3d_1xb16-100e_s3dis-seg.py"
TOOLS = Path(mmdet3d.__file__).parent / ".mim/tools"
QUICK = {"train_dataloader.batch_size": 3, "train_cfg.max_epochs": 1, "train_cfg.val_interval": 1}
STOCK_DGCNN_WITH_OUR_BACKBONE = """
_base_ = "mmdet3d::dgcnn/dgcnn_4xb32-cosine-100e_s3dis-seg_test-area5.py"
custom_imports = dict(imports=["dsp_plugins.mmdet3d"])
model = dict(
    backbone=dict(_delete_=True, type="DualScaleDGCNN", in_channels=9),
    decode_head=dict(fp_channels=(1344, 512)),
)
"""


def script(name, folder, *arguments):
    command = [sys.executable, TOOLS / f"{name}.py", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def miou(log):
    return float(re.findall(r" miou: (\S+)", log)[-1])


def test_our_config_trains_resumes_and_tests(project):
    flags = ["--work-dir", "run", *as_flags(QUICK)]
    assert "loss_regularize" in script("train", project, OURS, "--amp", *flags)
    resumed = script("train", project, OURS, "--resume", *flags, "train_cfg.max_epochs=2")
    tested = script("test", project, OURS, "run/weights.safetensors", *flags)
    assert "resumed epoch: 1" in resumed
    assert 0 <= miou(tested) <= 1
    assert 0 <= miou(resumed) <= 1
    predict, table = load_predictor(project / "run/epoch_2.pth"), room()
    assert predict.preprocessing == Preprocessing(4096, ("color", "room_xyz"), 1.0)
    assert predict(table[:, :3], table[:, 3:6]).class_names[0] == "ceiling"


def test_a_folder_of_scans_under_encoder_decoder(project):
    write_scans(project / "data/my_scans")
    config = CONFIGS / "templates/my-scans-mmdet3d.py"
    assert 0 <= miou(script("train", project, config, "--work-dir", "run", *as_flags(QUICK))) <= 1
    assert load_predictor(project / "run/weights.safetensors").preprocessing.features == ("color",)
    assert 0 <= miou(script("test", project, config, "run/weights.safetensors", "--tta")) <= 1

    # The scans are not where the config says, as this is not the project's folder.
    model = init_model(config, str(project / "run/weights.safetensors"), device="cpu")
    for size in [(1.6, 1.4, 2.5), (0.3, 2.2, 2.5), (0.0, 0.1, 2.5)]:
        write_scan(project / "scan.ply", room(0, 500, size))
        result, _ = inference_segmentor(model, str(project / "scan.ply"))
        assert result.pts_seg_logits.pts_seg_logits.shape == (3, 500)
        assert result.pts_seg_logits.pts_seg_logits.isfinite().all()


def test_weights_pass_both_ways_between_mmdet3d_and_mmengine_alone(project):
    write_rooms(project)
    options = QUICK | {"train_dataloader.dataset.num_points": 64}
    for stage in ("train", "val", "test"):
        options[f"{stage}_dataloader.dataset.data_root"] = str(project)
    alone = CONFIGS / "dspoint/dspoint_1xb16-100e_s3dis.py"
    runner_for(project / "alone", options, alone, base={}).train()

    start = {**QUICK, "load_from": "alone/epoch_1.pth"}
    log = script("train", project, OURS, "--work-dir", "inside", *as_flags(start))
    assert "in source state_dict" not in log

    options["load_from"] = str(project / "inside/epoch_1.pth")
    assert np.isfinite(runner_for(project / "alone", options, alone, base={}).test()["mIoU"])


def test_the_stock_dgcnn_config_runs_with_our_backbone(project):
    (project / "config.py").write_text(STOCK_DGCNN_WITH_OUR_BACKBONE)
    assert 0 <= miou(script("train", project, "config.py", *as_flags(QUICK))) <= 1


def test_the_doctor_finds_nothing_wrong(capsys):
    main(["doctor"])
    assert "ok    mmdet3d 1.4.0" in capsys.readouterr().out


def test_the_manual_adds_a_neck_to_the_stock_pointnet2(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data/s3dis").mkdir(parents=True)
    write_rooms(tmp_path / "data/s3dis")
    brief = {"train_cfg.max_epochs": 1, "train_dataloader.dataset.dataset.blocks_per_epoch": 2}
    brief |= {"model.test_cfg.num_points": 1024, "model.test_cfg.block_size": 3.0}
    (commands,) = (text for _, text in snippets("mmdet3d.md") if "$TOOLS" in text)
    logs = []
    for program, *words in map(str.split, commands.splitlines()):
        if program == "dsp":
            main(words)
        elif program == "python":  # In this process, as importing mmdet3d takes most of the time.
            options = as_flags(brief | {"experiment_name": f"step_{len(logs)}"})
            monkeypatch.setattr(sys, "argv", words + options["--cfg-options" in words :])
            runpy.run_path(words[0].replace("$TOOLS", str(TOOLS)), run_name="__main__")
            logs.append(capsys.readouterr().out)

    _, before, at_step_0, tuning, after = logs
    assert miou(at_step_0) == miou(before) > 0
    missing = re.search("missing keys in source state_dict: (.*)", tuning)[1]
    assert {key.partition(".")[0] for key in missing.split(", ")} == {"neck"}
    assert "in source state_dict" not in after


def test_a_stock_network_on_a_cpu_is_told_of_the_operators(tmp_path, monkeypatch):
    cfg = load_config("pointnet2-mmdet3d_1xb4-5e_s3dis")
    cfg.work_dir = str(tmp_path)
    monkeypatch.setattr("dsp_plugins.training.launch._CPU_OPERATORS", "not_imported")
    with pytest.raises(ValueError, match=r"add .* to the config's custom_imports"):
        DSPRunner.from_cfg(cfg)
