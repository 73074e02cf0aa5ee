"""Shapes with z up and with y up, to train a network that tells which way up a shape is."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from ..coordinates import turn_upright
from ..sample import Sample
from ..transforms.general import map_linearly
from .base import PointDataset

_Z_UP_TO_Y_UP = torch.from_numpy(turn_upright(np.eye(3, dtype=np.float32), "-y"))  # It undoes "y".


class EitherWayUp(PointDataset):
    """Holds each shape twice: as it is, with z up, and turned to y up under a class of its own.

    A classifier that is trained on it can be the ``up_finder`` of a :class:`Checkpoint`.

    Args:
        dataset: Labelled shapes with z up. Its transforms run before a shape is turned.

    Example:
        >>> from dsp_plugins.data import GeneratedShapes
        >>> shapes = GeneratedShapes()
        >>> len(EitherWayUp(shapes).classes) == 2 * len(shapes.classes)
        True
    """

    def __init__(self, dataset: PointDataset) -> None:
        super().__init__(with_y_up_classes(dataset.classes), dataset.preprocessing, pipeline=())
        self.dataset = dataset

    def __len__(self) -> int:
        return 2 * len(self.dataset)

    def load(self, index: int) -> Sample:
        number, has_y_up = divmod(index, 2)
        shape = self.dataset[number]
        if not has_y_up:
            return shape
        turned = map_linearly(shape, _Z_UP_TO_Y_UP)
        return replace(turned, label=shape.label + len(self.dataset.classes))


def with_y_up_classes(classes: Sequence[str]) -> tuple[str, ...]:
    """The classes with z up, followed by the same classes with y up."""
    return (*classes, *(f"{name} with y up" for name in classes))
