"""Our networks alone: ten times the points, ragged batches, bfloat16, and the products' floor."""

from collections.abc import Iterator
from functools import partial

import torch
from torch.utils.flop_counter import FlopCounterMode

from dsp_plugins.ops.fused.linear import linear

from . import inputs
from .networks import NETWORKS, forward, step
from .timing import Case, seconds


def cases() -> Iterator[Case]:
    rate = _best_flops_per_second()
    for name, (build, load, _, _) in NETWORKS.items():
        network = build()
        dense = load(10)
        one, ten = _call(network, dense[:1]), _call(network, dense)
        parameters = sum(parameter.numel() for parameter in network.parameters())
        floor = 1e3 * _flops(network, dense[:1]) / rate
        yield Case(
            f"{name}, 1 cloud ({parameters:,} parameters, floor {floor:.1f} ms)",
            forward(network, one),
            {},
        )
        yield Case(f"{name}, 10 clouds", forward(network, ten), {})
        yield Case(
            f"{name}, 10 ragged clouds, 5/8 of the points",
            forward(network, _call(network, inputs.ragged(dense))),
            {},
        )
        yield Case(
            f"{name}, the 10 as one cloud",
            forward(network, _call(network, [dense.flatten(0, 1)])),
            {},
        )
        few = _call(network, dense[:4])
        mixed = step(network, torch.autocast("cpu")(few))
        yield Case(f"{name}, step on 4 in bfloat16", mixed, {"float32": step(network, few)})


def _call(network, clouds):
    rows = torch.cat(list(clouds))
    wants_category = getattr(network.decode_head, "num_categories", 0)
    category = rows.new_zeros(len(clouds), dtype=torch.long) if wants_category else None
    return partial(
        network, rows[:, 3:], rows[:, :3], category=category, sizes=[len(c) for c in clouds]
    )


def _flops(network, clouds) -> int:
    """Of the dense products that torch runs."""
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        _call(network.eval(), clouds)()
    return counter.get_total_flops()


def _best_flops_per_second() -> float:
    x, weight = torch.randn(8192, 512), torch.randn(256, 512)
    return 2 * len(x) * weight.numel() / min(seconds(lambda: linear(x, weight)) for _ in range(30))
