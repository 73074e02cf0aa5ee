"""What a training step asks of a GPU, counted on the ``meta`` device, which computes nothing."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from dsp_plugins.ops import kernels
from dsp_plugins.ops.kernels import gpu

from .networks import NETWORKS

HEADING = (
    "| Step | Launches | Copies from the host | Of those, blocking | Saved for backward, GiB |\n"
    "|---|--:|--:|--:|--:|"
)
BATCH_SIZE = 16


class Step(NamedTuple):
    name: str
    network: str
    ragged: bool


@dataclass
class Costs:
    launches: int = 0  # Operators that are neither views nor allocations.
    copies: int = 0
    blocking_copies: int = 0
    saved_bytes: int = 0


def cases() -> Iterator[Step]:
    for name, (_, _, points, _, _) in NETWORKS.items():
        yield Step(f"{name}, {BATCH_SIZE} × {points:,}", name, ragged=False)
        yield Step(f"{name}, ragged", name, ragged=True)


def measure(step: Step, options: Namespace) -> str:
    costs = count(step)
    copies = f"{costs.copies} | {costs.blocking_copies}"
    return f"| {step.name} | {costs.launches:,} | {copies} | {costs.saved_bytes / 2**30:.2f} |"


def count(step: Step) -> Costs:
    build, _, points, _, _ = NETWORKS[step.network]
    network, costs, saved = build().to("meta"), Costs(), {}
    sizes = [points - 7 * cloud * step.ragged for cloud in range(BATCH_SIZE)]
    rows = torch.empty(sum(sizes), network.backbone.in_channels, device="meta")
    has_categories = getattr(network.decode_head, "num_categories", 0)
    category = rows.new_zeros(BATCH_SIZE, dtype=torch.long) if has_categories else None

    def launch(*_, **__):
        costs.launches += 1

    def save(x):
        saved[x.untyped_storage()._cdata] = x
        return x

    def tensor(values, make=torch.tensor, **options):  # The dispatcher does not see this copy.
        is_copy = torch.device(options.get("device", "cpu")).type == "meta"
        costs.copies += is_copy
        costs.blocking_copies += is_copy
        return make(values, **options)

    on_any_grid = defaultdict(lambda: launch)
    with (
        patch.object(kernels, "default_for", lambda like: "triton"),
        patch.object(gpu.neighbours, "search_kernel", on_any_grid),
        patch.object(gpu.sampling, "sample_kernel", on_any_grid),
        patch.object(torch, "tensor", tensor),
        torch.autograd.graph.saved_tensors_hooks(save, lambda x: x),
        _Counter(costs),
    ):
        network(rows[:, 3:], rows[:, :3], category=category, sizes=sizes).sum().backward()
    costs.saved_bytes = sum(x.untyped_storage().nbytes() for x in saved.values())
    return costs


class _Counter(TorchDispatchMode):
    def __init__(self, costs: Costs) -> None:
        super().__init__()
        self.costs = costs

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        name, kwargs = operator.overloadpacket.__name__, kwargs or {}
        if name.startswith("checked_"):  # Count what the operator does once its trial is passed.
            with self:
                return getattr(gpu, name.removeprefix("checked_"))(*args)
        if name in ("_to_copy", "to") and args[0].is_cpu:
            self.costs.copies += 1
            self.costs.blocking_copies += not kwargs.get("non_blocking")
        self.costs.launches += not operator.is_view and "empty" not in name and "view" not in name
        return operator(*args, **kwargs)
