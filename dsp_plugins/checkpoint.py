"""Checkpoints: tensors and plain data. Loading one never runs code from it."""

import json
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from . import models
from .data.preprocessing import Preprocessing
from .errors import InputError
from .files import atomic_write, reading
from .models.component import Component
from .weights import find_checkpoint

FORMAT_VERSION = 1
RECORD_KEY = "dsp_plugins"

# The only classes that a checkpoint can name.
_COMPONENTS: dict[str, dict[str, Any]] = {
    role: {component.__name__: component for component in components}
    for role, components in models.COMPONENTS.items()
}


@dataclass(frozen=True)
class Checkpoint:
    """A trained network, with all that is needed to use it.

    Attributes:
        model: The ``config`` of each component, by role. ``None`` if any is not one of ours.
        preprocessing: ``None`` if the data set did not say.
    """

    model: dict[str, dict[str, Any]] | None
    class_names: tuple[str, ...]
    preprocessing: Preprocessing | None
    state_dict: Mapping[str, Tensor]

    @staticmethod
    def of(
        network: nn.Module, class_names: Sequence[str], preprocessing: Preprocessing | None = None
    ) -> "Checkpoint":
        """Describes a module that has the attributes ``backbone``, ``neck`` and ``decode_head``."""
        parts = {role: getattr(network, role, None) for role in _COMPONENTS}
        ours = {role: part.config for role, part in parts.items() if isinstance(part, Component)}
        complete = "decode_head" in ours and all(
            part is None or role in ours for role, part in parts.items()
        )
        return Checkpoint(
            ours if complete else None, tuple(class_names), preprocessing, network.state_dict()
        )

    @staticmethod
    def of_training_run(
        network: nn.Module,
        state_dict: Mapping[str, Tensor],
        class_names: Sequence[str],
        preprocessing: Preprocessing | None,
    ) -> "Checkpoint":
        """Describes a model that a config has built, with the weights that are being saved."""
        return replace(Checkpoint.of(network, class_names, preprocessing), state_dict=state_dict)

    @staticmethod
    def load(path: str | Path) -> "Checkpoint":
        """Reads a ``.pth`` checkpoint, ``.safetensors`` weights, or a shipped model by name."""
        contents = read_contents(path)
        if RECORD_KEY not in contents:
            raise InputError(
                f"{path}: does not say which network it holds. Train with runner_type='DSPRunner'."
            )
        with reading(find_checkpoint(path), "a checkpoint"):
            record = contents[RECORD_KEY]
            fields = record["preprocessing"]
            return Checkpoint(
                record["model"],
                tuple(record["class_names"]),
                None if fields is None else Preprocessing.from_plain(fields),
                contents["state_dict"],
            )

    def record(self) -> dict[str, Any]:
        """All but the weights, as plain data."""
        return to_plain(
            {
                "format_version": FORMAT_VERSION,
                "model": self.model,
                "class_names": self.class_names,
                "preprocessing": self.preprocessing and asdict(self.preprocessing),
            }
        )

    def save(self, path: str | Path) -> None:
        """Writes safetensors if the name ends in ``.safetensors``, and else torch's format."""
        weights = {key: value.cpu().contiguous() for key, value in self.state_dict.items()}
        with atomic_write(Path(path)) as partial:
            if partial.suffix == ".safetensors":
                metadata = {RECORD_KEY: json.dumps(self.record())}
                partial.write_bytes(safetensors.torch.save(weights, metadata))
            else:
                with partial.open("wb") as file:  # torch refuses a hidden name with no suffix.
                    torch.save({RECORD_KEY: self.record(), "state_dict": weights}, file)

    def halved(self) -> "Checkpoint":
        """In float16, but for any tensor that would overflow, as a running variance may."""
        weights = {
            key: value.half()
            if value.is_floating_point() and value.half().isfinite().all()
            else value
            for key, value in self.state_dict.items()
        }
        return replace(self, state_dict=weights)

    def build(self) -> models.Network:
        """The network, in float32 on the CPU, ready to evaluate."""
        if self.model is None:
            raise InputError(
                "The checkpoint has components from another library, so only its config can "
                "rebuild it. Use `dsp test CONFIG CHECKPOINT`."
            )
        weights = {
            key: value.to("cpu", torch.float32 if value.is_floating_point() else None, copy=True)
            for key, value in self.state_dict.items()
            if key.partition(".")[0] in _COMPONENTS  # Not an auxiliary head, say.
        }
        try:
            with torch.device("meta"):  # Widths that the weights do not bear out cost nothing.
                parts = {role: _build(role, **config) for role, config in self.model.items()}
            network = models.Network(**parts)
            network.load_state_dict(weights, assign=True)
        except (TypeError, RuntimeError) as error:
            reason = " ".join(str(error).split())[:300]
            raise InputError(f"The checkpoint does not fit its own config: {reason}") from error
        return network.eval()


def load_network(path: str | Path) -> models.Network:
    """The trained network in a ``.pth`` or ``.safetensors`` file, or a shipped one by name."""
    return Checkpoint.load(path).build()


def read_contents(name: str | Path) -> dict[str, Any]:
    """All that a checkpoint file holds, on the CPU, by a loader that runs no code."""
    path = find_checkpoint(name)
    with reading(path, "a checkpoint"):
        if path.suffix == ".safetensors":
            with safetensors.safe_open(path, "pt") as file:
                record = (file.metadata() or {}).get(RECORD_KEY)
            contents = {"state_dict": safetensors.torch.load(path.read_bytes())}
            contents |= {RECORD_KEY: json.loads(record)} if record else {}
        else:
            try:
                contents = dict(torch.load(path, map_location="cpu", weights_only=True))
            except pickle.UnpicklingError as error:
                raise InputError(
                    f"{path}: is damaged, or holds Python objects, which could run code. "
                    "mmengine's own runner writes those: train with runner_type='DSPRunner'."
                ) from error
        version = contents.get(RECORD_KEY, {}).get("format_version", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path}: has format version {version}, but this dsp_plugins reads version "
            f"{FORMAT_VERSION}. Upgrade dsp_plugins."
        )
    return contents


def to_plain(value: Any) -> Any:
    """``value`` in the types that the safe loader accepts. Any other object becomes its repr."""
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


def _build(role: str, /, type: str, **arguments: Any) -> Any:
    if type not in _COMPONENTS.get(role, {}):
        raise InputError(f"The checkpoint names {type!r} as its {role}, which is not one of ours.")
    return _COMPONENTS[role][type](**arguments)
