"""The layers that a dual-scale layer can use as its local operator and as its global branch."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from torch import nn

from ..errors import InputError
from .branches.metric_attention import MetricAttention
from .branches.point_attention import PointAttention
from .branches.voxel_attention import VoxelAttention
from .conv.density_conv import DensityConv
from .conv.dynamic_kernel_conv import DynamicKernelConv
from .conv.edge_conv import EdgeMLPConv
from .conv.kpconv import KPConv
from .conv.light_edge_conv import LightEdgeConv
from .conv.paconv import PAConv
from .conv.voxel_conv import VoxelConv
from .dense.mlp import LinearNormReLU


@dataclass(frozen=True)
class Operator:
    """How to build one choice of a table.

    Attributes:
        layer: The class. Its options are keyword-only arguments.
        widths: Turns the input and output widths into the positional arguments of the class.
        defaults: Options whose defaults differ from those of the class.
    """

    layer: type[nn.Module]
    widths: Callable[[int, int], tuple] = lambda before, after: (before, after)
    defaults: Mapping[str, Any] = field(default_factory=dict)

    def options(self, given: Mapping[str, Any] | None, **shared: Any) -> dict[str, Any]:
        """Every option: the ``given`` one, else the dual-scale layer's own, else the default."""
        parameters = inspect.signature(self.layer).parameters.values()
        options = {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}
        if unknown := sorted(set(given or ()) - set(options)):
            raise InputError(
                f"{self.layer.__name__} has no option {unknown[0]!r}. Its options are: "
                f"{', '.join(options) or 'none'}."
            )
        shared = {name: shared[name] for name in options if shared.get(name) is not None}
        return {**options, **self.defaults, **shared, **(given or {})}

    def build(
        self, before: int, after: int, given: Mapping[str, Any] | None, **shared: Any
    ) -> nn.Module:
        return self.layer(*self.widths(before, after), **self.options(given, **shared))


# A local operator gets the block's k, resolution and trilinear, if it has options of those names.
LOCAL_OPS = {
    "paconv": Operator(PAConv),
    "mlp": Operator(LinearNormReLU),
    "mlp_grouping": Operator(EdgeMLPConv, lambda before, after: (before, [after]), {"k": 8}),
    "kpconv": Operator(KPConv),
    "pointconv": Operator(DensityConv),
    "dynamic_kernel": Operator(DynamicKernelConv, lambda before, _: (before,)),
    "voxel_conv": Operator(VoxelConv, lambda before, _: (before,)),
    "light_edge": Operator(LightEdgeConv),
}

# A global branch gets resolution, heads and trilinear in the same way. It is called as
# branch(x, pos), where pos is a Geometry or a (source, target) pair of them.
GLOBAL_OPS = {
    "voxel": Operator(VoxelAttention),
    "point": Operator(PointAttention),
    "metric": Operator(MetricAttention),
}


def form_defaults(global_op: str) -> dict[str, Any]:
    """The defaults of those options of the dual-scale layers that depend on the global branch."""
    if global_op == "metric":  # Absolute coordinates mean nothing in a scene.
        return {"weights": (1, 1), "fusion": False, "local_fusion": "none", "global_fusion": "none"}
    return {"weights": (0.8, 0.2), "fusion": True, "local_fusion": "back", "global_fusion": "back"}
