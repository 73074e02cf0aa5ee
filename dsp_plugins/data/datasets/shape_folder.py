"""A data set of your own objects, in any format that can be read."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from tqdm import tqdm

from ...files import blaming, visible_files
from ..coordinates import to_metres_with_z_up
from ..io import point_files, read_points
from ..preprocessing import Preprocessing
from ..sample import Sample
from ..shapes.shape import shape_points, shape_sample
from ..transforms import Transform
from .base import PointDataset, choose_names, feature_names, missing_dataset
from .folder_splits import files_of_split


class ShapeFolder(PointDataset):
    """Clouds or meshes to classify, in one folder for each class.

    Args:
        data_root: It holds ``train/<class>/`` and ``val/<class>/``; or ``<class>/train/`` and
            ``<class>/val/``; or just ``<class>/``, of whose files every fifth is held out.
        split: ``"train"`` (the default), ``"val"`` or ``"test"``.
        classes: Which folders to use, and in what order. By default all, sorted by name.
        features: Fields to use beside xyz, such as ``"normal"``. By default there are none.
        num_points: The most points of each shape, by default 1,024.
        unit: The files' unit, by default ``"m"``. Shapes are scaled, so it changes nothing.
        up: The axis that points up in the files, by default ``"z"``. Samples always have z up.
        full_scales: The value that stands for 1 in a feature. By default, its file's depth.
        columns: The name of each column, for tables that have no header.
        pipeline: Transforms to run on each sample, in order. By default there are none.

    Example:
        >>> shapes = ShapeFolder("data/my_shapes", "train", up="y")  # doctest: +SKIP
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
        for label, name in enumerate(tqdm(names, f"Reading the {split} shapes", delay=2)):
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
