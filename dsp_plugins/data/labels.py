"""Between the codes in a file and class numbers."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..errors import InputError
from .sample import IGNORED

LabelMap = Mapping[int, str | None]  # The class name of each code; None to ignore the code.


def number_labels(
    codes: np.ndarray, classes: Sequence[str], label_map: LabelMap | None = None
) -> np.ndarray:
    """The class of each code. With no map, code ``n`` is ``classes[n]``, and no other may occur.

    NaN, which CloudCompare writes for points that had no label before a merge, is ignored.
    """
    return look_up_classes(codes, class_of_code(classes, label_map))


def class_of_code(classes: Sequence[str], label_map: LabelMap | None) -> dict[int, int]:
    """The class number of each code that the map lists, or ``IGNORED``."""
    label_map = dict(enumerate(classes)) if label_map is None else label_map
    if unknown := [name for name in label_map.values() if name not in (None, *classes)]:
        raise InputError(f"label_map names {unknown[0]!r}, which is not among the classes.")
    return {
        int(float(code)): IGNORED if name is None else classes.index(name)
        for code, name in label_map.items()
    }


def look_up_classes(codes: np.ndarray, numbers: Mapping[int, int]) -> np.ndarray:
    """Replaces each code by its entry in ``numbers``, and refuses a code that has none."""
    found, place, counts = np.unique(codes, return_inverse=True, return_counts=True)
    unknown = [
        f"{code:g} ({count:,} points)"
        for code, count in zip(found.tolist(), counts.tolist(), strict=True)
        if code not in numbers and not np.isnan(code)
    ]
    if unknown:
        raise InputError(
            f"has labels of no class: {', '.join(unknown[:8])}. Give label_map a class name for "
            "each code, or None to ignore it."
        )
    classes = np.array([numbers.get(code, IGNORED) for code in found.tolist()], np.int16)
    return classes[place].reshape(codes.shape)


def class_codes(classes: Sequence[str], label_map: LabelMap | None) -> tuple[int, ...]:
    """The code that each class is written as: the first that the map lists for it.

    A class that the map does not name gets the lowest code that is still free.
    """
    numbers = class_of_code(classes, label_map)
    first = {number: code for code, number in reversed(numbers.items())}
    free = (code for code in range(len(numbers) + len(classes)) if code not in numbers)
    return tuple(first[number] if number in first else next(free) for number in range(len(classes)))
