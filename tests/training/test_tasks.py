import pytest
import torch
from torch.testing import assert_close

from dsp_plugins import load_network
from dsp_plugins.cli import main
from dsp_plugins.data import ShapeNetPart
from tests.data.layouts import write_cars
from tests.helpers import CONFIGS
from tests.training.runs import runner_for

pytestmark = pytest.mark.usefixtures("_quick_runner")

PARTS = CONFIGS / "dspoint/dspoint_1xb32-200e_shapenet-part.py"


@pytest.fixture
def voter(tmp_path):
    write_cars(tmp_path)
    options = {f"{stage}_dataloader.dataset.data_root": str(tmp_path) for stage in ("train", "val")}
    options |= {"train_cfg.max_epochs": 1, "model.votes": 3}
    return runner_for(tmp_path, options, PARTS, base={}).train().eval()


def test_votes_are_the_mean_over_scales(voter, tmp_path):
    car, network = ShapeNetPart(tmp_path, "test")[0], load_network(tmp_path / "epoch_1.pth")
    scales = (10**-0.06, 1, 10**0.06)
    votes = [network(None, s * car.pos, category=torch.tensor([3])).softmax(1) for s in scales]
    assert_close(voter.val_step([car])[0], sum(votes) / 3)


@pytest.mark.usefixtures("voter")
def test_parts_are_scored_in_bfloat16_and_drawn(tmp_path, capsys):
    folders = [f"--{flag}={tmp_path}" for flag in ("data-root", "work-dir", "show-dir")]
    capsys.readouterr()
    main(["test", str(PARTS), str(tmp_path / "epoch_1.pth"), "--amp", *folders])
    assert "paconv_instance_mIoU" in capsys.readouterr().out
    assert sorted(path.name for path in tmp_path.glob("shape*.png")) == [
        "shape_0.png",
        "shape_1.png",
    ]
