"""Safe use of files: errors that name them, and writes that never leave half of one."""

import hashlib
import os
import re
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from .errors import InputError

_PARTIAL_NAME = re.compile(r"\.partial-\d+-(.*)", re.DOTALL)
_LONGEST_PLAIN_NAME = 100  # In bytes. It leaves room for a prefix on every file system.


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turns whatever a parser raises into an :class:`InputError` that names the file.

    Args:
        path: The file that is read inside the ``with`` block.
        kind: What the file should be, such as ``"a PLY file"``.
    """
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except MemoryError as error:
        raise InputError(
            f"{path}: does not fit in the free memory. Split it, or use a larger machine."
        ) from error
    except BaseException as error:  # A panic in a Rust library is no Exception.
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise InputError(f"{path}: cannot be read as {kind} ({reason}).") from error


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Puts the name of the file ``path`` before any :class:`InputError` about its contents."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


@contextmanager
def claim_output(path: str | Path) -> Iterator[None]:
    """Reserves an output for this process, from before the work until it has been written.

    Entering creates the output's folder, checks that a file of that name can be written there,
    and removes any partial file that a killed run left for it. The operating system releases
    the claim if the process dies.

    Args:
        path: The file that will be written. It need not exist, and is not touched.

    Raises:
        InputError: If the output cannot be written, or another process has claimed it.
    """
    from filelock import FileLock, Timeout

    path = Path(path)
    lock_path = path.parent / f".lock-{_short_name(path)}"
    with ExitStack() as stack:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):  # Any other error, such as too long a name, counts.
                if not stat.S_ISREG(path.stat().st_mode):
                    raise InputError(f"{path}: is a folder or a device. Name a file.")
            stack.enter_context(FileLock(lock_path, timeout=0))
            stack.callback(_remove_lock, lock_path)
            remove_partial_files(path.parent, path)
            _partial_path(path).touch()
            _partial_path(path).unlink()
        except Timeout:
            raise InputError(
                f"{path}: is being written by another run. Wait for it, or choose another name."
            ) from None
        except OSError as error:
            raise InputError(
                f"{path}: cannot be written ({error.strerror}). Choose another name or folder."
            ) from error
        yield


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yields a hidden path to write, which replaces ``path`` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = _partial_path(path)
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_partial_files(folder: Path, output: Path | None = None) -> None:
    """Removes what :func:`atomic_write` left behind in runs that were killed.

    Args:
        folder: A folder in which no other process is writing those files.
        output: The one output whose partial files are removed. By default, all are.
    """
    for partial in folder.glob(".partial-*"):
        match = _PARTIAL_NAME.fullmatch(partial.name)
        if match and (output is None or match[1] == _short_name(output)):
            partial.unlink(missing_ok=True)


def read_names(path: Path) -> list[str]:
    """Returns the lines of the list file ``path``, without the blank ones."""
    with reading(path, "a list of names"):
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    return [line.strip() for line in lines if line.strip()]


def visible_files(folder: Path, pattern: str) -> list[Path]:
    """Returns the sorted matches of a glob, without hidden files such as macOS's ``._*``."""
    return sorted(path for path in folder.glob(pattern) if not path.name.startswith("."))


def _partial_path(path: Path) -> Path:
    return path.parent / f".partial-{os.getpid()}-{_short_name(path)}"


def _short_name(path: Path) -> str:
    """Stands for the file in hidden names. It keeps the suffix, by which writers pick a format."""
    name = os.fsencode(path.name)
    if len(name) <= _LONGEST_PLAIN_NAME:
        return path.name
    return hashlib.sha256(name).hexdigest()[:32] + path.suffix[:16]


def _remove_lock(path: Path) -> None:
    with suppress(OSError):  # Windows keeps an open file, and filelock removes it there.
        path.unlink()
