"""A data set of your own scans, in any format that can be read, for networks that take blocks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ...errors import InputError
from ...files import blaming
from ..labels import LabelMap
from ..preprocessing import Preprocessing
from ..scenes.checks import check_scene
from ..scenes.statistics import ScanStatistics, with_statistics
from ..transforms import Transform
from .base import choose_names, feature_names
from .folder_splits import files_of_split
from .labelled_scans import LabelledScans
from .random_blocks import SceneDataset


class SceneFolder(SceneDataset):
    """Labelled scans: random blocks for ``"train"``, and whole scans for ``"val"`` or ``"test"``.

    Args:
        data_root: A folder with ``train/`` and ``val/``; or with the scans themselves, of which
            every fifth by name, starting with the first, is then held out.
        split: ``"train"``, ``"val"`` or ``"test"`` (default: "train").
        classes: The name of each class.
        label_field: The field that holds each point's code (default: "label").
        label_map: The class name of each code, or ``None`` to ignore the code. By default, code
            ``n`` is ``classes[n]``. Predictions use the first code of each class.
        features: Fields to use beside xyz, such as ``"color"`` or ``"intensity"`` (default: none).
        num_points: The most points in a block (default: 4096).
        block_size: The side of a block in metres (default: 1).
        z_origin: Whether heights are measured from the ground under each ``"block"``, or from the
            floor of the whole ``"scene"`` (default: "block").
        unit: The unit of files that state none. Samples are in metres (default: "m").
        up: The axis that points up in the files. Samples have z up (default: "z").
        full_scales: The value that stands for 1 in a feature. By default a colour has the depth
            of its file, and intensity has one scale that is measured on the training scans.
        checks: Whether to refuse, when they are scored, scans that are far from the training
            scans (default: True).
        columns: The name of each column. By default they come from each file.
        blocks_per_epoch: By default, as many blocks as would cover the points once.
        pipeline: Transforms to run on each sample, in order (default: none).

    Example:
        >>> import numpy as np
        >>> Path("scans/train").mkdir(parents=True)
        >>> np.savez("scans/train/a.npz", xyz=np.random.rand(900, 3), label=np.arange(900) % 2)
        >>> SceneFolder("scans", classes=["floor", "wall"], num_points=128)[0].pos.shape
        torch.Size([128, 3])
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
        unit: str = "m",
        up: str = "z",
        full_scales: Mapping[str, float] | None = None,
        checks: bool = True,
        columns: Sequence[str] | None = None,
        blocks_per_epoch: int | None = None,
        pipeline: Sequence[Transform] = (),
    ) -> None:
        root, scales = Path(data_root).expanduser(), tuple((full_scales or {}).items())
        settings = Preprocessing(
            num_points, feature_names(features), block_size, z_origin, (), scales, unit=unit, up=up
        )
        scans = LabelledScans(
            root, choose_names(classes, classes, root), label_field, label_map, columns, settings
        )
        found = dict(scans.scenes(split))
        if not found:
            raise InputError(f"{root}: no scan of the {split} split has any points.")
        preprocessing = scans.preprocessing
        if split != "train" and scans.unscaled != preprocessing:
            measured = scans.scenes("train") if files_of_split(root, "train") else found.items()
            statistics = [(path.name, ScanStatistics.of(scene)) for path, scene in measured]
            preprocessing = replace(
                preprocessing, full_scales=with_statistics(preprocessing, statistics).full_scales
            )
        for scene in found.values():
            scene.preprocessing = preprocessing
        self._checked_scans = found if checks and split != "train" else {}
        self._given_scales = scales
        super().__init__(
            list(found.values()), scans.classes, split != "train", blocks_per_epoch, pipeline
        )

    def prepare_as(self, trained: Preprocessing) -> None:
        trained = trained.with_scales(dict(self._given_scales))
        super().prepare_as(trained)
        for path, scene in self._checked_scans.items():
            with blaming(path):
                check_scene(scene, trained)
