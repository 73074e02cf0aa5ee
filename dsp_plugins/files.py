"""Safe use of files: errors that name them, and writes that never leave half of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import InputError

MAX_POINTS = 1_000_000_000


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turns whatever a parser raises into an error that names the file."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise InputError(
            f"{path}: cannot be read as {kind} ({reason}). If it is damaged, get it again."
        ) from error


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Puts the file's name before any complaint about what it holds."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yields a path to write, which becomes ``path`` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_names(path: Path) -> list[str]:
    """The lines of a list file, without the blank ones."""
    with reading(path, "a list of names"):
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    return [line.strip() for line in lines if line.strip()]


def visible_files(folder: Path, pattern: str) -> list[Path]:
    """The matches in order, less hidden files such as the ``._*`` that macOS leaves."""
    return sorted(path for path in folder.glob(pattern) if not path.name.startswith("."))


def check_claim(path: Path, count: int, least_bytes: float) -> None:
    """Refuses a header's count, before anything is allocated for it."""
    if count < 0 or least_bytes > path.stat().st_size:
        raise InputError(
            f"{path}: is cut off. Its header promises {count:,} points, which do not fit in its "
            f"{path.stat().st_size:,} bytes. Get the file again."
        )
    if count > MAX_POINTS:
        raise InputError(f"{path}: has {count:,} points; the limit is {MAX_POINTS:,}. Split it.")
