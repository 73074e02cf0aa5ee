"""kNN, ball query and farthest point sampling, against the libraries that people use."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

import torch

from dsp_plugins.ops import ball_query, farthest_point_sample, knn

from . import inputs
from .timing import Case

CLOUDS = {
    "32 × 1,024": lambda: inputs.shapes(32, 1024),
    "16 × 2,048": lambda: inputs.shapes(16, 2048),
    "8 × 4,096": lambda: inputs.blocks(8)[..., :3].contiguous(),
    "24 ragged, to 1,500": lambda: inputs.ragged(inputs.shapes(24, 1500)),
    "1 × 700": lambda: inputs.shapes(1, 700),
    "1 × 1,000": lambda: inputs.shapes(1, 1000),
    "1 × 50,000": lambda: [torch.from_numpy(inputs.floor(50_000))],
    "1 × 100,000": lambda: [torch.from_numpy(inputs.floor(10**5))],
    "1 × 1,000,000": lambda: [torch.from_numpy(inputs.floor(10**6))],
}


def cases() -> Iterator[Case]:
    for name, k in (
        ("32 × 1,024", 8),
        ("16 × 2,048", 30),
        ("1 × 700", 20),
        ("24 ragged, to 1,500", 16),
    ):
        yield Case(f"kNN, {name}, k {k}", partial(search, name, k))
    for name in ("1 × 100,000", "1 × 1,000,000"):
        yield Case(f"kNN, {name}, k 16", partial(search, name, 16))
        yield Case(f"Ball of 0.1, {name}, k 32", partial(search, name, 32, radius=0.1))
    yield Case("kNN, 1,000 queries in 1,000,000, k 16", partial(search, name, 16, every=1000))
    for name, count in (
        ("32 × 1,024", 512),
        ("8 × 4,096", 1024),
        ("24 ragged, to 1,500", 256),
        ("1 × 1,000", 300),
        ("1 × 50,000", 4096),
        ("1 × 1,000,000", 40_000),
    ):
        yield Case(f"FPS, {name} → {count:,}", partial(sample, name, count))


def search(name, k, radius=None, every=1):
    import pykdtree.kdtree
    import scipy.spatial

    clouds = CLOUDS[name]()
    pos, batch = inputs.packed(clouds)
    queries = {} if every == 1 else {"query": pos[::every].clone(), "query_batch": batch[::every]}
    arrays = [(cloud.numpy(), cloud[::every].contiguous().numpy()) for cloud in clouds]
    ball = {} if radius is None else {"distance_upper_bound": radius}
    workers = torch.get_num_threads()
    peers = {
        "pykdtree": lambda: [pykdtree.kdtree.KDTree(p).query(q, k, **ball) for p, q in arrays],
        "SciPy": lambda: [
            scipy.spatial.KDTree(p).query(q, k, workers=workers, **ball) for p, q in arrays
        ],
    }
    if find_spec("torch_cluster") and radius is None and every == 1:
        import torch_cluster

        peers["torch-cluster"] = lambda: torch_cluster.knn(pos, pos, k, batch, batch)
    if radius is None:
        return {"ours": lambda: knn(pos, k, batch, **queries), **peers}
    return {"ours": lambda: ball_query(pos, radius, k, batch), **peers}


def sample(name, count):
    """fpsample's fastest method depends on the height of its tree, so two heights compete."""
    import fpsample

    clouds = CLOUDS[name]()
    count = min(count, *map(len, clouds))

    def theirs(height):
        return [fpsample.bucket_fps_kdline_sampling(c.numpy(), count, height) for c in clouds]

    pos, batch = inputs.packed(clouds)
    heights = (3, 5) if len(clouds[0]) < 10**4 else (5, 7) if len(pos) < 10**6 else (7, 9)
    peers = {f"fpsample h{height}": partial(theirs, height) for height in heights}
    return {"ours": lambda: farthest_point_sample(pos, count, batch), **peers}
