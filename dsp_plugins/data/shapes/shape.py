"""One object, from a file or from arrays, as a network's input."""

from collections.abc import Mapping

import numpy as np
import torch

from ..features import select_features
from ..io import PointFile
from ..preprocessing import Preprocessing, to_unit_ball
from ..sample import Sample
from .surface import sample_surface


def shape_points(file: PointFile, count: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """A cloud's own points and fields; or for a mesh, ``count`` from its surface, with normals."""
    if file.faces is None or not len(file.faces):
        return file.xyz, file.fields
    xyz, normal, face = sample_surface(file.xyz[file.faces], count, np.random.default_rng(0))
    corner = file.faces[face, 0]
    return xyz, {name: values[corner] for name, values in file.fields.items()} | {"normal": normal}


def shape_sample(
    xyz: np.ndarray, fields: Mapping[str, np.ndarray], preprocessing: Preprocessing, label: int = -1
) -> Sample:
    """The finite points, all of them, in the unit ball."""
    finite = np.flatnonzero(np.isfinite(xyz).all(1))
    features = select_features(fields, preprocessing, len(xyz))
    pos = to_unit_ball(xyz[finite])
    x = np.concatenate([pos[:, :0], *(feature.at(finite) for feature in features.values())], 1)
    return Sample(
        torch.from_numpy(pos), torch.from_numpy(x), torch.tensor(label), preprocessing.features
    )
