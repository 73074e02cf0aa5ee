"""Scripts written for PyG: on torch-cluster, and after changing their import line to ours."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch

from . import inputs
from .timing import Case
from .work import step

NETWORKS = ("PointNet2", "PointNet2Segmenter", "DGCNN", "PointTransformer")
OURS, THEIRS = "dsp_plugins.pyg", "torch_geometric.nn"


def networks_on(library: str) -> dict:
    """Runs ``pyg_script.py`` with its import line changed to ``library``, and returns its names."""
    source = Path(__file__).with_name("pyg_script.py").read_text()
    names = {"__name__": "pyg_script"}
    exec(source.replace(f"from {THEIRS} import", f"from {library} import"), names)
    return names


def cases() -> Iterator[Case]:
    for name in NETWORKS:
        yield Case(f"{name}, 16 × 1,024, step", partial(_training, name))
    yield Case("`fps`, 32 × 1,024, ratio 0.5", partial(_operator, "fps", 3, ratio=0.5))
    yield Case("`knn_graph`, 32 × 1,024, k 16", partial(_operator, "knn_graph", 3, k=16))
    yield Case(
        "`knn_graph`, 32 × 1,024, 64 features, k 20", partial(_operator, "knn_graph", 64, k=20)
    )
    yield Case("`radius_graph`, 32 × 1,024, r 0.2", partial(_operator, "radius_graph", 3, r=0.2))


def _training(name):
    pos, batch = inputs.packed(inputs.shapes(16, 1024))
    theirs, ours = (networks_on(library)[name](40) for library in (THEIRS, OURS))
    ours.load_state_dict(theirs.state_dict())
    return {
        "ours": step(ours, partial(ours, pos, batch), torch.optim.Adam),
        "torch-cluster": step(theirs, partial(theirs, pos, batch), torch.optim.Adam),
    }


def _operator(name, width, **arguments):
    import torch_geometric.nn

    from dsp_plugins import pyg

    x, batch = inputs.packed(inputs.shapes(32, 1024))
    if width > 3:  # The features that DGCNN's second layer searches.
        x = networks_on(OURS)["DGCNN"](40).first(x, batch).detach()
    libraries = {"ours": pyg, "torch-cluster": torch_geometric.nn}
    return {
        label: partial(getattr(library, name), x, batch=batch, **arguments)
        for label, library in libraries.items()
    }
