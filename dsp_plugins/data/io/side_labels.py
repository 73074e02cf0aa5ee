"""Labels that a data set keeps in a file beside the points."""

from pathlib import Path

import numpy as np

from ...errors import InputError
from .columns import Columns, extended


def with_side_labels(columns: Columns, path: Path, labels: np.ndarray) -> dict[str, np.ndarray]:
    """Adds the ``labels`` that were read from the side file ``path`` as the column ``label``."""
    count = len(next(iter(columns.values())))
    if len(labels) != count:
        raise InputError(
            f"{path}: has {len(labels):,} labels for {count:,} points. Replace it with the "
            "labels of this scan, or move it away."
        )
    return extended(columns, {"label": labels})
