"""The bridge between our data sets and PyG's, each way."""

import laspy
import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader

from dsp_plugins import load_predictor
from dsp_plugins.data import Scene, SceneFolder
from dsp_plugins.errors import InputError
from dsp_plugins.pyg import from_pyg
from tests.data.layouts import room
from tests.training.runs import runner_for


def shapes(count=6, per_point=False):
    """Their ``x`` and their parts follow from their positions, so that a mix-up shows."""
    clouds = 5 + 3 * torch.rand(count, 200, 3)
    return [
        Data(
            pos=pos,
            x=pos[:, 1:],
            y=(pos[:, 1] > 6.5).long() if per_point else torch.tensor([n % 2]),
        )
        for n, pos in enumerate(clouds)
    ]


def test_a_folder_of_las_files_feeds_pygs_loader(tmp_path):
    table = room()
    scan = laspy.create(point_format=3)
    scan.change_scaling([1e-4] * 3)
    scan.xyz, scan.classification = table[:, :3], table[:, 6].astype("u1")
    scan.red, scan.green, scan.blue = (257 * table[:, 3:6].T).astype("u2")
    for split in ("train", "val"):
        (tmp_path / split).mkdir()
        scan.write(tmp_path / split / "scan.las")
    options = {
        "classes": list("abcdefghijklm"),
        "features": ["color", "room_xyz"],
        "num_points": 64,
        "label_field": "classification",
    }
    blocks, scenes = (
        SceneFolder(tmp_path, split, **options).as_pyg() for split in ("train", "val")
    )
    batch = next(iter(DataLoader(blocks, 2)))
    assert batch.x.shape == (len(batch.pos), 6)
    assert batch.y.shape == batch.batch.shape
    (whole,) = DataLoader(scenes)
    table = torch.from_numpy(table).double()
    assert_close(whole.pos + whole.origin, table[:, :3], atol=1e-3, rtol=0)
    assert_close(whole.x[:, :3], table[:, 3:6].float() / 255, atol=0.01, rtol=0)
    assert_close(whole.y, table[:, 6].long())


def test_shapes_keep_their_labels_and_features():
    dataset = from_pyg(shapes(), "test", num_points=50)
    sample = dataset[3]
    assert (dataset.classes, sample.features, sample.label) == (("0", "1"), ("x0", "x1"), 1)
    assert sample.pos.shape == (50, 3)
    assert 0.7 < sample.pos.norm(dim=1).max() <= 1.0001
    assert torch.corrcoef(torch.stack([sample.pos[:, 2], sample.x[:, 1]]))[0, 1] > 0.999
    assert torch.equal(dataset[3].pos, sample.pos)


def test_parts_follow_their_points_through_a_random_draw():
    items = [item.update({"category": torch.tensor([1])}) for item in shapes(per_point=True)]
    dataset = from_pyg(items, classes="abc", categories={"cup": 1, "car": 2}, num_points=50)
    sample = dataset[0]
    assert torch.equal(sample.label, (sample.x[:, 0] > 6.5).long())
    assert sample.category == 1
    assert not torch.equal(dataset[0].pos, sample.pos)


def test_a_mesh_is_sampled_with_its_normals():
    mesh = Data(pos=torch.eye(3), face=torch.arange(3)[:, None], y=torch.tensor([0]))
    sample = from_pyg([mesh], features=["normal"], num_points=40)[0]
    assert_close(sample.x, torch.full((40, 3), 3**-0.5))


def test_scenes_go_there_and_back():
    table = torch.from_numpy(room()).float()
    item = Data(pos=table[:, :3], x=table[:, 3:6], y=table[:, 6])
    options = {"features": ["color"], "block_size": 1.0, "num_points": 64}
    assert from_pyg([item], **options)[0].pos[:, :2].abs().max() <= 0.5
    whole = from_pyg([item], "val", **options)
    back = whole.as_pyg()[0]
    assert isinstance(whole[0], Scene)
    assert_close((back.pos + back.origin).float(), item.pos)
    assert_close((back.x, back.y), (item.x / 255, item.y.long()))


@pytest.mark.parametrize(
    ("items", "options", "message"),
    [
        ([], {}, "empty"),
        ([Data(x=torch.rand(4, 3), y=torch.tensor([0]))], {}, "needs pos"),
        (shapes()[1:], {"classes": ["only"]}, "Name every class"),
        (shapes(), {"block_size": 1.0}, "a label for each point"),
        (shapes(), {"features": ["normal"]}, "normal must have shape"),
        (shapes(per_point=True), {"categories": {"cup": 5}}, "add up"),
    ],
)
def test_bad_items_are_explained(items, options, message):
    with pytest.raises(InputError, match=message):
        from_pyg(items, **options)[0]


@pytest.mark.usefixtures("_quick_runner")
def test_a_config_trains_on_a_pyg_data_set(tmp_path):
    source = {
        "type": "FakeDataset",
        "num_graphs": 8,
        "avg_num_nodes": 30,
        "num_channels": 3,
        "num_classes": 6,
        "transform": [{"type": f"{__name__}.FeaturesAsPositions"}, {"type": "Center"}],
    }
    dataset = {"_delete_": True, "type": "FromPyG", "dataset": source, "classes": list("abcdef")}
    options = {f"{stage}_dataloader.dataset": dataset for stage in ("train", "val", "test")}
    runner_for(tmp_path, options).train()
    assert load_predictor(tmp_path / "epoch_2.pth")(torch.rand(50, 3)).class_names[0] == "a"


class FeaturesAsPositions:
    def __call__(self, item):
        return Data(pos=item.x, y=item.y)
