"""The searches on a GPU, against plain torch and torch-fps."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

import torch

from dsp_plugins.ops import farthest_point_sample, knn

from . import inputs, plain
from .timing import Case


def cases() -> Iterator[Case]:
    if not torch.cuda.is_available():
        raise SystemExit("These benchmarks need a GPU.")
    for count, points, k, samples in (
        (32, 1024, 8, 512),
        (16, 2048, 30, 512),
        (16, 4096, 32, 1024),
    ):
        name = f"{count} × {points:,}"
        yield Case(f"kNN, {name}, k {k}", partial(search, count, points, k))
        yield Case(f"FPS, {name} → {samples:,}", partial(sample, count, points, samples))


def search(count, points, k):
    dense, pos, options = _clouds(count, points)
    return {
        "ours": partial(knn, pos, k, **options),
        "cdist": partial(plain.nearest, dense, dense, k),
    }


def sample(count, points, samples):
    dense, pos, options = _clouds(count, points)
    contenders = {
        "ours": partial(farthest_point_sample, pos, samples, **options),
        "plain": partial(plain.farthest_points, dense, samples),
    }
    if find_spec("torch_fps"):
        import torch_fps

        valid = torch.ones_like(dense[..., 0], dtype=torch.bool)
        unchecked = {"random_start": False, "validate": False, "assume_finite": True}
        contenders["torch-fps"] = partial(
            torch_fps.farthest_point_sampling, dense, valid, samples, **unchecked
        )
    return contenders


def _clouds(count, points):
    load = inputs.blocks if points > 2048 else inputs.shapes
    dense = load(count, points)[..., :3].contiguous()
    return dense, dense.flatten(0, 1), {"sizes": [dense.size(1)] * len(dense), "backend": "triton"}
