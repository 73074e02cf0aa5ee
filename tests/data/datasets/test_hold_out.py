import pytest
import torch

from dsp_plugins.data import GeneratedRooms, GeneratedShapes, hold_out
from dsp_plugins.data.transforms import ShiftPoints


@pytest.mark.parametrize("parts", [False, True])
def test_shapes_divide_class_by_class_and_only_training_is_augmented(parts):
    whole = GeneratedShapes(size=36, num_points=8, parts=parts, pipeline=[ShiftPoints(1)])
    train, val = (hold_out(whole, split, every=6) for split in ("train", "val"))
    firsts = [float(part.load(n).pos[0, 0]) for part in (train, val) for n in range(len(part))]
    assert sorted(firsts) == sorted(float(whole.load(n).pos[0, 0]) for n in range(36))
    assert [shape.category if parts else int(shape.label) for shape in val] == list(range(6))
    assert torch.equal(val[0].pos, val.load(0).pos)
    assert not torch.equal(train[0].pos, train.load(0).pos)


def test_scenes_are_held_out_whole():
    whole = GeneratedRooms(size=6, num_points=32, blocks_per_epoch=7, pipeline=[ShiftPoints(1)])
    train, val = (hold_out(whole, split) for split in ("train", "val"))
    assert [scene.name for scene in val] == ["room_0", "room_5"]
    assert [scene.name for scene in train.scenes] == [f"room_{n}" for n in (1, 2, 3, 4)]
    assert (len(train), len(train[0].pos)) == (7, 32)


def test_one_scene_cannot_be_divided():
    with pytest.raises(ValueError, match="one in 5 of 1 samples"):
        hold_out(GeneratedRooms(size=1, num_points=32), "train")
