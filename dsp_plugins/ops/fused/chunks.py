"""Row-wise work in chunks that fit in the processor's cache."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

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
    chunks = zip(*(values.split(step) for values in rows), strict=True)
    return torch.cat([function(*chunk) for chunk in chunks])


def fused_feed_forward(network: nn.Sequential, x: Tensor) -> Tensor:
    """Equals ``narrow(activate(widen(norm(x))))`` for the four modules of ``network``."""
    norm, widen, activate, narrow = network
    return in_chunks(lambda rows: narrow(activate(widen(rows))), 4 * x.size(1), norm(x))
