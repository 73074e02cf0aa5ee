"""One object, from a file or from arrays, as a network's input."""

from collections.abc import Mapping

import numpy as np
import torch

from ...errors import InputError
from ..features import select_features
from ..io import PointFile
from ..preprocessing import Preprocessing
from ..sample import IGNORED, Sample
from .surface import sample_surface
from .unit_ball import belongs_to_object, to_unit_ball


def shape_points(file: PointFile, count: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """A cloud's own points and fields; or for a mesh, ``count`` from its surface, with normals."""
    if file.faces is None or not len(file.faces):
        return file.xyz, file.fields
    xyz, normal, face = sample_surface(file.xyz[file.faces], count, np.random.default_rng(0))
    corner = file.faces[face, 0]
    return xyz, {name: values[corner] for name, values in file.fields.items()} | {"normal": normal}


def shape_sample(
    xyz: np.ndarray,
    fields: Mapping[str, np.ndarray],
    preprocessing: Preprocessing,
    label: int = IGNORED,
) -> tuple[Sample, np.ndarray]:
    """The object in the unit ball, and which rows it has: all but strays and those not finite."""
    kept = np.isfinite(xyz).all(1)
    if not kept.any():
        raise InputError("has no points with a finite position.")
    kept[kept] = belongs_to_object(xyz[kept])
    rows, pos = np.flatnonzero(kept), to_unit_ball(xyz[kept])
    features = select_features(fields, preprocessing, len(xyz))
    x = np.concatenate([pos[:, :0], *(feature.at(rows) for feature in features.values())], 1)
    tensors = torch.from_numpy(pos), torch.from_numpy(x), torch.tensor(label)
    return Sample(*tensors, preprocessing.features), kept
