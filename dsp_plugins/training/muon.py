"""An optimiser that learns more in a short run than AdamW alone."""

from collections.abc import Iterable
from typing import Any

import torch
from mmengine.registry import OPTIMIZERS
from torch import Tensor

_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)  # Five rounds bring singular values near 1.
_ADAMW_STEP = 0.2  # The typical size of an entry of AdamW's update.
_FEWEST_DIRECTIONS = 4  # A thinner matrix, such as a map from xyz, is left to AdamW.


@OPTIMIZERS.register_module()
class MuonAdamW(torch.optim.AdamW):
    """`Muon <https://kellerjordan.github.io/posts/muon>`_ for matrices, and AdamW for the rest.

    Muon steps along the orthogonal matrix nearest to the momentum. The step is scaled to the size
    of AdamW's, so both share ``lr`` and ``weight_decay``. ``torch.optim.Muon`` takes neither
    vectors nor PAConv's banks. A parameter group with ``muon=False`` is left to AdamW.

    Args:
        params: The parameters, or groups of them.
        lr: The learning rate. The default is 0.004.
        weight_decay: The decoupled weight decay. The default is 0.1.

    Example:
        >>> layer = torch.nn.Linear(8, 8)
        >>> optimiser = MuonAdamW(layer.parameters())
        >>> layer(torch.rand(4, 8)).square().mean().backward()
        >>> optimiser.step()
    """

    def __init__(self, params: Iterable, lr: float = 4e-3, weight_decay: float = 0.1) -> None:
        super().__init__(params, lr, weight_decay=weight_decay)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        stepped = {}
        for group in self.param_groups:
            for weight in group["params"] if group.get("muon", True) else ():
                if (
                    weight.grad is not None
                    and weight.dim() > 1
                    and min(weight.shape[-2:]) >= _FEWEST_DIRECTIONS
                ):
                    self._step_matrix(weight, group)
                    stepped[weight], weight.grad = weight.grad, None  # So that AdamW skips it.
        super().step()
        for weight, grad in stepped.items():
            weight.grad = grad

    def _step_matrix(self, weight: Tensor, group: dict[str, Any]) -> None:
        assert weight.grad is not None
        state = self.state[weight]
        if not state:  # AdamW refuses to load a state without a step count.
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
        state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
        direction = _orthogonalised(weight.grad.lerp(state["momentum"], _MOMENTUM).flatten(0, -2))
        size = group["lr"] * _ADAMW_STEP * max(direction.shape) ** 0.5
        weight.mul_(1 - group["lr"] * group["weight_decay"])
        weight.sub_(direction.reshape(weight.shape), alpha=size)


def _orthogonalised(matrix: Tensor) -> Tensor:
    if matrix.size(0) > matrix.size(1):
        return _orthogonalised(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    # bfloat16 is exact enough, but five times slower on the many CPUs that emulate it.
    dtype = torch.bfloat16 if matrix.is_cuda else torch.float32
    x = (matrix / matrix.norm().clamp(min=1e-7)).to(dtype).contiguous()
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
