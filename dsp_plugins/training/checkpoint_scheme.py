"""Teaches mmengine's own loader, which ``init_cfg`` uses, our weights files and shipped names."""

from typing import Any

from mmengine.runner import CheckpointLoader

from ..checkpoint import read_contents
from ..weights import shipped_weights


@CheckpointLoader.register_scheme(
    [r".*\.safetensors$", *(f"{name}$" for name in shipped_weights())]
)
def load_from_dsp_plugins(filename: str, map_location: Any = None) -> dict[str, Any]:
    return read_contents(filename)
