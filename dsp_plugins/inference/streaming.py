"""Labelling a file that need not fit in memory, whatever the order of its points.

One pass reduces each chunk of points to cells and stores those on disk by their place. The
network then takes the cells piece by piece, and each point gets the label of its cell.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from ..data.coordinates import to_metres_with_z_up
from ..data.features import Feature, feature_table, with_values
from ..data.io import PointStream
from ..data.sample import IGNORED
from ..data.scenes.point_store import Box, PointStore, box_around, is_inside, widened
from ..data.scenes.scene import usable_rows
from . import pieces
from .pieces import Cells, Grid, score_cells, split_into_boxes
from .prediction import Prediction
from .predictor import Predictor
from .scoring import grid_of

CHUNK_POINTS = 500_000  # Larger chunks fall out of the cache.
_PIECES_READ_AT_ONCE = 2  # In a file of random order, most cells are stored several times.
_TILE_CELLS = 32
_NO_CELL = np.iinfo(np.uint32).max


@dataclass(frozen=True)
class OpenScan:
    """A file, with what has been settled about it: its unit, its up axis and its scales."""

    stream: PointStream
    unit: str
    up: str
    features: Mapping[str, Feature]

    def cells(
        self, grid: Grid, boxes: Sequence[Box] | None = None
    ) -> Iterator[tuple[np.ndarray, Cells, np.ndarray]]:
        """For each chunk: which points are used, their cells, and the cell of each of them.

        With ``boxes``, only the points inside any of them are used.
        """
        for xyz, fields in self.stream.chunks(CHUNK_POINTS, [*self.features, "withheld"]):
            xyz, converted = to_metres_with_z_up(xyz, fields, self.unit, self.up)
            used = usable_rows(xyz, converted)
            if boxes is not None:
                used &= np.any([is_inside(xyz, box) for box in boxes], 0)
            if not used.all():
                xyz, converted = (
                    xyz[used],
                    {name: values[used] for name, values in converted.items()},
                )
            x = feature_table(with_values(self.features, converted, len(xyz)), len(xyz))
            yield used, *Cells.of_points(xyz, x, grid)


def label_stream(
    predictor: Predictor,
    scan: OpenScan,
    scratch_folder: Path,
    margin: Sequence[Cells] = (),
    advance: Callable[[float], object] = lambda share: None,
) -> Prediction:
    """The label and confidence of every point of a file.

    Args:
        predictor: One of a whole-scene network.
        scan: The file.
        scratch_folder: Where the cells are stored meanwhile, in a file that has no name.
        margin: Cells of neighbouring files, which the network sees but does not label.
        advance: Is called with each further share of the work that is done.
    """
    grid = grid_of(predictor.network.backbone)
    with TemporaryFile(dir=scratch_folder) as file, TemporaryFile(dir=scratch_folder) as row_file:
        store = PointStore(file, _TILE_CELLS * grid.finest_cell[0])
        for used, cells, cell_of_point in scan.cells(grid):
            row_of_point = np.full(len(used), _NO_CELL, np.uint32)
            row_of_point[used] = store.add(**cells._asdict())[cell_of_point]
            row_file.write(row_of_point.data)  # Not needed until the network has freed its memory.
            advance(0.3 * len(used) / scan.stream.count)
        # The last entry stays unlabelled, and stands for the points that are in no cell.
        cell_labels = np.full(store.count + 1, IGNORED, np.int16)
        cell_confidence = np.zeros(store.count + 1, np.float32)
        for rows, best, label in _label_store(predictor, store, grid, margin):
            cell_labels[rows], cell_confidence[rows] = label, best
            advance(0.7 * len(rows) / store.count)

        count = scan.stream.count
        labels, confidence = np.empty(count, np.int16), np.empty(count, np.float32)
        row_file.seek(0)
        for start in range(0, count, CHUNK_POINTS):
            rows = np.frombuffer(row_file.read(4 * CHUNK_POINTS), np.uint32).astype(np.int64)
            points = slice(start, start + len(rows))
            cell_labels.take(rows, out=labels[points], mode="clip")
            cell_confidence.take(rows, out=confidence[points], mode="clip")
    return Prediction(labels, np.zeros((count, 0)), predictor.class_names, confidence)


def _label_store(
    predictor: Predictor, store: PointStore, grid: Grid, margin: Sequence[Cells]
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yields rows of the store, with the confidence and the label of each."""
    most = _PIECES_READ_AT_ONCE * pieces.CELLS_IN_A_PIECE
    for box in split_into_boxes(*store.tiles(), most, grid) if store.count else ():
        seen = widened(box, grid.reach)
        found = list(store.within(seen))
        if not found:
            continue
        rows = np.concatenate([rows for rows, _ in found])
        parts = [Cells(records["xyz"], records["x"], records["weight"]) for _, records in found]
        # The tile's own extent keeps the network from labelling its neighbours' cells.
        own = np.concatenate([box_around(part.xyz) for part in parts])
        own = widened(box_around(own), grid.finest_cell[0])
        wanted = np.array([np.maximum(box[0], own[0]), np.minimum(box[1], own[1])])
        parts += [Cells(*(values[is_inside(part.xyz, seen)] for values in part)) for part in margin]
        cells, place = Cells.merged(parts, grid)
        del found, parts
        labels, confidence = (
            np.full(len(cells.xyz), IGNORED, np.int16),
            np.zeros(len(cells.xyz), np.float32),
        )
        for scored, scores in score_cells(predictor.logits, cells, grid, predictor.device, wanted):
            confidence[scored], labels[scored] = (values.numpy() for values in scores.max(1))
        place = place[: len(rows)]
        done = np.flatnonzero(labels[place] != IGNORED)
        yield rows[done], confidence[place[done]], labels[place[done]]
