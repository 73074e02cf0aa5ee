"""Brings the record of a format 1 checkpoint up to format 2.

Format 1 left out the arguments that a component passes on to its layers. The tables here are
their defaults in version 0.2.1, and must never change.
"""

from typing import Any

_DUAL_SCALE = {
    "global_op": "voxel",
    "trilinear": False,
    "num_frequencies": 10,
    "identity_start": False,
}
_BLOCK = _DUAL_SCALE | {
    "local_op": "paconv", "local_fusion": "back", "global_fusion": "back", "co_attention": False,
    "feed_forward": True,
}  # fmt: skip
_CONV = _DUAL_SCALE | {"weights": (0.8, 0.2), "fusion": True}
_DPCT = {
    "heads": 4, "point_attention": True, "channel_attention": True, "channel_reduce": "sum",
    "identity_start": False,
}  # fmt: skip
_PASSED_ON: dict[str, dict[str, Any]] = {
    "DSPointBackbone": _BLOCK,
    "DualScaleNeck": _BLOCK,
    "DualScaleDGCNN": _CONV | {"pool_xyz": False},
    "DualScalePointNet2": _CONV,
    "DTNetBackbone": _DPCT,
    "DPCTNeck": _DPCT,
}
# The number of neighbours, and the other options, of each local operator of a block.
_LOCAL_OPS: dict[str, tuple[int | None, dict[str, Any]]] = {
    "paconv": (8, {"variant": "dspoint", "num_kernels": 8, "score_channels": (64, 32, 16)}),
    "mlp": (None, {"bias": False}),
    "mlp_grouping": (8, {"dynamic": False, "anchor": "centre", "bias": False}),
    "kpconv": (32, {"radius": 0.15}),
    "pointconv": (8, {"bandwidth": 0.1}),
    "dynamic_kernel": (8, {"hidden_channels": 32}),
    "voxel_conv": (None, {}),
}
_OTHER_PACONV_VARIANTS: dict[str, tuple[int | None, dict[str, Any]]] = {
    "dgcnn": (30, {"num_kernels": 8, "score_channels": (16, 16, 16)}),
    "pointnet2": (32, {"num_kernels": 16, "score_channels": (8, 16, 16)}),
}


def from_format_1(record: dict[str, Any]) -> dict[str, Any]:
    """The same network and preprocessing. It has no checksum and no range of training scans."""
    model, preprocessing = record["model"], record["preprocessing"]
    if model is not None:
        model = {role: _with_defaults(config) for role, config in model.items()}
    if preprocessing is not None:  # Every recipe of that version dropped the colour at times.
        optional = [name for name in preprocessing["features"] if name == "color"]
        preprocessing = preprocessing | {"optional_features": optional}
    return record | {
        "format_version": 2,
        "model": model,
        "preprocessing": preprocessing,
        "checksum": None,
    }


def _with_defaults(config: dict[str, Any]) -> dict[str, Any]:
    config = _PASSED_ON.get(config["type"], {}) | config
    if config.get("dpct") is not None:
        config["dpct"] = _DPCT | config["dpct"]
    if "global_op" in config:
        config["global_options"] = {"k": 32} if config["global_op"] == "point" else {}
    if "local_fusion" in config:
        given = config.get("local_options") or {}
        k, options = _OTHER_PACONV_VARIANTS.get(
            given.get("variant", ""), _LOCAL_OPS[config["local_op"]]
        )
        config |= {"k": config.get("k") or given.get("k", k), "local_options": options | given}
    return config
