"""kNN, ball query and farthest point sampling, against the libraries that people use."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

import torch

from dsp_plugins.ops import ball_query, farthest_point_sample, knn

from . import inputs
from .timing import Case


def cases() -> Iterator[Case]:
    large = {size: torch.from_numpy(inputs.floor(size))[None] for size in (50_000, 10**5, 10**6)}
    yield search("32 × 1,024", inputs.shapes(32, 1024), 8)
    yield search("16 × 2,048", inputs.shapes(16, 2048), 30)
    yield search("1 × 700", inputs.shapes(1, 700), 20)
    yield search("24 ragged, to 1,500", inputs.ragged(inputs.shapes(24, 1500)), 16)
    for size in (10**5, 10**6):
        yield search(f"1 × {size:,}", large[size], 16)
        yield search(f"1 × {size:,}", large[size], 32, radius=0.1)
    yield search("1,000 queries in 1,000,000", large[10**6], 16, every=1000)
    yield sample("8 × 4,096", inputs.blocks(8)[..., :3].contiguous(), 1024)
    yield sample("1 × 1,000", inputs.shapes(1, 1000), 300)
    yield sample("24 ragged, to 1,500", inputs.ragged(inputs.shapes(24, 1500)), 256)
    yield sample("1 × 50,000", large[50_000], 4096)
    yield sample("1 × 1,000,000", large[10**6], 40_000)


def search(name, clouds, k, radius=None, every=1) -> Case:
    import pykdtree.kdtree
    import scipy.spatial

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
        return Case(f"kNN, {name}, k {k}", lambda: knn(pos, k, batch, **queries), peers)
    return Case(
        f"Ball of {radius}, {name}, k {k}", lambda: ball_query(pos, radius, k, batch), peers
    )


def sample(name, clouds, count) -> Case:
    """fpsample's fastest method depends on the height of its tree, so two heights compete."""
    import fpsample

    def theirs(height):
        return [fpsample.bucket_fps_kdline_sampling(c.numpy(), count, height) for c in clouds]

    pos, batch = inputs.packed(clouds)
    heights = (3, 5) if len(clouds[0]) < 10**4 else (5, 7) if len(pos) < 10**6 else (7, 9)
    peers = {f"fpsample h{height}": partial(theirs, height) for height in heights}
    return Case(f"FPS, {name} → {count:,}", lambda: farthest_point_sample(pos, count, batch), peers)
