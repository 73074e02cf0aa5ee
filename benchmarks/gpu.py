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
    blocks = inputs.blocks(16)[..., :3].contiguous()
    for dense, k, count in (
        (inputs.shapes(32, 1024), 8, 512),
        (inputs.shapes(16, 2048), 30, 512),
        (blocks, 32, 1024),
    ):
        pos, sizes = dense.flatten(0, 1), [dense.size(1)] * len(dense)
        name = f"{len(dense)} × {dense.size(1):,}"
        search = partial(knn, pos, k, sizes=sizes, backend="triton")
        yield Case(
            f"kNN, {name}, k {k}", search, {"cdist": partial(plain.nearest, dense, dense, k)}
        )

        peers = {"plain": partial(plain.farthest_points, dense, count)}
        if find_spec("torch_fps"):
            import torch_fps

            valid = torch.ones_like(dense[..., 0], dtype=torch.bool)
            peers["torch-fps"] = partial(torch_fps.farthest_point_sampling, dense, valid, count)
        sample = partial(farthest_point_sample, pos, count, sizes=sizes, backend="triton")
        yield Case(f"FPS, {name} → {count:,}", sample, peers)
