"""Each network against its plain form: forward in evaluation, and a whole training step."""

from collections.abc import Iterator
from functools import partial

import torch
from torch.nn import functional as F

from dsp_plugins import models

from . import inputs, plain
from .timing import Case

# The network, its input for a batch size, and the batch sizes of a forward pass and of a step.
# Most steps use less than the papers' batch size, so that the plain form fits in memory.
NETWORKS = {
    "dspoint_classifier": (
        partial(models.DSPointClassifier, 40),
        partial(inputs.shapes, points=1024),
        32,
        32,
    ),
    "dspoint_part_segmenter": (
        partial(models.DSPointPartSegmenter, 50),
        partial(inputs.shapes, points=2048),
        8,
        4,
    ),
    "dspoint_scene_segmenter": (partial(models.DSPointSceneSegmenter, 13), inputs.blocks, 8, 4),
    "dtnet_classifier": (
        partial(models.DTNetClassifier, 40),
        partial(inputs.shapes, points=1024),
        16,
        8,
    ),
    "dtnet_segmenter": (
        partial(models.DTNetSegmenter, 50),
        partial(inputs.shapes, points=2048),
        8,
        4,
    ),
}


def cases() -> Iterator[Case]:
    for name, (build, load, forward_size, step_size) in NETWORKS.items():
        network = build().to(inputs.DEVICE)
        yield compare(name, network, load(forward_size), forward)
        yield compare(name, network, load(1), forward)
        yield compare(name, network, load(step_size), step)


def compare(name, network, points, mode) -> Case:
    rows, batch = inputs.packed(points)
    x, pos = points[..., 3:].contiguous(), points[..., :3].contiguous()
    category = torch.arange(len(points), device=points.device) % 16
    if not getattr(network.decode_head, "num_categories", 0):
        category = None
    ours = partial(network, x.flatten(0, 1), pos.flatten(0, 1), batch, category=category)
    theirs = partial(getattr(plain, name), network, x, pos, category)
    title = f"{name}, {len(points)} × {len(rows) // len(points):,}, {mode.__name__}"
    return Case(title, mode(network, ours), {"plain": mode(network, theirs)}, weigh=mode is step)


def forward(module, run):
    def work():
        with torch.no_grad():
            run()

    module.eval()
    return work


def step(module, run):
    optimizer = torch.optim.SGD(module.parameters(), lr=1e-6)

    def work():
        logits = run().flatten(0, -2)
        F.cross_entropy(logits, logits.new_zeros(len(logits), dtype=torch.long)).backward()
        optimizer.step()
        optimizer.zero_grad()

    module.train()
    return work
