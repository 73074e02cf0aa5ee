"""Checks that refuse impossible settings when a layer is built, before they cost time or memory."""

import math
from collections.abc import Sequence
from numbers import Integral, Real

from ..errors import InputError

# The largest value of each count. Any other count is a width, or is bounded like one.
_LARGEST = {
    "resolution": 64,
    "num_frequencies": 32,
    "num_kernels": 1024,
    "k": 1 << 16,
    "num_samples": 1 << 24,
}
_LARGEST_WIDTH = 1 << 20


def check_counts(*, smallest: int = 1, **counts: int) -> None:
    """Each value must be a whole number from ``smallest`` to the limit for its name."""
    for name, count in counts.items():
        largest = _LARGEST.get(name, _LARGEST_WIDTH)
        if not isinstance(count, Integral) or not smallest <= count <= largest:
            raise InputError(
                f"{name} must be a whole number from {smallest} to {largest:,}, not {count!r}."
            )


def check_widths(*, may_be_empty: bool = False, **lists: Sequence[int]) -> None:
    """Each value must be a list of layer widths."""
    for name, widths in lists.items():
        if not hasattr(widths, "__len__") or not (len(widths) or may_be_empty):
            raise InputError(f"{name} must be a list of widths, such as (64, 64), not {widths!r}.")
        for width in widths:
            check_counts(**{f"Each width in {name}": width})


def check_finite(*, may_be_zero: bool = False, **numbers: float) -> None:
    """Each value must be a finite, positive number."""
    for name, number in numbers.items():
        is_number = isinstance(number, Real) and math.isfinite(number)
        if not is_number or number < 0 or not (number or may_be_zero):
            bound = "that is not negative" if may_be_zero else "above 0"
            raise InputError(f"{name} must be a finite number {bound}, not {number!r}.")


def check_heads(channels: int, heads: int) -> None:
    check_counts(channels=channels, heads=heads)
    if channels % heads:
        raise InputError(f"heads={heads} must divide the {channels} channels that attend.")
