"""Loading a checkpoint into the network that a config has built, and checking that the two fit."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine.logging import MMLogger
from torch import Tensor, nn

from ..checkpoint import RECORD_KEY, read_contents, to_plain
from ..errors import InputError
from ..files import visible_files
from ..models.component import Component

# Where a record cannot rebuild the whole network, it lists the parts that are ours under this key.
COMPONENTS_KEY = "components"
# These arguments have no effect on what a trained network computes.
_TRAINING_ARGUMENTS = ("dropout", "identity_start")
_REMEDY = "Use the config that was saved beside the checkpoint."


def read_training_checkpoint(name: str | Path) -> dict[str, Any]:
    """The contents of a checkpoint or of a bare ``state_dict``, in the form of mmengine's own."""
    contents = read_contents(name)
    if "state_dict" not in contents:
        contents = {"state_dict": contents}
    # A model that was saved inside a wrapper, such as DistributedDataParallel, has this prefix.
    weights = contents["state_dict"].items()
    contents["state_dict"] = {str(key).removeprefix("module."): value for key, value in weights}
    contents.setdefault("meta", {})
    return contents


def latest_checkpoint(work_dir: Path) -> tuple[str, dict[str, Any]] | None:
    """The newest checkpoint of a run that can be read, with its contents, if the run has any."""
    pointer = work_dir / "last_checkpoint"
    named = Path(pointer.read_text().strip() if pointer.is_file() else "")
    periodic = visible_files(work_dir, "epoch_*.pth") + visible_files(work_dir, "iter_*.pth")
    periodic.sort(key=lambda path: (len(path.name), path.name), reverse=True)
    # The folder may have moved since the pointer was written.
    last = work_dir / named.name if (work_dir / named.name).is_file() else named
    failures = []
    for path in filter(Path.is_file, dict.fromkeys([last, *periodic])):
        try:
            contents = read_training_checkpoint(path)
        except InputError as error:
            failures.append(error)
            continue
        for failure in failures:
            MMLogger.get_current_instance().warning(f"Skipped a checkpoint. {failure}")
        return str(path), contents
    if failures:
        raise InputError(
            f"No checkpoint in {work_dir} can be read. To start again, leave out --resume. "
            f"{failures[0]}"
        )
    return None


def load_what_fits(model: nn.Module, weights: Mapping[str, Tensor]) -> tuple[list[str], list[str]]:
    """Loads the weights that fit, and returns the model's keys and the file's that did not."""
    own = model.state_dict()
    fitting = {
        key: value
        for key, value in weights.items()
        if isinstance(value, Tensor) and value.shape == own.get(key, value).shape
    }
    missing, unexpected = model.load_state_dict(fitting, strict=False)
    if len(unexpected) == len(fitting):
        raise InputError(
            f"is of another network than the config's; {next(iter(own))} does not fit. {_REMEDY}"
        )
    return list(missing), list(unexpected)


def component_arguments(model: nn.Module) -> dict[str, dict[str, Any]]:
    """The arguments of those of a model's parts that are ours, by role."""
    parts = {role: getattr(model, role, None) for role in ("backbone", "neck", "decode_head")}
    return {
        role: getattr(part, "config", {}) | getattr(part, "norm_arguments", {})
        for role, part in parts.items()
        if isinstance(part, Component)
    }


def check_same_network(
    model: nn.Module, contents: Mapping[str, Any], unfit_keys: list[str], new_neck: bool
) -> None:
    """Refuses a checkpoint that was trained with other layers or arguments than the model's.

    Args:
        model: The network that the config has built.
        contents: What the checkpoint holds.
        unfit_keys: The keys that only one of the two has, or has in another shape.
        new_neck: Whether the model's neck may be absent from the checkpoint.
    """
    record, configured = contents.get(RECORD_KEY, {}), component_arguments(model)
    recorded = record.get("model") or record.get(COMPONENTS_KEY, {})
    differences = [
        f"model.{role}.{name} is {new!r} but was {old!r} in training"
        for role in recorded
        if role in configured
        for name, old, new in _differing_arguments(recorded[role], configured[role])
    ]
    unfit = [key for key in unfit_keys if not (new_neck and key.startswith("neck."))]
    if unfit and not differences:
        differences = [f"{unfit[0]} does not fit"]
    if differences:
        if "backbone.in_channels" in differences[0] and record.get("preprocessing"):
            features = list(record["preprocessing"]["features"])
            differences = [f"{differences[0]}, which had features={features}"]
        raise InputError(
            f"is of another network than the config's: {'; '.join(differences[:3])}. {_REMEDY}"
        )


def has_new_identity_neck(model: nn.Module, weights: Mapping[str, Tensor]) -> bool:
    """Whether the config adds a neck that, being untrained, leaves the predictions unchanged."""
    arguments = getattr(getattr(model, "neck", None), "config", {})
    is_new = not any(key.startswith("neck.") for key in weights)
    return is_new and bool(arguments.get("identity_start"))


def _differing_arguments(old: Mapping, new: Mapping) -> list[tuple[str, Any, Any]]:
    # JSON makes tuples and lists equal.
    old, new = (json.loads(json.dumps(to_plain(arguments))) for arguments in (old, new))
    # An argument that the record lacks did not exist then. Only norm_cfg's is optional.
    names = [name for name in old | new if name in old or name.startswith("norm_cfg")]
    pairs = [(name, old.get(name), new.get(name)) for name in names]
    return [pair for pair in pairs if pair[1] != pair[2] and pair[0] not in _TRAINING_ARGUMENTS]
