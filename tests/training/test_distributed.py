"""Two ranks on gloo, over loopback."""

import os
import re
import socket
import subprocess
import sys

import pytest

from tests.helpers import CONFIGS, ROOT
from tests.training.runs import SHAPES_CONFIG, TINY, as_flags, load, runner_for

CONFIG = CONFIGS / "dtnet/dtnet_1xb16-80e_shapenet-part.py"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def torchrun(script, *arguments):
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2"]
    address = ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    done = subprocess.run(
        [sys.executable, *launcher, *address, ROOT / script, *arguments, "--launcher", "pytorch"],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=240,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_two_ranks_train_and_score_as_one_does(tmp_path):
    # DTNet's last level has one point, so its Q and K get no gradient. 7 shapes split unevenly.
    shapes = {
        "_delete_": True,
        "type": "GeneratedShapes",
        "parts": True,
        "num_points": 32,
        "size": 7,
    }
    config = tmp_path / "config.py"
    config.write_text(
        f"_base_ = {str(CONFIG)!r}\n"
        "model = dict(decode_head=dict(num_classes=15, num_categories=6))\n"
        f"train_dataloader = dict(batch_size=2, dataset={shapes})\n"
        f"val_dataloader = test_dataloader = dict(dataset={shapes})\n"
    )
    flags = as_flags({"train_cfg.max_epochs": 1})
    log = torchrun("tools/train.py", config, "--work-dir", tmp_path, *flags)

    checkpoint = tmp_path / "epoch_1.pth"
    alone = runner_for(tmp_path, {"load_from": str(checkpoint)}, config, base={}).test()
    together = {name: float(re.search(rf" {name}: (\S+)", log)[1]) for name in alone}
    assert load(checkpoint)["meta"]["iter"] == 2
    assert together == pytest.approx(alone, abs=1e-3)


def test_two_ranks_under_slurm_share_a_time_limit_and_batch_statistics(tmp_path):
    command = [sys.executable, ROOT / "tools/train.py", SHAPES_CONFIG, "--launcher=slurm"]
    command += ["--minutes=0.05", f"--work-dir={tmp_path}", *as_flags(TINY | {"sync_bn": "torch"})]
    job = {"SLURM_NTASKS": "2", "SLURM_NODELIST": "127.0.0.1", "MASTER_PORT": str(free_port())}
    # Resuming a run gives it time to finish, however long this machine takes to start.
    runner_for(tmp_path, {"train_cfg.max_epochs": 1}).train()
    ranks = [
        subprocess.Popen(
            [*command, "--resume"],
            env=os.environ | job | {"SLURM_PROCID": rank, "GLOO_SOCKET_IFNAME": "lo"},
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in "01"
    ]
    first, second = (rank.communicate(timeout=240)[0] for rank in ranks)
    assert [rank.returncode for rank in ranks] == [0, 0]
    assert "cpu (2 processes)" in first
    assert "Weights:" not in second
    assert load(tmp_path / "epoch_2.pth")["optimizer"]["param_groups"][0]["lr"] < 1e-3
