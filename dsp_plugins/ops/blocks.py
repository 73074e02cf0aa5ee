"""Row-wise work in blocks that stay in the cache."""

from collections.abc import Callable

import torch
from torch import Tensor

from .execution import runs_eagerly_on_cpu

_BLOCK_VALUES = 1 << 21


def in_blocks(function: Callable[..., Tensor], width: int, *rows: Tensor) -> Tensor:
    """``function(*rows)``, whose rows are independent and whose widest temporary is ``width``.

    Large temporaries cost a CPU fresh pages. Autograd would keep them all the same.
    """
    step = max(1, _BLOCK_VALUES // width)
    if torch.is_grad_enabled() or not runs_eagerly_on_cpu(rows[0]) or len(rows[0]) <= step:
        return function(*rows)
    blocks = zip(*(values.split(step) for values in rows), strict=True)
    return torch.cat([function(*block) for block in blocks])
