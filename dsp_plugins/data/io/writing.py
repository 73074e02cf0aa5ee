"""Writing a file's points back with further columns, after checking that it will succeed."""

import shutil
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from ...errors import InputError
from ...files import atomic_write
from .columns import Columns, field_name
from .formats import FORMATS, format_of
from .point_file import Copier, PointFile
from .point_stream import PointStream

_LABEL_COLUMNS: Mapping[str, DTypeLike] = {"label": np.int16, "confidence": np.float32}
_LAS_SUFFIXES = {".las", ".laz"}


def writer_for(
    points: PointFile | PointStream,
    path: str | Path,
    added: Mapping[str, DTypeLike] | None = None,
    largest: Mapping[str, float] | None = None,
) -> Callable[[Columns], None]:
    """Returns a function that writes ``points`` to ``path`` with further columns, atomically.

    Whether the output can hold the points and the columns is checked now, before any work.
    In its own format a file keeps everything. In another, it keeps its numeric columns and its
    unit, and in PLY and NPZ its faces too.

    A column that is in the way of an added one is renamed ``<name>_original``. In LAS, an added
    column with the name of a standard field, such as ``classification``, goes into that field,
    and a negative code leaves the point's old one in place.

    Args:
        points: What :func:`read_points` or :func:`open_points` returned.
        path: The output, whose suffix gives its format.
        added: The type of each column that will be added. By default these are ``label``
            (int16) and ``confidence`` (float32).
        largest: The largest value of any added column for which it is known in advance
            (default: none).

    Returns:
        A function that takes a mapping from names to arrays with one value for each point. The
        arrays are read a chunk at a time, so they may be memory-mapped.

    Raises:
        InputError: If the format cannot be written, or cannot hold the columns.
    """
    stream, path = PointStream.of(points), Path(path)
    in_own_format = _is_own_format(stream, path.suffix.lower())
    check, write_to = _copier(stream) if in_own_format else _converter(stream, path)
    types = _LABEL_COLUMNS if added is None else added
    check(path, {name: _example(name, dtype, largest or {}) for name, dtype in types.items()})

    def write(columns: Columns) -> None:
        columns = {name: np.asarray(values) for name, values in columns.items()}
        for name, values in columns.items():
            if values.shape[:1] != (stream.count,):
                raise InputError(
                    f"{name} has shape {values.shape}, but {stream.path} has {stream.count} points."
                )
        check(path, columns)
        with atomic_write(path) as partial_path:
            write_to(partial_path, columns)
            if in_own_format and path.suffix.lower() in _LAS_SUFFIXES:
                _copy_waveform_file(stream.path, path)

    return write


def write_points(path: str | Path, columns: Columns, faces: np.ndarray | None = None) -> None:
    """Writes a new PLY, NPY, NPZ or text file.

    Args:
        path: The output, whose suffix gives its format.
        columns: One array for each column, including ``x``, ``y`` and ``z``.
        faces: (F, 3) vertex indices of triangles, for PLY and NPZ. By default there are none.
    """
    writer_for(PointFile.of(Path(path), columns, faces), path, {})({})


def labelled_name(path: Path) -> Path:
    """Returns where the prediction for the file ``path`` goes by default."""
    return path.with_stem(f"{path.stem}_labelled")


def _is_own_format(stream: PointStream, suffix: str) -> bool:
    suffixes = {stream.path.suffix.lower(), suffix}
    return stream.copy_with is not None and (len(suffixes) == 1 or suffixes == _LAS_SUFFIXES)


def _copier(stream: PointStream) -> tuple[Copier, Copier]:
    """Returns the functions that check and write a copy in the file's own format."""
    assert stream.copy_with is not None
    return stream.template.check_copy or (lambda path, added: None), stream.copy_with


def _converter(stream: PointStream, path: Path) -> tuple[Copier, Copier]:
    """Returns the functions that check and write the points in the format of ``path``."""
    own = stream.path.suffix.lower()
    if not _can_write(path.suffix):
        suffixes = [s for s in FORMATS if _can_write(s) or _is_own_format(stream, s)]
        raise InputError(f"{path}: {stream.path.name} can be written as {' '.join(suffixes)}.")
    not_numbers = [
        f"the column {name}"
        for name, values in stream.template.columns.items()
        if values.dtype.kind not in "biuf" or values.itemsize > 8
    ]
    if lost := stream.template.unconvertible or " and ".join(not_numbers):
        raise InputError(f"{path}: cannot hold {lost} of {stream.path}. Write a {own} file.")
    module = format_of(path.suffix)
    check = getattr(module, "check", lambda points, path, added: None)
    return partial(check, stream), partial(module.write, stream)


def _can_write(suffix: str) -> bool:
    return suffix.lower() in FORMATS and hasattr(format_of(suffix), "write")


def _example(name: str, dtype: DTypeLike, largest: Mapping[str, float]) -> np.ndarray:
    """Returns one value that stands for an added column in the checks."""
    if field_name(name) in ("x", "y", "z", "") or np.dtype(dtype).kind not in "biuf":
        raise InputError(f"An added column must hold numbers, and cannot be called {name!r}.")
    value = np.array([largest.get(name, 0)])
    if np.dtype(dtype).kind != "f" and value.astype(dtype) != value:
        raise InputError(f"{name} goes up to {value[0]}, which {np.dtype(dtype)} cannot hold.")
    return value.astype(dtype)


def _copy_waveform_file(source: Path, output: Path) -> None:
    """Readers look for a LAS file's external waveforms under its own name, so they follow it."""
    waveforms, copy = source.with_suffix(".wdp"), output.with_suffix(".wdp")
    if waveforms.is_file() and waveforms.resolve() != copy.resolve():
        with atomic_write(copy) as partial_path:
            shutil.copyfile(waveforms, partial_path)
