"""ModelNet (Wu et al., 2015), in the three layouts that it is passed around in."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch

from ...errors import InputError, check_choice
from ...files import blaming, read_names, reading, visible_files
from ..coordinates import check_unit_and_up, turn_upright
from ..io.cache import cached_array
from ..io.formats.off import read_off
from ..io.table import read_table
from ..preprocessing import Preprocessing
from ..sample import Sample
from ..shapes.surface import sample_surface
from ..shapes.unit_ball import to_unit_ball
from ..transforms import Transform
from .base import PointDataset, check_points, choose_names, missing_dataset, with_progress

_LAYOUTS = (
    "shape_names.txt, ply_data_train*.h5 and ply_data_test*.h5 (modelnet40_ply_hdf5_2048)",
    "modelnet40_shape_names.txt, modelnet40_train.txt, modelnet40_test.txt and "
    "<class>/<shape>.txt (modelnet40_normal_resampled)",
    "<class>/train/*.off and <class>/test/*.off (the original ModelNet40 or ModelNet10)",
)
# The classes whose shapes are nearly always lower, or higher, than they are wide.
_FLAT = {
    "airplane", "bathtub", "bed", "bench", "bowl", "car", "desk", "glass_box", "guitar",
    "keyboard", "laptop", "piano", "radio", "sink", "sofa", "table", "tent",
}  # fmt: skip
_TALL = {
    "bookshelf", "bottle", "chair", "cone", "cup", "curtain", "door", "dresser", "flower_pot",
    "lamp", "person", "plant", "stool", "vase", "wardrobe", "xbox",
}  # fmt: skip

# The class names, the (shapes, points, 3 or 6) clouds, and the class of each.
_Shapes = tuple[list[str], np.ndarray, np.ndarray]


class ModelNet(PointDataset):
    """ModelNet's labelled shapes, held in memory, each centred and scaled to the unit ball.

    Args:
        data_root: A folder of HDF5 shards, of resampled text files, or of the original meshes.
        split: ``"train"`` or ``"test"`` (default: "train").
        num_points: How many of each shape's first points to use. Meshes are sampled once, and
            then cached (default: 1024).
        classes: The classes to keep, numbered in the order given. By default all are kept.
        normals: Whether to load normals as features (default: False).
        up: The axis that points up in the files. By default the shapes show it: it is y in the
            official HDF5 and resampled sets, and z in the meshes. Samples have z up.
        cache_dir: Where sampled meshes go. By default, the user's cache folder.
        pipeline: Transforms to run on each sample, in order (default: none).

    Example:
        >>> Path("meshes/tent/train").mkdir(parents=True)
        >>> triangle = "OFF\\n3 1 0\\n0 0 0\\n1 0 0\\n0 1 0\\n3 0 1 2"
        >>> _ = Path("meshes/tent/train/a.off").write_text(triangle)
        >>> ModelNet("meshes", cache_dir="cache")[0].pos.shape
        torch.Size([1024, 3])
    """

    def __init__(
        self,
        data_root: str | Path,
        split: str = "train",
        *,
        num_points: int = 1024,
        classes: Sequence[str] | None = None,
        normals: bool = False,
        up: str | None = None,
        cache_dir: str | Path | None = None,
        pipeline: Sequence[Transform] = (),
    ) -> None:
        check_choice("split", split, ("train", "test"))
        root, width = Path(data_root).expanduser(), 6 if normals else 3
        if visible_files(root, f"*{split}*.h5"):
            names, clouds, labels = _read_shards(root, split, classes, num_points, width)
        elif lists := visible_files(root, f"modelnet*_{split}.txt"):
            names, clouds, labels = _read_resampled(lists[-1], classes, num_points, width)
        elif visible_files(root, f"*/{split}/*.off"):
            names, clouds, labels = _read_meshes(root, split, classes, num_points, cache_dir)
        else:
            raise missing_dataset(f"ModelNet's {split} split", root, _LAYOUTS)
        if not len(labels):
            raise InputError(f"{root}: the {split} split has no shape of {', '.join(names)}.")

        super().__init__(names, Preprocessing(num_points, ("normal",) if normals else ()), pipeline)
        up = up or _find_up_axis(clouds[..., :3], [names[label] for label in labels])
        check_unit_and_up("m", up)
        upright = [to_unit_ball(turn_upright(cloud[:, :3], up)) for cloud in clouds]
        self.pos = torch.from_numpy(np.stack(upright))
        x = turn_upright(clouds[..., 3:6], up) if normals else clouds[..., :0]
        self.x = torch.from_numpy(x.astype(np.float32))
        self.labels = torch.from_numpy(labels).long()

    def __len__(self) -> int:
        return len(self.labels)

    def load(self, index: int) -> Sample:
        pos, x, label = (values[index].clone() for values in (self.pos, self.x, self.labels))
        return Sample(pos, x, label, self.preprocessing.features)


def _find_up_axis(clouds: np.ndarray, class_names: Sequence[str]) -> str:
    """It is y if beds are clearly flat along y and bottles long along it, and otherwise z."""
    spread = clouds.std(1, dtype=np.float32)
    expected = np.array([(name in _TALL) - (name in _FLAT) for name in class_names])
    votes = expected * np.tanh(2 * np.log((spread[:, 1] + 1e-9) / (spread[:, 2] + 1e-9)))
    return "y" if votes.sum() > 0.55 * np.sqrt(np.abs(expected).sum()) else "z"


def _read_shards(
    root: Path, split: str, classes: Sequence[str] | None, num_points: int, width: int
) -> _Shapes:
    import h5py

    known = read_names(root / "shape_names.txt")
    names = choose_names(classes, known, root)
    renumber = np.array([names.index(name) if name in names else -1 for name in known])
    shards = visible_files(root, f"*{split}*.h5")
    if (listing := root / f"{split}_files.txt").is_file():  # It shows when a shard is missing.
        shards = [root / Path(line.replace("\\", "/")).name for line in read_names(listing)]
    clouds, labels = [], []
    for path in shards:
        with reading(path, "an HDF5 shard with 'data' and 'label'"), h5py.File(path) as shard:
            keys = ["data", "normal"] if width > 3 and "normal" in shard else ["data"]
            points = np.concatenate([shard[key][:, :num_points] for key in keys], 2)
            label = shard["label"][:].reshape(len(points)).astype(np.int64)
        if len(unknown := label[(label < 0) | (label >= len(known))]):
            raise InputError(
                f"{path}: has the label {unknown[0]}, but shape_names.txt has {len(known)} names."
            )
        kept = renumber[label] >= 0
        clouds.append(_checked(points, path, num_points, width)[kept])
        labels.append(renumber[label[kept]])
    return names, np.concatenate(clouds), np.concatenate(labels)


def _read_resampled(
    listing: Path, classes: Sequence[str] | None, num_points: int, width: int
) -> _Shapes:
    root, prefix = listing.parent, listing.name.partition("_")[0]
    known = read_names(root / f"{prefix}_shape_names.txt")
    names = choose_names(classes, known, root)
    clouds, labels = [], []
    for shape in with_progress(read_names(listing), f"Reading {listing.name}"):
        name = shape.rpartition("_")[0]
        if name not in known:
            raise InputError(f"{listing}: {shape!r} is of no class in {prefix}_shape_names.txt.")
        if name in names:
            path = root / name / f"{shape}.txt"
            points = read_table(path, max_rows=num_points).values
            clouds.append(_checked(points, path, num_points, width).astype(np.float32))
            labels.append(names.index(name))
    return names, np.array(clouds), np.array(labels)


def _read_meshes(
    root: Path,
    split: str,
    classes: Sequence[str] | None,
    num_points: int,
    cache_dir: str | Path | None,
) -> _Shapes:
    # From both splits, so that they number the classes alike even if one lacks a class.
    known = sorted({path.parent.parent.name for path in visible_files(root, "*/*/*.off")})
    names = choose_names(classes, known, root)
    clouds = []
    for name in with_progress(names, f"Sampling the {split} meshes, once"):
        paths = visible_files(root / name / split, "*.off")
        sample = partial(_sample_meshes, paths, num_points)
        clouds.append(cached_array(paths, ("meshes", num_points), sample, cache_dir))
    labels = np.repeat(np.arange(len(names)), [len(shapes) for shapes in clouds])
    return names, np.concatenate(clouds), labels


def _sample_meshes(paths: Sequence[Path], num_points: int) -> np.ndarray:
    """xyz ‖ normal of each mesh."""
    clouds = np.empty((len(paths), num_points, 6), np.float32)
    for cloud, path in zip(clouds, paths, strict=True):
        vertices, faces = read_off(path)
        with blaming(path):
            xyz, normal, _ = sample_surface(vertices[faces], num_points, np.random.default_rng(0))
        cloud[:] = np.hstack([to_unit_ball(xyz), normal])
    return clouds


def _checked(points: np.ndarray, path: Path, num_points: int, width: int) -> np.ndarray:
    if points.shape[-2] < num_points:
        raise InputError(
            f"{path}: has {points.shape[-2]} points a shape, fewer than num_points={num_points}."
        )
    check_points(points, path, width)
    return points[..., :width]
