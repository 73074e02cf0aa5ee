"""The back ends. Each has the same functions, which take arguments that are already checked."""

from types import ModuleType

from torch import Tensor

from ...errors import InputError
from . import cpu, portable


def select(backend: str | None, like: Tensor) -> ModuleType:
    """The back end of that name, or else the default for the device of ``like``."""
    if backend == "torch" or (backend is None and not like.is_cpu):
        return portable
    if backend not in (None, "numba"):
        raise InputError(f"backend must be 'numba' or 'torch', not {backend!r}.")
    if not like.is_cpu:
        raise InputError(f"The numba back end cannot run on {like.device}: use backend='torch'.")
    return cpu
