"""An optimiser that learns more in a short run than AdamW alone."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from mmengine.registry import OPTIMIZERS
from torch import Tensor
from torch.nn import functional as F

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
        # mmengine makes a group of each parameter. Groups with equal settings step together.
        matrices: list[tuple[Tensor, dict[str, Any]]] = []
        merged: dict[str, dict[str, Any]] = {}
        for group in self.param_groups:
            settings = repr([group[name] for name in self.defaults])
            others = merged.setdefault(settings, {**group, "params": []})["params"]
            for weight in group["params"]:
                if weight.grad is not None and group.get("muon", True) and _is_matrix(weight):
                    matrices.append((weight, group))
                else:
                    others.append(weight)
        if matrices:
            self._step_matrices(*map(list, zip(*matrices, strict=True)))
        groups, self.param_groups = self.param_groups, list(merged.values())
        try:
            super().step()
        finally:
            self.param_groups = groups

    def _step_matrices(self, weights: list[Any], groups: list[Any]) -> None:
        for weight in weights:
            if not self.state[weight]:  # AdamW refuses to load a state without a step count.
                self.state[weight].update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
        gradients = [weight.grad for weight in weights]
        momenta = [self.state[weight]["momentum"] for weight in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        ahead = torch._foreach_lerp(gradients, momenta, _MOMENTUM)
        directions = _orthogonalised([matrix.flatten(0, -2) for matrix in ahead])
        torch._foreach_mul_(weights, [1 - group["lr"] * group["weight_decay"] for group in groups])
        for weight, direction, group in zip(weights, directions, groups, strict=True):
            size = group["lr"] * _ADAMW_STEP * max(direction.shape) ** 0.5
            weight.sub_(direction.reshape(weight.shape), alpha=size)


def _is_matrix(weight: Tensor) -> bool:
    return weight.dim() > 1 and min(weight.shape[-2:]) >= _FEWEST_DIRECTIONS


def _orthogonalised(matrices: list[Tensor]) -> list[Tensor]:
    """The nearest orthogonal matrix to each. They are worked out in as few batches as pays."""
    wide = [matrix.T if matrix.size(0) > matrix.size(1) else matrix for matrix in matrices]
    batches = defaultdict(list)
    for number, matrix in enumerate(wide):
        # Padding with zeros changes nothing, and on a GPU it costs less than a further batch.
        shape = [-(-size // 256) * 256 for size in matrix.shape] if matrix.is_cuda else matrix.shape
        batches[matrix.device, tuple(shape)].append(number)
    for (_, (rows, columns)), numbers in batches.items():
        padded = [
            F.pad(wide[n], (0, columns - wide[n].size(1), 0, rows - wide[n].size(0)))
            for n in numbers
        ]
        for number, result in zip(numbers, _newton_schulz(torch.stack(padded)), strict=True):
            wide[number] = result[: wide[number].size(0), : wide[number].size(1)]
    pairs = zip(wide, matrices, strict=True)
    return [result if result.shape == matrix.shape else result.T for result, matrix in pairs]


def _newton_schulz(batch: Tensor) -> Tensor:
    a, b, c = _NEWTON_SCHULZ
    # bfloat16 is exact enough, but five times slower on the many CPUs that emulate it.
    dtype = torch.bfloat16 if batch.is_cuda else torch.float32
    x = (batch / batch.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)).to(dtype)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
