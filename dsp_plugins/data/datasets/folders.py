"""Data sets of your own files, in any format that can be read. Nothing is converted or indexed."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ...errors import InputError, check_choice
from ...files import blaming, visible_files
from ..io import field_name, labelled_name, point_files, read_points
from ..labels import LabelMap, number_labels
from ..preprocessing import Preprocessing
from ..sample import Sample
from ..scenes.scene import Scene
from ..shapes.shape import shape_points, shape_sample
from ..transforms import Transform
from .base import PointDataset, choose_names, missing_dataset
from .hold_out import HOLD_OUT_EVERY
from .random_blocks import SceneDataset

_FOLDERS = {"train": ("train",), "val": ("val", "test"), "test": ("test", "val")}


class SceneFolder(SceneDataset):
    """Labelled scans: random blocks for ``"train"``, and whole scans for ``"val"`` or ``"test"``.

    Args:
        data_root: A folder with ``train/`` and ``val/``; or with the scans themselves, of which
            every fifth by name, starting with the first, is then held out.
        label_field: The field that holds each point's code.
        label_map: The class name of each code, or ``None`` to ignore it. By default, code ``n``
            is ``classes[n]``.
        features: Fields to use beside xyz, such as ``"color"`` or ``"intensity"``.
        block_size, z_origin, full_scales: As in :class:`Preprocessing`.
        columns: The name of each column, for files that have none.
    """

    def __init__(
        self,
        data_root: str | Path,
        split: str = "train",
        *,
        classes: Sequence[str],
        label_field: str = "label",
        label_map: LabelMap | None = None,
        features: Sequence[str] = (),
        num_points: int = 4096,
        block_size: float = 1.0,
        z_origin: str = "block",
        full_scales: Mapping[str, float] | None = None,
        columns: Sequence[str] | None = None,
        blocks_per_epoch: int | None = None,
        pipeline: Sequence[Transform] = (),
    ) -> None:
        root, field = Path(data_root).expanduser(), field_name(label_field)
        classes = choose_names(classes, classes, root)
        preprocessing = _preprocessing(num_points, features, full_scales, block_size, z_origin)
        if field in preprocessing.features:
            raise InputError(f"{label_field!r} is the label, so it cannot be a feature too.")
        paths = _files_of(root, split)
        if not paths:
            layouts = ("train/<scan> and val/<scan>", "two or more scans")
            raise missing_dataset(f"The {split} split of your scans", root, layouts)
        scenes = []
        for path in tqdm(paths, f"Reading the {split} scans", delay=2):
            file = read_points(path, columns)
            with blaming(path):
                if field not in file.fields:
                    raise InputError(
                        f"has no field {label_field!r}, only {', '.join(['xyz', *file.fields])}. "
                        "Set label_field, or name its columns with columns=."
                    )
                codes = file.fields[field].reshape(len(file.xyz))
                label = number_labels(codes[np.isfinite(file.xyz).all(1)], classes, label_map)
                scenes.append(Scene.of(file.xyz, file.fields, preprocessing, label, path.stem))
        super().__init__(scenes, classes, split != "train", blocks_per_epoch, pipeline)


class ShapeFolder(PointDataset):
    """Clouds or meshes to classify, in one folder for each class.

    Args:
        data_root: It holds ``train/<class>/`` and ``val/<class>/``; or ``<class>/train/`` and
            ``<class>/val/``; or just ``<class>/``, of whose files every fifth is held out.
        classes: Which, and in what order. By default all, by name.

    The other arguments are those of :class:`SceneFolder`.
    """

    def __init__(
        self,
        data_root: str | Path,
        split: str = "train",
        *,
        classes: Sequence[str] | None = None,
        features: Sequence[str] = (),
        num_points: int = 1024,
        full_scales: Mapping[str, float] | None = None,
        columns: Sequence[str] | None = None,
        pipeline: Sequence[Transform] = (),
    ) -> None:
        root = Path(data_root).expanduser()
        split_first = (root / "train").is_dir()
        folders = visible_files(root / "train" if split_first else root, "*")
        names = choose_names(
            classes, [path.name for path in folders if point_files(path, "**/*")], root
        )
        super().__init__(names, _preprocessing(num_points, features, full_scales), pipeline)
        self.samples = []
        for label, name in enumerate(tqdm(names, f"Reading the {split} shapes", delay=2)):
            for path in (
                _files_of(root, split, name) if split_first else _files_of(root / name, split)
            ):
                file = read_points(path, columns)
                with blaming(path):
                    sample = shape_sample(
                        *shape_points(file, num_points), self.preprocessing, label
                    )
                self.samples.append(sample.thinned(num_points))
        if not self.samples:
            layouts = ("train/<class>/<shape> and val/<class>/<shape>", "<class>/<shape>")
            raise missing_dataset(f"The {split} split of your shapes", root, layouts)

    def __len__(self) -> int:
        return len(self.samples)

    def load(self, index: int) -> Sample:
        return self.samples[index].thinned(self.preprocessing.num_points)


def _preprocessing(
    num_points: int,
    features: Sequence[str],
    full_scales: Mapping[str, float] | None,
    block_size: float | None = None,
    z_origin: str = "scene",
) -> Preprocessing:
    names = tuple(map(field_name, [features] if isinstance(features, str) else features))
    scales = tuple((full_scales or {}).items())
    return Preprocessing(num_points, names, block_size, z_origin, full_scales=scales)


def _files_of(root: Path, split: str, inner: str = "") -> list[Path]:
    check_choice("split", split, _FOLDERS)
    if (root / "train").is_dir():
        folders = [root / name for name in _FOLDERS[split] if (root / name).is_dir()]
        return _without_predictions(point_files(folders[0] / inner, "**/*")) if folders else []
    files = _without_predictions(point_files(root, "**/*"))
    return [f for n, f in enumerate(files) if (n % HOLD_OUT_EVERY > 0) == (split == "train")]


def _without_predictions(files: Sequence[Path]) -> list[Path]:
    """``dsp predict`` writes beside its input, and its labels must not pass for the truth."""
    outputs = {labelled_name(path).with_suffix("") for path in files}
    predicted = {path for path in files if path.with_suffix("") in outputs}
    if predicted:
        warnings.warn(
            f"Passing over {len(predicted)} outputs of dsp predict, such as {min(predicted)}. "
            "To train on one, rename it or remove its original.",
            stacklevel=2,
        )
    return [path for path in files if path not in predicted]
