"""The preprocessing of a config that trains on one of mmdet3d's own data sets."""

from typing import Any

from ..data.preprocessing import ROOM_XYZ, Preprocessing


def stock_preprocessing(cfg: Any) -> Preprocessing | None:
    """How a config on mmdet3d's indoor data sets prepares points, if we can reproduce it."""
    windows, dataset = cfg.get("model", {}).get("test_cfg") or {}, cfg.get("train_dataloader") or {}
    while "dataset" in dataset:
        dataset = dataset["dataset"]
    steps = {step["type"]: step for step in dataset.get("pipeline", ())}
    if "block_size" not in windows or "IndoorPatchPointSample" not in steps:
        return None
    normalise = steps.get("NormalizePointsColor")
    has_color = normalise is not None and normalise.get("color_mean") is None
    features = ("color",) * has_color + (ROOM_XYZ,) * bool(windows.get("use_normalized_coord"))
    found = Preprocessing(windows["num_points"], features, windows["block_size"])
    return (
        found
        if found.in_channels == cfg.model.backbone.get("in_channels", found.in_channels)
        else None
    )
