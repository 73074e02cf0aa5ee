"""The rows that ``dsp ablate`` compares."""

from typing import Any, NamedTuple


class Row(NamedTuple):
    """One variant of a network, with the paper's score if it has one."""

    name: str
    options: dict[str, Any]  # They go to the backbone, and to any DPCT layers in the head.
    published: float | None  # Overall accuracy on ModelNet40, after the paper's whole recipe.


_FUSION_SCORES = {
    "front": (93.2, 93.4, 93.0),
    "back": (93.3, 93.5, 93.1),
    "none": (92.9, 93.2, 92.7),
}
TABLES = {
    "dspoint-2": [
        Row("point local, point global", {"global_op": "point"}, 93.2),
        Row("point local, voxel global", {}, 93.5),
        Row("voxel local, point global", {"local_op": "voxel_conv", "global_op": "point"}, 93.0),
        Row("voxel local, voxel global", {"local_op": "voxel_conv"}, 93.1),
    ],
    "dspoint-3": [
        Row("MLP", {"local_op": "mlp"}, 91.2),
        Row("MLP with grouping", {"local_op": "mlp_grouping"}, 92.4),
        Row("KPConv", {"local_op": "kpconv"}, 93.2),
        Row("PointConv", {"local_op": "pointconv"}, 92.8),
        Row("PAConv", {}, 93.5),
    ],
    "dspoint-4": [
        Row(
            f"local {fine}, global {coarse}", {"local_fusion": fine, "global_fusion": coarse}, score
        )
        for fine, scores in _FUSION_SCORES.items()
        for coarse, score in zip(_FUSION_SCORES, scores, strict=True)
    ],
    "dspoint-extras": [
        Row("as published", {}, 93.5),
        Row("eq. 3's kernel", {"local_op": "dynamic_kernel"}, None),
        Row("eq. 2's co-attention", {"co_attention": True}, None),
        Row("trilinear devoxelization", {"trilinear": True}, None),
        Row("no feed-forward", {"feed_forward": False}, None),
    ],
    "dspoint-host": [
        Row("host alone", {"weights": (1, 0), "fusion": False}, None),
        Row("dual-scale", {}, None),
    ],
    "dtnet-channels": [
        Row("sum, as published", {"channel_reduce": "sum"}, 92.9),
        Row("mean", {"channel_reduce": "mean"}, None),
    ],
    "dtnet-2": [
        Row("baseline", {"point_attention": False, "channel_attention": False}, 92.0),
        Row("point-wise", {"channel_attention": False}, 92.8),
        Row("channel-wise", {"point_attention": False}, 92.6),
        Row("DTNet", {}, 92.9),
    ],
}


def backbones_of(table: str) -> tuple[str, ...]:
    """The names of the backbones that take a table's options."""
    if table == "dspoint-host":
        return "DualScaleDGCNN", "DualScalePointNet2"
    return ("DTNetBackbone",) if table.startswith("dtnet") else ("DSPointBackbone",)
