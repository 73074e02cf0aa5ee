"""The two file formats of a checkpoint: torch's, read by its restricted loader, and safetensors."""

import hashlib
import json
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from ..errors import InputError
from ..files import atomic_write, reading
from ..weights import find_checkpoint
from .migration import from_format_1

FORMAT_VERSION = 2
RECORD_KEY = "dsp_plugins"
UP_FINDER = "up_finder"  # Its key in the record, and the prefix of its weights in the file.


def read_contents(name: str | Path) -> dict[str, Any]:
    """All that a checkpoint file holds, on the CPU, with its record checked and up to date."""
    path = find_checkpoint(name)
    with reading(path, "a checkpoint"):
        contents = _read_safetensors(path) if path.suffix == ".safetensors" else _read_torch(path)
        if RECORD_KEY not in contents:
            return contents
        version = contents[RECORD_KEY]["format_version"]
        if version not in (1, FORMAT_VERSION):
            raise InputError(
                f"{path}: has format version {version}, but this dsp_plugins reads versions up to "
                f"{FORMAT_VERSION}. Upgrade dsp_plugins."
            )
        if version == 1:
            contents[RECORD_KEY] = from_format_1(contents[RECORD_KEY])
        recorded = contents[RECORD_KEY]["checksum"]
        if recorded is not None and recorded != checksum(contents["state_dict"]):
            raise InputError(
                f"{path}: is damaged: its weights do not match their checksum. Get the file again. "
                "If you changed them on purpose, set the record's checksum to None."
            )
        weights, prefix = contents["state_dict"], f"{UP_FINDER}."
        finder_keys = [key for key in weights if key.startswith(prefix)]
        contents[UP_FINDER] = {key.removeprefix(prefix): weights.pop(key) for key in finder_keys}
    return contents


def write_contents(path: Path, record: Mapping[str, Any], state_dict: Mapping[str, Tensor]) -> None:
    """Writes safetensors if the name ends in ``.safetensors``, and otherwise torch's format."""
    weights = {key: value.cpu().contiguous() for key, value in state_dict.items()}
    with atomic_write(path) as partial, partial.open("wb") as file:
        if path.suffix == ".safetensors":
            file.write(safetensors.torch.save(weights, {RECORD_KEY: json.dumps(record)}))
        else:
            torch.save({RECORD_KEY: record, "state_dict": weights}, file)


def checksum(state_dict: Mapping[str, Tensor]) -> str:
    """The SHA-256 of the tensors' names and bytes. A ``module.`` prefix does not count."""
    digest = hashlib.sha256()
    named = {key.removeprefix("module."): value for key, value in state_dict.items()}
    for key, value in sorted(named.items()):
        digest.update(key.encode())
        digest.update(value.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def to_plain(value: Any) -> Any:
    """``value`` in types that the restricted loader accepts. Anything else becomes its repr."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return {to_plain(key): to_plain(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map(to_plain, value))
    if isinstance(value, list | range | set):
        return list(map(to_plain, value))
    if value is None or isinstance(value, Tensor) or type(value) in (bool, int, float, str):
        return value
    return repr(value)


def _read_safetensors(path: Path) -> dict[str, Any]:
    with safetensors.safe_open(path, "pt") as file:
        record = (file.metadata() or {}).get(RECORD_KEY)
    contents = {"state_dict": safetensors.torch.load(path.read_bytes())}
    return contents | ({RECORD_KEY: json.loads(record)} if record else {})


def _read_torch(path: Path) -> dict[str, Any]:
    try:
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path}: is damaged, or holds Python objects, which could run code. "
            "mmengine's own runner writes those: train with runner_type='DSPRunner'."
        ) from error
