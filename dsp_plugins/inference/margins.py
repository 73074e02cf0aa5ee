"""The edges of neighbouring tiles, so that a survey's labels show no seams between its files."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from ..data.coordinates import to_metres_with_z_up
from ..data.scenes.point_store import Box, box_around, widened
from ..errors import InputError
from ..files import atomic_write
from .labelled_files import FileLabeller
from .pieces import Cells
from .scoring import grid_of
from .streaming import CHUNK_POINTS

_MOST_OVERLAP = 0.25  # Of a tile's side. Scans that overlap more are separate scenes.


class Margins:
    """Finds each tile's neighbours, and reads the edge of each tile only once.

    Args:
        labeller: How the files are read.
        paths: All files of the survey.
        cache: A folder for the edges, which several processes may share.
        job: Stands for the model and the options, on which the edges depend.
    """

    def __init__(
        self, labeller: FileLabeller, paths: Sequence[Path], cache: Path, job: str
    ) -> None:
        self.labeller = labeller
        self.paths = list(paths)
        self.cache = cache
        self.job = job

    def around(self, path: Path) -> list[Cells]:
        """The cells that other tiles have near this one. A bad neighbour is left out."""
        edges = []
        for neighbour in self._neighbours(self.paths.index(path)):
            with suppress(InputError):  # It is reported when its own turn comes.
                edges += self._edge(neighbour)
        return edges

    @property
    def _reach(self) -> float:
        return grid_of(self.labeller.predictor.network.backbone).reach

    @cached_property
    def _boxes(self) -> np.ndarray:
        boxes = np.full((len(self.paths), 2, 2), np.nan)
        for box, path in zip(boxes, self.paths, strict=True) if len(self.paths) > 1 else ():
            with suppress(InputError):
                box[:] = self._box_of(path)
        return boxes

    def _box_of(self, path: Path) -> Box | float:
        stream, trained = self.labeller.open(path), self.labeller.predictor.preprocessing
        corners = stream.bounds
        if corners is None:
            chunks = (xyz[np.isfinite(xyz).all(1)] for xyz, _ in stream.chunks(CHUNK_POINTS, ()))
            corners = np.array(
                [end(xyz, 0) for xyz in chunks if len(xyz) for end in (np.min, np.max)]
            )
        if not stream.count or not len(corners):
            return np.nan
        unit = "m" if stream.states_unit else self.labeller.unit or trained.unit
        return box_around(to_metres_with_z_up(corners, {}, unit, self.labeller.up or trained.up)[0])

    def _neighbours(self, number: int) -> np.ndarray:
        low, high = self._boxes[:, 0], self._boxes[:, 1]
        overlap = np.minimum(high, high[number]) - np.maximum(low, low[number])
        shorter_side = np.minimum(high - low, (high - low)[number])
        side_by_side = (overlap < _MOST_OVERLAP * shorter_side).any(1)
        return np.flatnonzero((overlap > -self._reach).all(1) & side_by_side)

    def _edge(self, number: int) -> list[Cells]:
        path, boxes = self.paths[number], self._boxes[self._neighbours(number)]
        stamp = repr((self.job, str(path), path.stat().st_mtime_ns, boxes.tolist()))
        cached = self.cache / f"{hashlib.sha256(stamp.encode()).hexdigest()[:32]}.edge"
        if not cached.is_file():
            scan = self.labeller.settle(self.labeller.open(path))
            grid = grid_of(self.labeller.predictor.network.backbone)
            near = [widened(box, grid.reach) for box in boxes]
            edge, _ = Cells.merged([cells for _, cells, _ in scan.cells(grid, near)], grid)
            with atomic_write(cached) as partial, partial.open("wb") as file:
                np.savez(file, **edge._asdict())
        with np.load(cached) as arrays:
            return [Cells(**arrays)] if len(arrays["xyz"]) else []
