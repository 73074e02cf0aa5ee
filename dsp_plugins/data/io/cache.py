"""Arrays that are slow to make from their source files. Those are never written to."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from ...files import atomic_write, reading


def cached_array(
    sources: Sequence[Path],
    recipe: object,
    make: Callable[[], np.ndarray],
    folder: str | Path | None,
) -> np.ndarray:
    """``make()``, from ``folder`` or the user's cache unless a source or the recipe has changed."""
    from platformdirs import user_cache_path

    stamps = [(str(p.resolve()), p.stat().st_size, p.stat().st_mtime_ns) for p in sources]
    digest = hashlib.sha256(repr((recipe, stamps)).encode()).hexdigest()
    path = Path(folder or user_cache_path("dsp_plugins") / "data") / f"{digest[:32]}.npy"
    if path.is_file():
        with reading(path, "cached data; delete it"):
            return np.load(path)
    array = make()
    with atomic_write(path) as partial:
        np.save(partial, array)
    return array
