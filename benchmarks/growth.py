"""Our networks alone: ten times the points, ragged batches, and bfloat16."""

from collections.abc import Iterator
from functools import partial

import torch

from . import inputs
from .networks import NETWORKS, network_and_clouds
from .timing import Case
from .work import forward, step

BATCHES = {
    "1 cloud": lambda dense: dense[:1],
    "10 clouds": lambda dense: dense,
    "10 ragged clouds, 5/8 of the points": inputs.ragged,
    "the 10 as one cloud": lambda dense: [dense.flatten(0, 1)],
}


def cases() -> Iterator[Case]:
    for name in NETWORKS:
        for batch in BATCHES:
            yield Case(f"{name}, {batch}", partial(_forward, name, batch))
        if inputs.HAS_BFLOAT16:
            yield Case(f"{name}, step on 4 in bfloat16", partial(_mixed_precision, name))


def _forward(name, batch):
    network, dense = network_and_clouds(name, 10)
    return {"ours": forward(network, _call(network, BATCHES[batch](dense)))}


def _mixed_precision(name):
    network, dense = network_and_clouds(name, 4)
    run = _call(network, dense)
    return {"ours": step(network, torch.autocast("cpu")(run)), "float32": step(network, run)}


def _call(network, clouds):
    rows = torch.cat(list(clouds))
    wants_category = getattr(network.decode_head, "num_categories", 0)
    category = rows.new_zeros(len(clouds), dtype=torch.long) if wants_category else None
    return partial(
        network, rows[:, 3:], rows[:, :3], category=category, sizes=[len(c) for c in clouds]
    )
