"""Checks of what a file's header promises, made before any memory is allocated for it."""

from pathlib import Path

from ...errors import InputError

MAX_POINTS = 1_000_000_000


def damaged(path: Path, symptom: str) -> InputError:
    """Returns the error for a file that contradicts its own format."""
    return InputError(f"{path}: is cut off or damaged. {symptom} Get the file again.")


def check_claim(path: Path, count: int, least_bytes: float) -> None:
    """Refuses a count of points that the file is too small to hold, or that is past the limit.

    Args:
        path: The file.
        count: The number of points that its header states.
        least_bytes: The smallest size of a file that holds them.
    """
    size = path.stat().st_size
    if count < 0 or least_bytes > size:
        raise damaged(
            path, f"Its header promises {count:,} points, which its {size:,} bytes do not hold."
        )
    if count > MAX_POINTS:
        raise InputError(f"{path}: has {count:,} points; the limit is {MAX_POINTS:,}. Split it.")
