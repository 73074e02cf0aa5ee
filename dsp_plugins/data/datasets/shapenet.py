"""ShapeNet Part (Yi et al., 2016), in the three layouts that it is passed around in."""

import json
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from ...errors import InputError, check_choice
from ...files import reading, visible_files
from ..io.table import read_table
from ..preprocessing import Preprocessing
from ..sample import Sample
from ..shapes.unit_ball import to_unit_ball
from ..transforms import Transform
from .base import PointDataset, check_points, choose_names, missing_dataset, with_progress

# The WordNet synset and the number of parts of each category, in label order.
_CATEGORIES = {
    "airplane": ("02691156", 4), "bag": ("02773838", 2), "cap": ("02954340", 2),
    "car": ("02958343", 4), "chair": ("03001627", 4), "earphone": ("03261776", 3),
    "guitar": ("03467517", 3), "knife": ("03624134", 2), "lamp": ("03636649", 4),
    "laptop": ("03642806", 2), "motorbike": ("03790512", 6), "mug": ("03797390", 2),
    "pistol": ("03948459", 3), "rocket": ("04099429", 3), "skateboard": ("04225987", 3),
    "table": ("04379243", 3),
}  # fmt: skip
_SYNSETS = [synset for synset, _ in _CATEGORIES.values()]
_LAYOUTS = (
    "ply_data_train*.h5, ply_data_val*.h5 and ply_data_test*.h5 (shapenet_part_seg_hdf5_data)",
    "train_test_split/ and <synset>/<shape>.txt (…_segmentation_benchmark_v0_normal)",
    "train_test_split/, <synset>/points/*.pts and <synset>/points_label/*.seg (…_benchmark_v0)",
)

# The file, category, (N, 3 or 6) points and (N,) parts of a shape.
_Shape = tuple[Path, int, np.ndarray, np.ndarray]


class ShapeNetPart(PointDataset):
    """Shapes of 16 categories with 50 parts in all, each centred and scaled to the unit ball.

    Args:
        data_root: A folder of HDF5 shards, or of text files with ``train_test_split/``.
        split: ``"train"``, ``"val"``, ``"trainval"`` or ``"test"`` (default: "trainval").
        num_points: The most points of a shape. Training draws new ones each time, and the other
            splits always use the same ones (default: 2048).
        categories: The categories to keep, by default all. Categories and parts keep their numbers.
        normals: Whether to load normals as features (default: False).
        pipeline: Transforms to run on each sample, in order (default: none).

    Example:
        >>> import h5py
        >>> with h5py.File("ply_data_test0.h5", "w") as shard:
        ...     shard.update(data=np.random.rand(1, 64, 3), label=[3], pid=np.full((1, 64), 8))
        >>> ShapeNetPart(".", "test")[0].category
        3
    """

    def __init__(
        self,
        data_root: str | Path,
        split: str = "trainval",
        *,
        num_points: int = 2048,
        categories: Sequence[str] | None = None,
        normals: bool = False,
        pipeline: Sequence[Transform] = (),
    ) -> None:
        check_choice("split", split, ("train", "val", "trainval", "test"))
        counts = tuple((name, count) for name, (_, count) in _CATEGORIES.items())
        super().__init__(
            [f"{name}_{part}" for name, count in counts for part in range(count)],
            Preprocessing(num_points, ("normal",) if normals else (), categories=counts),
            pipeline,
        )
        self.trains = split.startswith("train")
        root = Path(data_root).expanduser()
        root = next((path.parent for path in root.glob("*/train_test_split")), root)
        names = choose_names(categories, list(_CATEGORIES), root)
        wanted = {list(_CATEGORIES).index(name) for name in names}
        splits = ("train", "val") if split == "trainval" else (split,)
        if shards := [path for name in splits for path in visible_files(root, f"*{name}*.h5")]:
            shapes = _read_shards(shards)
        elif lists := [
            p for s in splits for p in root.glob(f"train_test_split/*_{s}_file_list.json")
        ]:
            shapes = self._read_text_files(root, lists, wanted)
        else:
            raise missing_dataset(f"ShapeNet Part's {split} split", root, _LAYOUTS)
        self.samples = [self._checked(*shape) for shape in shapes if shape[1] in wanted]
        if not self.samples:
            raise InputError(f"{root}: the {split} split has no shape of {', '.join(names)}.")

    def __len__(self) -> int:
        return len(self.samples)

    def load(self, index: int) -> Sample:
        sample, count = self.samples[index], self.preprocessing.num_points
        return sample.drawn(count) if self.trains else sample.thinned(count)

    def _read_text_files(
        self, root: Path, lists: Sequence[Path], wanted: set[int]
    ) -> Iterator[_Shape]:
        listed: dict[tuple[int, str], None] = {}
        for path in lists:
            with reading(path, "a JSON list of shape_data/<synset>/<shape>"):
                entries = (entry.split("/")[-2:] for entry in json.loads(path.read_bytes()))
                listed |= {(_SYNSETS.index(synset), name): None for synset, name in entries}
        absent = []
        for category, name in with_progress(
            [shape for shape in listed if shape[0] in wanted], "Reading the shapes"
        ):
            folder = root / _SYNSETS[category]
            if (path := folder / f"{name}.txt").is_file():
                table = read_table(path, min_columns=7).values
                yield path, category, table[:, :6], table[:, 6]
            elif (points := folder / "points" / f"{name}.pts").is_file():
                path = folder / "points_label" / f"{name}.seg"
                own_parts = read_table(path, min_columns=1).values[:, 0]  # Numbered from 1.
                first = self.preprocessing.parts(category).start
                yield path, category, read_table(points).values, own_parts - 1 + first
            else:
                absent.append(folder / name)
        if absent:
            warnings.warn(
                f"{len(absent)} listed shapes are missing, such as {absent[0]}.", stacklevel=2
            )

    def _checked(self, path: Path, category: int, points: np.ndarray, label: np.ndarray) -> Sample:
        parts, width = self.preprocessing.parts(category), self.preprocessing.in_channels
        if len(label) != len(points):
            raise InputError(f"{path}: has {len(label)} labels for {len(points)} points.")
        if len(unknown := np.setdiff1d(label, np.arange(parts.start, parts.stop))):
            raise InputError(
                f"{path}: has the part {unknown[0]:g}, but those of a "
                f"{list(_CATEGORIES)[category]} are {parts.start} to {parts.stop - 1}."
            )
        check_points(points, path, width)
        return Sample(
            torch.from_numpy(to_unit_ball(points[:, :3])),
            torch.from_numpy(points[:, 3:width].astype(np.float32)),
            torch.from_numpy(label.astype(np.int64)),
            self.preprocessing.features,
            category,
        )


def _read_shards(paths: Sequence[Path]) -> Iterator[_Shape]:
    import h5py

    for path in paths:
        with reading(path, "an HDF5 shard with 'data', 'label' and 'pid'"), h5py.File(path) as file:
            points, categories, parts = file["data"][:], file["label"][:].ravel(), file["pid"][:]
        if len(unknown := np.setdiff1d(categories, np.arange(len(_CATEGORIES)))):
            raise InputError(f"{path}: has the category {unknown[0]}, but there are only 16.")
        for category, cloud, label in zip(categories.tolist(), points, parts, strict=True):
            yield path, category, cloud, label
