"""The fields that follow the standard ones in a LAS point, and the record that describes them."""

from pathlib import Path

import numpy as np

from ...limits import damaged
from .header import Header

RECORD_KEY = (b"LASF_Spec", 4)
DESCRIPTOR = np.dtype([
    ("reserved", "V2"), ("type", "u1"), ("options", "u1"), ("name", "S32"), ("unused", "V4"),
    ("no_data", "V24"), ("min", "u1", 24), ("max", "u1", 24),
    ("scale", "<f8", 3), ("offset", "<f8", 3), ("description", "S32"),
])  # fmt: skip

# Types 1 to 10. Types 11 to 30 are pairs and triples of them, and type 0 is plain bytes.
_TYPES = ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8")
_HAS_MIN_AND_MAX, _HAS_SCALE, _HAS_OFFSET = 2 | 4, 8, 16
_MOST_PLAIN_BYTES = 255


def read_descriptors(path: Path, header: Header, size: int) -> np.ndarray:
    """Returns descriptors that cover all ``size`` extra bytes of a point, described or not."""
    descriptors = np.frombuffer(b"".join(header.data(RECORD_KEY)) if size else b"", DESCRIPTOR)
    undescribed = size - sum(type_of(descriptor).itemsize for descriptor in descriptors)
    if undescribed < 0:
        raise damaged(path, "Its points are too small for the fields that it describes.")
    plain = np.zeros(-(-undescribed // _MOST_PLAIN_BYTES), DESCRIPTOR)
    plain["name"] = b"ExtraBytes"
    plain["options"] = np.minimum(np.arange(undescribed, 0, -_MOST_PLAIN_BYTES), _MOST_PLAIN_BYTES)
    return np.concatenate([descriptors, plain])


def name_of(descriptor: np.void) -> str:
    return descriptor["name"].partition(b"\0")[0].decode(errors="replace")


def type_of(descriptor: np.void) -> np.dtype:
    """Returns the type of a field, which has a shape if the field has several values."""
    if descriptor["type"] > 3 * len(_TYPES):
        raise ValueError(f"its field {name_of(descriptor)} has an unknown type")
    further, index = divmod(int(descriptor["type"]) - 1, len(_TYPES))
    code, width = (
        ("u1", int(descriptor["options"])) if further < 0 else (_TYPES[index], further + 1)
    )
    return np.dtype((f"<{code}", () if width == 1 else (width,)))


def scaled(descriptor: np.void, values: np.ndarray) -> np.ndarray:
    """Applies a field's scale and offset, if it has them, to its stored values."""
    options = descriptor["options"] if descriptor["type"] else 0
    width = values.shape[1] if values.ndim == 2 else 1
    if options & _HAS_SCALE:
        values = values * descriptor["scale"][:width]
    if options & _HAS_OFFSET:
        values = values + descriptor["offset"][:width]
    return values


def describe(name: str, dtype: np.dtype, extremes: list[float]) -> np.ndarray:
    """Returns the descriptor of a new field, as an array of one.

    Args:
        name: The field's name.
        dtype: The type of its values.
        extremes: Values among which are its minimum and maximum. It is empty if there are none.
    """
    descriptor = np.zeros(1, DESCRIPTOR)
    descriptor["name"], descriptor["type"] = name.encode(), _TYPES.index(dtype.str[1:]) + 1
    if extremes:
        descriptor["options"] = _HAS_MIN_AND_MAX
        for key, value in (("min", min(extremes)), ("max", max(extremes))):
            descriptor[key][0, :8] = np.array([value], f"<{dtype.kind}8").view(np.uint8)
    return descriptor
