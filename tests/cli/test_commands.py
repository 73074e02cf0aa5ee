import re
import subprocess
import sys

import pytest
from matplotlib.image import imread
from mmengine.config import Config

from dsp_plugins.cli import doctor, main
from tests.helpers import CONFIGS, ROOT
from tests.training.runs import SHAPES_CONFIG, TINY, as_flags

DSPOINT = "dspoint_1xb32-250e_modelnet40"


def tool(name, *arguments):
    command = [sys.executable, ROOT / f"tools/{name}.py", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_train_resume_and_test(tmp_path):
    flags = ["--work-dir", tmp_path, *as_flags(TINY)]
    assert "eta:" in tool("train", SHAPES_CONFIG, "--amp", "--verbose", *flags)
    resumed = tool("train", SHAPES_CONFIG, "--resume", *flags, "train_cfg.max_epochs=3")
    tested = tool("test", SHAPES_CONFIG, tmp_path / "epoch_3.pth", *flags)
    assert f"Resuming from {tmp_path / 'epoch_2.pth'}" in resumed
    assert len(resumed.splitlines()) == 10
    assert re.search(r"^Epoch 3/3 +loss .* left +accuracy", resumed, re.MULTILINE)
    assert f"dsp predict {tmp_path / 'weights.safetensors'}" in resumed
    assert any("Hooks will be executed" in log.read_text() for log in tmp_path.glob("*/*.log"))
    assert len(tested.splitlines()) == 12  # The table of six classes takes nine.
    assert "| bookcase |" in tested
    assert f"Score:   {tested.splitlines()[-1]}" in resumed


@pytest.mark.current_torch  # Only that environment has TensorBoard.
def test_curves_of_held_out_data_go_to_tensorboard(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    log = tool(
        "train",
        SHAPES_CONFIG,
        "--hold-out",
        "--tensorboard",
        "--verbose",
        "--work-dir",
        tmp_path,
        *as_flags(TINY),
    )
    (events,) = tmp_path.glob("*/vis_data/events.out.tfevents.*")
    curves = EventAccumulator(str(events)).Reload()
    logged = [float(score) for score in re.findall(r" accuracy: (\S+)", log)]
    assert [point.value for point in curves.Scalars("accuracy")] == pytest.approx(logged)
    assert [point.step for point in curves.Scalars("loss")] == [2, 4]  # 7 of the 9 shapes.


def test_a_written_config_equals_the_packaged_one(tmp_path):
    main(["config", DSPOINT, "-o", str(tmp_path / "mine.py")])
    packaged = Config.fromfile(CONFIGS / f"dspoint/{DSPOINT}.py")
    assert Config.fromfile(tmp_path / "mine.py").to_dict() == packaged.to_dict()
    with pytest.raises(SystemExit, match="already exists"):
        main(["config", DSPOINT, "-o", str(tmp_path / "mine.py")])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "nothing.py"], "nothing.py: there is no such config"),
        (["train", DSPOINT, "--data-root", "elsewhere"], "elsewhere does not exist"),
        (["train", DSPOINT, "--cfg-options", "epochs"], "takes KEY=VALUE"),
        (["train", DSPOINT, "--device", "gpu"], "'gpu' is not a device"),
        (["train", DSPOINT, "--device", "cuda:99"], "cuda:99 is not available"),
        (["train", DSPOINT, "--launcher", "slurm"], "Start the command with srun"),
        (["train", DSPOINT, "--launcher", "mpi"], "Start the command with mpirun"),
        (["train", str(SHAPES_CONFIG), "--minutes", "0"], "must be a positive number"),
        (["train", str(SHAPES_CONFIG), "--minutes", "0.01"], "leaves no time to train"),
        (["train", DSPOINT, "--cfg-options", "model.backbone.colour=1"], "backbone.colour is not"),
        (
            ["train", DSPOINT, "--cfg-options", "model.decode_head.class_weight=[1,2]"],
            "class_weight has 2 entries, but the head has 40",
        ),
        (["test", str(SHAPES_CONFIG), "nothing.pth"], "nothing.pth: there is no such file"),
    ],
)
def test_mistakes_get_a_message_and_no_traceback(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match=message):
        main(arguments)


def test_the_demo_draws_an_unseen_room(tmp_path):
    options = {"train_cfg.max_epochs": 1, "train_dataloader.dataset.blocks_per_epoch": 8}
    flags = [
        "--work-dir",
        str(tmp_path),
        *as_flags(options | {"val_cfg": None, "val_dataloader": None, "val_evaluator": None}),
    ]
    demo = "dspoint-small_1xb8-6e_generated-rooms"
    main(["train", demo, *flags])
    main(["test", demo, str(tmp_path / "weights.safetensors"), "--show-dir", str(tmp_path), *flags])
    assert imread(tmp_path / "room_0.png").std() > 0.05


def test_the_doctor_names_the_fault_and_its_remedy(monkeypatch, capsys):
    version = doctor._version
    monkeypatch.setattr(
        doctor, "_version", lambda name: "2.2.0" if name == "mmcv" else version(name)
    )
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(SystemExit, match="checks failed"):
        main(["doctor", "--mmdet3d"])
    report = capsys.readouterr().out
    assert re.search(r"FAULT opencv: .*\n +fix: .*opencv-python-headless", report)
    assert re.search(r"FAULT mmcv 2.2.0: it must be .*\n +fix: .*mmcv==2.1.0", report)
