"""mmdet3d's own ``tools/train.py`` and ``tools/test.py``, on its own data set class."""

import re
import subprocess
import sys
from pathlib import Path

import mmdet3d
import numpy as np

from dsp_plugins import load_predictor
from dsp_plugins.cli import main
from dsp_plugins.data import Preprocessing
from tests.data.layouts import room, write_rooms, write_scans
from tests.helpers import CONFIGS
from tests.training.runs import as_flags, runner_for

OURS = CONFIGS / "dspoint/dspoint-mmdet3d_1xb16-100e_s3dis-seg.py"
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
    path = Path(mmdet3d.__file__).parent / f".mim/tools/{name}.py"
    command = [sys.executable, path, *arguments]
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


def test_weights_pass_both_ways_between_mmdet3d_and_mmengine_alone(project):
    write_rooms(project)
    options = QUICK | {"train_dataloader.dataset.num_points": 64}
    for stage in ("train", "val", "test"):
        options[f"{stage}_dataloader.dataset.data_root"] = str(project)
    alone = CONFIGS / "dspoint/dspoint_1xb16-100e_s3dis.py"
    runner_for(project / "alone", options, alone, base={}).train()

    start = {**QUICK, "load_from": "alone/epoch_1.pth"}
    log = script("train", project, OURS, "--work-dir", "inside", *as_flags(start))
    assert "do not match" not in log

    options["load_from"] = str(project / "inside/epoch_1.pth")
    assert np.isfinite(runner_for(project / "alone", options, alone, base={}).test()["mIoU"])


def test_the_stock_dgcnn_config_runs_with_our_backbone(project):
    (project / "config.py").write_text(STOCK_DGCNN_WITH_OUR_BACKBONE)
    assert 0 <= miou(script("train", project, "config.py", *as_flags(QUICK))) <= 1


def test_the_doctor_finds_nothing_wrong(capsys):
    main(["doctor"])
    assert "ok    mmdet3d 1.4.0" in capsys.readouterr().out
