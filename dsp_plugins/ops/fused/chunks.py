"""Row-wise work in chunks that fit in the processor's cache."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..execution import runs_eagerly_on_cpu

_VALUES_PER_CHUNK = 1 << 21


def in_chunks(function: Callable[..., Tensor], width: int, *rows: Tensor) -> Tensor:
    """Equals ``function(*rows)``, for a function that treats each row independently.

    ``width`` is the number of columns of its widest temporary. Large temporaries are slow to
    allocate on a CPU. Chunks do not help under autograd, which keeps every temporary.
    """
    step = max(1, _VALUES_PER_CHUNK // width)
    if torch.is_grad_enabled() or not runs_eagerly_on_cpu(rows[0]) or len(rows[0]) <= step:
        return function(*rows)
    out = None
    for start in range(0, len(rows[0]), step):
        part = function(*(values[start : start + step] for values in rows))
        out = part.new_empty(len(rows[0]), *part.shape[1:]) if out is None else out
        out[start : start + step] = part  # Copied while it is still in the cache.
    assert out is not None
    return out
