"""A cache of arrays that are slow to compute from their source files."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from ...files import atomic_write, reading
from .records import save_array


def cached_array(
    sources: Sequence[Path],
    recipe: object,
    make: Callable[[], np.ndarray],
    folder: str | Path | None,
) -> np.ndarray:
    """Returns ``make()``, from the cache unless a source or the recipe has changed.

    Args:
        sources: The files that the array is computed from. They are never written to.
        recipe: Any other input of the computation. Its ``repr`` is part of the cache key.
        make: The function that computes the array.
        folder: Where the cache lies, or ``None`` for the user's cache folder.
    """
    from platformdirs import user_cache_path

    stamps = [(str(p.resolve()), p.stat().st_size, p.stat().st_mtime_ns) for p in sources]
    digest = hashlib.sha256(repr((recipe, stamps)).encode()).hexdigest()
    path = Path(folder or user_cache_path("dsp_plugins") / "data") / f"{digest[:32]}.npy"
    if path.is_file():
        with reading(path, "cached data; delete it"):
            return np.load(path)
    array = make()
    with atomic_write(path) as partial:
        save_array(partial, array)
    return array
