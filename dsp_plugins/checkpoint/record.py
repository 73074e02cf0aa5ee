"""The record that describes a trained network, and the network that is built from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from .. import models
from ..data.datasets.either_way_up import with_y_up_classes
from ..data.preprocessing import Preprocessing
from ..errors import InputError
from ..files import blaming, reading
from ..models.component import Component
from ..weights import find_checkpoint
from .storage import (
    FORMAT_VERSION,
    RECORD_KEY,
    UP_FINDER,
    checksum,
    read_contents,
    to_plain,
    write_contents,
)

_OUR_PACKAGES = ("dsp_plugins", "torch", "torch_geometric", "mmengine", "mmdet", "mmdet3d")

# The only classes that a checkpoint can name.
_COMPONENTS: dict[str, dict[str, Any]] = {
    role: {component.__name__: component for component in components}
    for role, components in models.COMPONENTS.items()
}


@dataclass(frozen=True)
class Checkpoint:
    """A trained network, with all that is needed to use it.

    Args:
        model: The arguments of each component, by role. It is ``None`` if any component is not
            one of ours, and then only its config can rebuild the network.
        class_names: The name of each class.
        preprocessing: How the input was prepared, or ``None`` if the data set did not say.
        state_dict: The weights.
        up_finder: For a classifier, a second one that was trained on :class:`EitherWayUp` of the
            same classes. With it, a :class:`Predictor` takes shapes with y up as well as z up
            (default: none).

    Example:
        >>> checkpoint = Checkpoint.load("dspoint-s3dis-small")
        >>> checkpoint.class_names[:3], checkpoint.preprocessing.block_size
        (('ceiling', 'floor', 'wall'), 2.0)
    """

    model: dict[str, dict[str, Any]] | None
    class_names: tuple[str, ...]
    preprocessing: Preprocessing | None
    state_dict: Mapping[str, Tensor]
    up_finder: "Checkpoint | None" = None

    def __post_init__(self) -> None:
        if self.up_finder:
            _check_up_finder(self.up_finder, self)

    @staticmethod
    def of(
        network: nn.Module, class_names: Sequence[str], preprocessing: Preprocessing | None = None
    ) -> "Checkpoint":
        """Describes a module that has the attributes ``backbone``, ``neck`` and ``decode_head``."""
        described = Checkpoint.of_training_run(
            network, network.state_dict(), class_names, preprocessing
        )
        if changed := _changed_classes(network):
            raise InputError(
                f"The network has a {changed[0]}, but a checkpoint can only rebuild our own "
                "classes, which would give other results. Save network.state_dict() instead."
            )
        return described

    @staticmethod
    def of_training_run(
        network: nn.Module,
        state_dict: Mapping[str, Tensor],
        class_names: Sequence[str],
        preprocessing: Preprocessing | None,
    ) -> "Checkpoint":
        """Describes a model that a config has built, with the weights that are being saved."""
        parts = {
            role: part for role in _COMPONENTS if (part := getattr(network, role, None)) is not None
        }
        ours = {role: part.config for role, part in parts.items() if isinstance(part, Component)}
        complete = (
            "decode_head" in ours and len(ours) == len(parts) and not _changed_classes(network)
        )
        return Checkpoint(ours if complete else None, tuple(class_names), preprocessing, state_dict)

    @staticmethod
    def load(path: str | Path) -> "Checkpoint":
        """Reads a ``.pth`` checkpoint, ``.safetensors`` weights, or a shipped model by name."""
        contents = read_contents(path)
        if RECORD_KEY not in contents:
            raise InputError(
                f"{path}: does not say which network it holds. Train with runner_type='DSPRunner'."
            )
        with reading(find_checkpoint(path), "a checkpoint"), blaming(Path(path)):
            record = contents[RECORD_KEY]
            fields, classes = record["preprocessing"], tuple(record["class_names"])
            preprocessing = None if fields is None else Preprocessing.from_plain(fields)
            finder = record.get(UP_FINDER) and Checkpoint(
                record[UP_FINDER], with_y_up_classes(classes), preprocessing, contents[UP_FINDER]
            )
            return Checkpoint(
                record["model"], classes, preprocessing, contents["state_dict"], finder
            )

    def record(self) -> dict[str, Any]:
        """All but the weights, as plain data."""
        return to_plain(
            {
                "format_version": FORMAT_VERSION,
                "model": self.model,
                "class_names": self.class_names,
                "preprocessing": self.preprocessing and self.preprocessing.to_plain(),
                UP_FINDER: self.up_finder and self.up_finder.model,
                "checksum": checksum(self._all_weights()),
            }
        )

    def save(self, path: str | Path) -> None:
        """Writes safetensors if the name ends in ``.safetensors``, and else torch's format."""
        write_contents(Path(path), self.record(), self._all_weights())

    def halved(self) -> "Checkpoint":
        """A copy in float16, except for tensors that would overflow, as a running variance may."""
        weights = {
            key: value.half()
            if value.is_floating_point() and value.half().isfinite().all()
            else value
            for key, value in self.state_dict.items()
        }
        return replace(
            self, state_dict=weights, up_finder=self.up_finder and self.up_finder.halved()
        )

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
            with torch.device("meta"):  # So that absurd widths in a record allocate nothing.
                parts = {role: _build(role, **config) for role, config in self.model.items()}
            network = models.Network(**parts)
            network.load_state_dict(weights, assign=True)
        except InputError:
            raise
        except (ArithmeticError, LookupError, RuntimeError, TypeError, ValueError) as error:
            reason = " ".join(str(error).split())[:300]
            raise InputError(f"The checkpoint does not fit its own config: {reason}") from error
        return network.eval()

    def _all_weights(self) -> dict[str, Tensor]:
        finder = self.up_finder.state_dict if self.up_finder else {}
        return {**self.state_dict, **{f"{UP_FINDER}.{key}": finder[key] for key in finder}}


def load_network(path: str | Path) -> models.Network:
    """Loads a trained network, in float32 on the CPU and ready to evaluate.

    Args:
        path: A ``.pth`` or ``.safetensors`` file, or the name of a shipped model.
    """
    return Checkpoint.load(path).build()


def _check_up_finder(finder: Checkpoint, classifier: Checkpoint) -> None:
    """The finder gets the classifier's input, and its scores are read by their position."""
    known, needed = tuple(finder.class_names), with_y_up_classes(classifier.class_names)
    if len(known) != len(needed) or (known != needed and set(known) == set(needed)):
        raise InputError(
            "An up finder must be trained on EitherWayUp of the classifier's own classes, in the "
            "same order."
        )
    if finder.preprocessing and classifier.preprocessing:
        own, given = finder.preprocessing.features, classifier.preprocessing.features
        if own != given:
            raise InputError(
                f"The up finder was trained on the features {list(own)}, but it would get the "
                f"classifier's, which are {list(given)}."
            )


def _changed_classes(network: nn.Module) -> list[str]:
    """Users' own classes inside our components, or in place of our ``Network``."""
    roots = [getattr(network, role, None) for role in _COMPONENTS]
    modules = [module for root in roots if isinstance(root, Component) for module in root.modules()]
    foreign = [
        type(module)
        for module in modules
        if type(module).__module__.partition(".")[0] not in _OUR_PACKAGES
    ]
    if isinstance(network, models.Network) and type(network).forward is not models.Network.forward:
        foreign.append(type(network))
    return [kind.__name__ for kind in foreign]


def _build(role: str, /, type: str, **arguments: Any) -> Any:
    if type not in _COMPONENTS.get(role, {}):
        raise InputError(f"The checkpoint names {type!r} as its {role}, which is not one of ours.")
    return _COMPONENTS[role][type](**arguments)
