"""A data set of your own objects, in any format that can be read."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ...files import blaming, visible_files
from ..coordinates import to_metres_with_z_up
from ..io import point_files, read_points
from ..preprocessing import Preprocessing
from ..sample import Sample
from ..shapes.shape import shape_points, shape_sample
from ..transforms import Transform
from .base import PointDataset, choose_names, feature_names, missing_dataset, with_progress
from .folder_splits import files_of_split


class ShapeFolder(PointDataset):
    """Clouds or meshes to classify, in one folder for each class.

    Args:
        data_root: It holds ``train/<class>/`` and ``val/<class>/``; or ``<class>/train/`` and
            ``<class>/val/``; or just ``<class>/``, of whose files every fifth is held out.
        split: ``"train"``, ``"val"`` or ``"test"`` (default: "train").
        classes: Which folders to use, and in what order. By default all, sorted by name.
        features: Fields to use beside xyz, such as ``"normal"`` (default: none).
        num_points: The most points of each shape (default: 1024).
        unit: The files' unit. Shapes are scaled, so it changes nothing (default: "m").
        up: The axis that points up in the files. Samples have z up (default: "z").
        full_scales: The value that stands for 1 in a feature. By default, its file's depth.
        columns: The name of each column. By default they come from each file.
        pipeline: Transforms to run on each sample, in order (default: none).

    Example:
        >>> import numpy as np
        >>> Path("shapes/train/cube").mkdir(parents=True)
        >>> np.save("shapes/train/cube/a.npy", np.random.rand(100, 3))
        >>> ShapeFolder("shapes").classes
        ('cube',)
    """

    def __init__(
        self,
        data_root: str | Path,
        split: str = "train",
        *,
        classes: Sequence[str] | None = None,
        features: Sequence[str] = (),
        num_points: int = 1024,
        unit: str = "m",
        up: str = "z",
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
        scales = tuple((full_scales or {}).items())
        preprocessing = Preprocessing(
            num_points, feature_names(features), full_scales=scales, unit=unit, up=up
        )
        super().__init__(names, preprocessing, pipeline)
        self.samples = []
        for label, name in enumerate(with_progress(names, f"Reading the {split} shapes")):
            for path in (
                files_of_split(root, split, name)
                if split_first
                else files_of_split(root / name, split)
            ):
                file = read_points(path, columns)
                with blaming(path):
                    xyz, fields = to_metres_with_z_up(*shape_points(file, num_points), unit, up)
                    sample, _ = shape_sample(xyz, fields, preprocessing, label)
                self.samples.append(sample.thinned(num_points))
        if not self.samples:
            layouts = ("train/<class>/<shape> and val/<class>/<shape>", "<class>/<shape>")
            raise missing_dataset(f"The {split} split of your shapes", root, layouts)

    def __len__(self) -> int:
        return len(self.samples)

    def load(self, index: int) -> Sample:
        return self.samples[index].thinned(self.preprocessing.num_points)
