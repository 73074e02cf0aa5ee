"""Lets mmengine's own loader, which ``init_cfg`` uses, read safetensors and shipped models."""

from typing import Any

from mmengine.runner import CheckpointLoader

from ..checkpoint import RECORD_KEY, read_contents
from ..weights import shipped_weights


@CheckpointLoader.register_scheme(
    [r".*\.safetensors$", *(f"{name}$" for name in shipped_weights())]
)
def load_from_dsp_plugins(filename: str, map_location: Any = None) -> dict[str, Any]:
    contents = read_contents(filename)
    if record := contents.get(RECORD_KEY):  # mmdet3d's init_model looks for these here.
        described = {"classes": record["class_names"], "preprocessing": record["preprocessing"]}
        contents["meta"] = {"dataset_meta": described}
    return contents
