"""A data set of your own scans for a whole-scene network. The scans need not fit in memory."""

import copy
import math
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from ...errors import InputError
from ...files import blaming
from ..io import open_points
from ..labels import LabelMap
from ..preprocessing import ROOM_XYZ, Preprocessing
from ..sample import Sample
from ..scenes.checks import check_scene
from ..scenes.scene import Scene
from ..scenes.statistics import with_statistics
from ..transforms import Transform
from .base import PointDataset, choose_names, feature_names, with_progress
from .folder_splits import files_of_split
from .labelled_scans import LabelledScans, warn_of_empty_scan
from .stored_scan import SampledScan, StoredScan, sample_scan

# Some scanners lack these, so a file without one is no mistake.
_OFTEN_ABSENT = ("color", "normal", "intensity", "return_number", "number_of_returns")


class SceneCrops(PointDataset):
    """Labelled scans for ``DualScalePyramid``: crops for ``"train"``, and otherwise whole scans.

    Training scans are thinned into a temporary file, from which each crop is read. A crop is
    centred on a point of a random class of a random scan. Both are drawn in proportion to the
    square root of their points, so rare classes and small sites are seen more than their share.

    Args:
        data_root: A folder with ``train/`` and ``val/``; or with the scans themselves, of which
            every fifth by name, starting with the first, is then held out.
        split: ``"train"``, ``"val"`` or ``"test"`` (default: "train").
        classes: The name of each class.
        cell_size: That of the network, in metres. ``dsp inspect`` suggests one.
        label_field: The field that holds each point's code (default: "label").
        label_map: The class name of each code, or ``None`` to ignore the code. By default, code
            ``n`` is ``classes[n]``. Predictions use the first code of each class.
        features: Fields to use beside xyz. A file may lack colour, normals, intensity or returns.
            Each feature adds a channel that says whether it is present (default: none).
        num_points: The most points in a crop (default: 30000).
        unit: The unit of files that state none. Samples are in metres (default: "m").
        up: The axis that points up in the files. Samples have z up (default: "z").
        full_scales: The value that stands for 1 in a feature. By default a colour has the depth
            of its file, and intensity has one scale that is measured on the training scans.
        checks: Whether to refuse, when they are scored, scans that are far from the training
            scans (default: True).
        columns: The name of each column. By default they come from each file.
        crops_per_epoch: By default, as many crops as would cover the points once.
        cache_dir: The folder for the temporary file. By default it is the system's.
        pipeline: Transforms to run on each sample, in order (default: none).

    Example:
        >>> import numpy as np
        >>> Path("tiles/train").mkdir(parents=True)
        >>> np.savez("tiles/train/a.npz", xyz=np.random.rand(900, 3), label=np.arange(900) % 2)
        >>> crops = SceneCrops("tiles", classes=["floor", "wall"], cell_size=0.05, num_points=99)
        >>> crops[0].pos.shape
        torch.Size([99, 3])
    """

    def __init__(
        self,
        data_root: str | Path,
        split: str = "train",
        *,
        classes: Sequence[str],
        cell_size: float,
        label_field: str = "label",
        label_map: LabelMap | None = None,
        features: Sequence[str] = (),
        num_points: int = 30_000,
        unit: str = "m",
        up: str = "z",
        full_scales: Mapping[str, float] | None = None,
        checks: bool = True,
        columns: Sequence[str] | None = None,
        crops_per_epoch: int | None = None,
        cache_dir: str | Path | None = None,
        pipeline: Sequence[Transform] = (),
    ) -> None:
        root, names = Path(data_root).expanduser(), feature_names(features)
        if ROOM_XYZ in names:
            raise InputError(f"A whole-scene network uses only relative positions, not {ROOM_XYZ}.")
        settings = Preprocessing(
            num_points,
            names,
            full_scales=tuple((full_scales or {}).items()),
            cell_size=cell_size,
            unit=unit,
            up=up,
            optional_features=tuple(name for name in names if name in _OFTEN_ABSENT),
        )
        classes = choose_names(classes, classes, root)
        self.scans = LabelledScans(root, classes, label_field, label_map, columns, settings)
        self.whole, self.checks, self.crops_per_epoch = split != "train", checks, crops_per_epoch
        if self.whole and pipeline:
            raise InputError("Whole scenes are evaluated as they are: they take no pipeline.")

        self.samples = self._sample(split)
        self.paths = list(self.samples)
        measures_training = self.whole and "intensity" in names and files_of_split(root, "train")
        measured = self._sample("train") if measures_training else self.samples
        statistics = [(path.name, sample.statistics) for path, sample in measured.items()]
        super().__init__(classes, with_statistics(self.scans.preprocessing, statistics), pipeline)
        # Until a checkpoint says otherwise, whole scans keep every feature that they have.
        self._trained = replace(self.preprocessing, unseen_features=())
        self.stored: list[StoredScan] = []
        if not self.whole:
            file = tempfile.TemporaryFile(dir=cache_dir)  # noqa: SIM115 (it lives as long as we do)
            self.stored = [
                StoredScan(self.scans, path, self.samples[path].scene, self.preprocessing, file)
                for path in with_progress(self.paths, "Reading the training scans")
            ]
            if not any(scan.class_counts.any() for scan in self.stored):
                raise InputError("Every point's label is ignored. Check label_map.")

    def prepare_as(self, trained: Preprocessing) -> None:
        self._trained = trained.with_scales(dict(self.scans.settings.full_scales))
        for path in self.paths if self.whole and self.checks else ():
            with blaming(path):
                check_scene(self.samples[path].scene, self._trained, self.samples[path].total)

    def subset(self, numbers: Sequence[int], whole: bool) -> "SceneCrops":
        """Some of the training scans: as crops, or whole and without transforms."""
        part = copy.copy(self)
        part.paths = [self.paths[number] for number in numbers]
        part.stored = [self.stored[number] for number in numbers]
        part.whole, part.pipeline = whole, () if whole else self.pipeline
        return part

    def __len__(self) -> int:
        if self.whole:
            return len(self.paths)
        labelled = sum(int(scan.class_counts.sum()) for scan in self.stored)
        return self.crops_per_epoch or math.ceil(labelled / self.preprocessing.num_points)

    def __getitem__(self, index: int) -> Sample | Scene:  # type: ignore[override]
        if self.whole:
            scene = self.scans.read(self.paths[index])
            assert scene is not None
            scene.prepare_as(self._trained)
            return scene
        sample = super().__getitem__(index)
        # A transform drops a feature by setting it to zero, as a file's missing ones already are.
        present = [sample.x[:, sample.columns(name)].any() for name in sample.features]
        flags = torch.tensor(present, dtype=torch.float32).expand(len(sample.x), -1)
        return replace(sample, x=torch.cat([sample.x, flags], 1))

    def load(self, index: int) -> Sample:
        """A random crop, whatever the index."""
        range(len(self))[index]  # It raises the IndexError that ends a loop over the data set.
        scan = self.stored[_draw([scan.class_counts.sum() for scan in self.stored])]
        centres = scan.centres[_draw(scan.class_counts)]
        return scan.crop(centres[int(torch.randint(len(centres), ()))])

    def _sample(self, split: str) -> dict[Path, SampledScan]:
        samples = {}
        for path in with_progress(self.scans.paths(split), f"Measuring the {split} scans"):
            if sample := sample_scan(self.scans, open_points(path, self.scans.columns)):
                samples[path] = sample
            else:
                warn_of_empty_scan(path)
        if not samples:
            raise InputError(f"{self.scans.root}: no scan of the {split} split has any points.")
        return samples


def _draw(counts: Sequence[int] | np.ndarray) -> int:
    return int(torch.multinomial(torch.tensor(np.sqrt(counts)), 1))
