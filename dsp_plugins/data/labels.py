"""From the codes in a file to class numbers."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..errors import InputError
from .scenes.scene import IGNORED

LabelMap = Mapping[int, str | None]  # The class name of each code; None to ignore the code.


def number_labels(
    codes: np.ndarray, classes: Sequence[str], label_map: LabelMap | None = None
) -> np.ndarray:
    """The class of each code. With no map, code ``n`` is ``classes[n]``, and no other may occur."""
    label_map = dict(enumerate(classes)) if label_map is None else label_map
    if strangers := [name for name in label_map.values() if name not in (None, *classes)]:
        raise InputError(f"label_map names {strangers[0]!r}, which is not among the classes.")
    numbers = {
        float(code): IGNORED if name is None else classes.index(name)
        for code, name in label_map.items()
    }
    found, place, counts = np.unique(codes, return_inverse=True, return_counts=True)
    unknown = [
        f"{code:g} ({count:,} points)"
        for code, count in zip(found.tolist(), counts.tolist(), strict=True)
        if code not in numbers
    ]
    if unknown:
        raise InputError(
            f"has labels of no class: {', '.join(unknown[:8])}. Give label_map a class name for "
            "each code, or None to ignore it."
        )
    class_of_code = np.array([numbers[code] for code in found.tolist()], np.int16)
    return class_of_code[place].reshape(codes.shape)
