"""Registers our data sets and transforms with mmengine, under their own names."""

from collections.abc import Callable, Sequence
from pydoc import locate
from typing import Any

from mmengine.registry import DATASETS, TRANSFORMS
from torch_geometric.transforms import Compose

from .. import data
from ..data import transforms
from ..data.datasets.base import PointDataset
from ..errors import InputError


def own_datasets(dataset: Any) -> list[PointDataset]:
    """Our data sets inside any wrappers, such as mmengine's for repeating and concatenating."""
    if isinstance(dataset, PointDataset):
        return [dataset]
    wrapped = getattr(dataset, "datasets", [dataset.dataset] if hasattr(dataset, "dataset") else [])
    return [part for inner in wrapped for part in own_datasets(inner)]


def _from_config(dataset: type[PointDataset]) -> Callable[..., PointDataset]:
    def build(pipeline: Sequence[dict] = (), **arguments: Any) -> PointDataset:
        return dataset(pipeline=[TRANSFORMS.build(step) for step in pipeline], **arguments)

    build.__wrapped__ = dataset  # type: ignore[attr-defined]  # It lends its signature.
    return build


@DATASETS.register_module("HoldOut")
def _hold_out(dataset: dict, **arguments: Any) -> PointDataset:
    built = DATASETS.build(dataset)
    if not isinstance(built, PointDataset):
        raise InputError(f"Only our own data sets can be held out from, not {dataset['type']}.")
    return data.hold_out(built, **arguments)


@DATASETS.register_module("EitherWayUp")
def _either_way_up(dataset: dict) -> PointDataset:
    return data.EitherWayUp(DATASETS.build(dataset))


@DATASETS.register_module("FromPyG")
def _from_pyg(dataset: dict, pipeline: Sequence[dict] = (), **arguments: Any) -> PointDataset:
    from ..pyg import from_pyg

    steps = [TRANSFORMS.build(step) for step in pipeline]
    return from_pyg(_build_pyg(dataset, "datasets"), pipeline=steps, **arguments)


def _build_pyg(config: dict, module: str) -> Any:
    """Builds a class of ``torch_geometric.<module>``, or one that is named by its import path."""
    arguments = dict(config)
    kind = arguments.pop("type")
    for name in {"transform", "pre_transform"} & arguments.keys():
        steps = arguments[name] or ()
        steps = [steps] if isinstance(steps, dict) else steps
        arguments[name] = Compose([_build_pyg(step, "transforms") for step in steps])
    build = locate(kind if "." in kind else f"torch_geometric.{module}.{kind}")
    if not callable(build):
        raise InputError(f"{kind} is neither in torch_geometric.{module} nor an import path.")
    return build(**arguments)


for _dataset in (
    data.GeneratedRooms,
    data.GeneratedShapes,
    data.ModelNet,
    data.S3DIS,
    data.SceneCrops,
    data.SceneFolder,
    data.ShapeFolder,
    data.ShapeNetPart,
):
    DATASETS.register_module(_dataset.__name__, module=_from_config(_dataset))

for _name in transforms.__all__:
    TRANSFORMS.register_module(module=getattr(transforms, _name))
