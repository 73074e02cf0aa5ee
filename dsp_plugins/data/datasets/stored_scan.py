"""One training scan in a temporary file, and the crops that are read from it."""

from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import torch

from ...files import blaming
from ...ops import grid_subsample
from ..features import feature_table, with_values
from ..io import PointStream, field_name, open_points
from ..preprocessing import Preprocessing
from ..sample import Sample
from ..scenes.point_store import PointStore, widened
from ..scenes.profile import random_rows
from ..scenes.scene import Scene, usable_rows
from ..scenes.statistics import ScanStatistics
from ..scenes.stream_sample import sample_of_stream
from .labelled_scans import LabelledScans

_CHUNK_POINTS = 2_000_000
_THINNING = (0.6, 0.6, 0.25)  # One point is kept in each box of this many of the network's cells.
_TILE_CELLS, _WIDEST_CROP_CELLS = 16, 320
_CENTRES = 512  # Of each class, from each chunk.


class SampledScan(NamedTuple):
    """A sample of a scan as a scene, the points that it stands for, and its statistics."""

    scene: Scene
    total: int
    statistics: ScanStatistics


def sample_scan(scans: LabelledScans, stream: PointStream) -> SampledScan | None:
    """Measures a file without holding it, or returns ``None`` if it has no usable point."""
    sample = sample_of_stream(stream, scans.settings.features)
    if not sample.total:
        return None
    with blaming(stream.path):
        scene = Scene.of(
            *scans.converted(sample.xyz, sample.fields, stream.states_unit), scans.unscaled
        )
    return SampledScan(scene, sample.total, ScanStatistics.of(scene, sample.total))


class StoredScan:
    """A scan's points, features and labels, thinned to a little finer than the network's cells.

    Attributes:
        class_counts: The number of stored points of each class.
        centres: For each class, the x and y of some of its points.
    """

    def __init__(
        self,
        scans: LabelledScans,
        path: Path,
        sample: Scene,
        preprocessing: Preprocessing,
        file: IO[bytes],
    ) -> None:
        assert preprocessing.cell_size is not None
        self.preprocessing, self.cell_size = preprocessing, preprocessing.cell_size
        self.store = PointStore(file, _TILE_CELLS * self.cell_size)
        self.class_counts = np.zeros(len(scans.classes), np.int64)
        self.centres = [np.zeros((0, 2)) for _ in scans.classes]
        sample.prepare_as(preprocessing)
        stream = open_points(path, scans.columns)
        wanted = [*preprocessing.features, "withheld", field_name(scans.label_field)]
        with blaming(path):
            scans.check_label_field(stream.template.fields)
            for chunk in stream.chunks(_CHUNK_POINTS, wanted):
                xyz, fields = scans.converted(*chunk, stream.states_unit)
                usable = usable_rows(xyz, fields)
                x = feature_table(with_values(sample.features, fields, len(xyz)), len(xyz))
                values = x[usable, : x.shape[1] - len(sample.features)]
                self._add(xyz[usable], values, scans.labels(fields, usable))
        self.tile_centres, self.tile_counts = self.store.tiles()

    def crop(self, centre: np.ndarray) -> Sample:
        """The points that are nearest to this x and y, measured from there."""
        count = self.preprocessing.num_points
        distance = np.abs(self.tile_centres - centre).max(1)
        order = np.argsort(distance)
        enough = np.searchsorted(self.tile_counts[order].cumsum(), count).clip(max=len(order) - 1)
        radius = min(
            distance[order[enough]] + self.store.tile_size, _WIDEST_CROP_CELLS / 2 * self.cell_size
        )
        box = widened(np.array([centre, centre]), radius)
        records = np.concatenate([records for _, records in self.store.within(box)])
        xyz = records["xyz"] - [*centre, records["xyz"][0, 2]]
        if len(xyz) > count:
            nearest = np.sort(np.argpartition(np.maximum(*np.abs(xyz[:, :2]).T), count)[:count])
            records, xyz = records.take(nearest), xyz.take(nearest, 0)
        return Sample(
            torch.from_numpy(xyz.astype(np.float32)),
            torch.from_numpy(records["x"].copy()),
            torch.from_numpy(records["label"].astype(np.int64)),
            self.preprocessing.features,
        )

    def _add(self, xyz: np.ndarray, x: np.ndarray, labels: np.ndarray) -> None:
        cells = grid_subsample(torch.from_numpy(xyz), [self.cell_size * side for side in _THINNING])
        # A box stands for the mean of its points, with the label of the one that comes last.
        label = np.empty(len(cells.pos), labels.dtype)
        label[cells.inverse.numpy()] = labels
        xyz = cells.pos.numpy()
        self.store.add(xyz=xyz, x=cells.mean(torch.from_numpy(x)).numpy(), label=label)
        for number in np.unique(label[label >= 0]):
            rows = np.flatnonzero(label == number)
            self.class_counts[number] += len(rows)
            chosen = xyz[rows[random_rows(len(rows), _CENTRES)], :2]
            self.centres[number] = np.concatenate([self.centres[number], chosen])
