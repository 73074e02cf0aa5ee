"""Applies ``--cfg-options`` to a config, and refuses any that would have no effect.

A config has *settings*, which the runner reads, and *variables*, such as a template's ``epochs``,
from which its own code works out settings. mmengine changes values after that code has run, so
a changed variable would do nothing. Here the file is evaluated again with the new value.
"""

import ast
import inspect
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any
from unittest.mock import patch

from mmengine import registry
from mmengine.config import Config
from mmengine.config.utils import RemoveAssignFromAST
from mmengine.runner import EpochBasedTrainLoop, IterBasedTrainLoop, Runner, TestLoop
from torch.utils.data import DataLoader

from ..errors import InputError
from ..models.component import Component
from ..nn import DPCTConv, DualScaleBlock, DualScaleConv

_SETTINGS = {
    *inspect.signature(Runner).parameters,
    *("activation_checkpointing", "compile", "custom_imports", "efficient_conv_bn_eval"),
    *("find_unused_parameters", "model_wrapper_cfg", "runner_type", "sync_bn"),
    *("device", "minutes", "quiet_console", "tta_model", "tta_pipeline"),
}
_REGISTRIES = (
    *(registry.MODELS, registry.DATASETS, registry.TRANSFORMS, registry.DATA_SAMPLERS),
    *(registry.OPTIMIZERS, registry.PARAM_SCHEDULERS, registry.HOOKS, registry.METRICS),
)
# What takes the arguments of the sections that name no type.
_SECTION_READERS: dict[str, tuple[Any, ...]] = {
    "train_cfg": (EpochBasedTrainLoop, IterBasedTrainLoop),
    "randomness": (Runner.set_randomness,),
    **dict.fromkeys(("val_cfg", "test_cfg"), (TestLoop,)),
    **{f"{stage}_dataloader": (DataLoader,) for stage in ("train", "val", "test")},
}
_TYPO_SIMILARITY = 0.85


def with_overrides(cfg: Config, options: Mapping[str, Any]) -> Config:
    """The config of ``cfg``'s file, with new values for its variables and its settings.

    Args:
        cfg: The config, as it was read from its file.
        options: The new value of each dotted key, such as ``"train_cfg.max_epochs"``.
    """
    variables = {key: value for key, value in options.items() if is_variable(key)}
    for key, value in variables.items():
        if key not in dict(_walk(cfg)) and not isinstance(_parent(cfg, key), dict):
            raise _unknown_key(key, cfg)
        if isinstance(cfg.get(key), list | tuple) and isinstance(value, str):
            variables[key] = [value]
    changed = _evaluate(cfg.filename, variables) if variables else cfg
    for key in variables:
        _check_has_effect(changed, key, variables)
    settings = {key: value for key, value in options.items() if key not in variables}
    for key in [*settings, *variables]:
        _check_spelling(cfg, key)
    try:
        changed.merge_from_dict(settings)
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(f"--cfg-options does not fit the config: {error}") from None
    return changed


def check_variables_are_applied(cfg: Config) -> None:
    """Refuses a variable that was changed too late, as mmdet3d's ``--cfg-options`` does."""
    if not Path(cfg.filename or "").is_file():
        return
    original = Config.fromfile(cfg.filename)
    variables = {
        name: value
        for name, value in cfg.to_dict().items()
        if is_variable(name) and name in original and original[name] != value
    }
    if not variables:
        return
    actual, before = _settings(cfg), _settings(original)
    wanted = _settings(_evaluate(cfg.filename, variables))
    affected = [key for key in wanted if wanted[key] != before.get(key)]
    if affected and all(actual.get(key) == before.get(key) for key in affected):
        raise InputError(
            f"Changing {' and '.join(variables)} after the config has been read has no effect. "
            f"Edit the file, use dsp train, or set {', '.join(affected)} instead."
        )


@contextmanager
def explaining_unknown_arguments(cfg: Config) -> Iterator[None]:
    """Turns a constructor's complaint about one of the config's keys into an ``InputError``."""
    try:
        yield
    except TypeError as error:
        match = re.search(r"unexpected keyword argument '(\w+)'", str(error))
        keys = [key for key, _ in _walk(cfg) if match and key.endswith(f".{match[1]}")]
        if key := next((key for key in keys if not is_variable(key)), None):
            raise _unknown_key(key, cfg) from None
        raise


def _evaluate(filename: str, variables: Mapping[str, Any]) -> Config:
    """Reads the file and its bases, with each variable set right after it is assigned."""

    class SetVariables(RemoveAssignFromAST):
        def visit_Assign(self, node: ast.Assign) -> Any:
            assigned = [name.id for name in node.targets if isinstance(name, ast.Name)]
            statements = [super().visit_Assign(node)]
            for key, value in variables.items():
                name, *path = key.split(".")
                if name in assigned:
                    target = name + "".join(f"[{_index(step)!r}]" for step in path)
                    statements += ast.parse(f"{target} = {value!r}").body
            return list(filter(None, statements))

    # mmengine passes every file through this transformer, and offers no other way in.
    with patch("mmengine.config.config.RemoveAssignFromAST", SetVariables):
        try:
            return Config.fromfile(filename)
        except Exception as error:  # The config's own code may raise anything.
            values = " ".join(f"{key}={value!r}" for key, value in variables.items())
            raise InputError(f"{filename}: cannot be evaluated with {values} ({error}).") from None


def _check_has_effect(changed: Config, key: str, variables: Mapping[str, Any]) -> None:
    others = _evaluate(changed.filename, {k: v for k, v in variables.items() if k != key})
    old = dict(_walk(others)).get(key)
    if _settings(others) != _settings(changed) or old == variables[key]:
        return
    same_value = [name for name, value in _walk(others) if value == old and not is_variable(name)]
    real = _similar_keys(key, same_value) or same_value
    raise InputError(
        f"Nothing in {Path(changed.filename).name} reads {key}, so changing it has no effect."
        + (f" Set {' and '.join(real[:3])} instead." if real else "")
    )


def _check_spelling(cfg: Config, key: str) -> None:
    """Refuses a new key that is nearly the name of a real one, as some sections take any key."""
    existing, steps = dict(_walk(cfg)), key.split(".")
    paths = (".".join(steps[:depth]) for depth in range(2, len(steps) + 1))
    new = next((path for path in paths if path not in existing), None)
    if new and (names := _accepted_names(cfg, new)):
        name = new.rpartition(".")[2]
        if name not in names and get_close_matches(name, names, cutoff=_TYPO_SIMILARITY):
            raise _unknown_key(new, cfg)


def _accepted_names(cfg: Config, key: str) -> set[str]:
    """The known names in the section that holds ``key``. There may be more."""
    section = _parent(cfg, key)
    if not isinstance(section, dict):
        return set()
    readers = list(_SECTION_READERS.get(key.rpartition(".")[0], ()))
    if isinstance(kind := section.get("type"), str):
        for reader in (each.module_dict[kind] for each in _REGISTRIES if kind in each.module_dict):
            reader = inspect.unwrap(reader)
            readers += getattr(reader, "__mro__", [reader])
    if Component in readers:  # It passes further arguments on to its layers.
        readers += [DualScaleBlock, DualScaleConv, DPCTConv]
    functions = [reader.__init__ if inspect.isclass(reader) else reader for reader in readers]
    arguments = [name for function in functions for name in inspect.signature(function).parameters]
    return {*map(str, section), *arguments} - {"self", "args", "kwargs"}


def _unknown_key(key: str, cfg: Config) -> InputError:
    section, _, name = key.rpartition(".")
    siblings = _accepted_names(cfg, key) - {name} if section else {*cfg, *_SETTINGS}
    nearby = [f"{section}.{each}".lstrip(".") for each in siblings]
    anywhere = [each for each, _ in _walk(cfg) if each != key]
    same_name = [each for each in anywhere if each.endswith(f".{name}")]
    real = same_name or _similar_keys(key, nearby) or _similar_keys(key, anywhere)
    advice = f"Did you mean {' or '.join(real[:3])}?" if real else "Check its spelling."
    return InputError(f"{key} is not one of the config's keys. {advice}")


def _similar_keys(key: str, candidates: Iterable[str]) -> list[str]:
    """The candidates whose last name is most like the key's."""
    last_names = {each: each.rpartition(".")[2] for each in candidates}
    best = get_close_matches(key.rpartition(".")[2], last_names.values(), 1, 0.7)
    return [each for each, name in last_names.items() if name in best]


def _settings(cfg: Config) -> dict[str, Any]:
    """The plain values of the settings, by dotted key."""
    return {
        key: len(value) if isinstance(value, dict | list | tuple) else value
        for key, value in _walk(cfg)
        if not is_variable(key)
    }


def _walk(value: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every dotted key of a config, with its value."""
    if isinstance(value, Config | dict | list | tuple):
        for name, item in enumerate(value) if isinstance(value, list | tuple) else value.items():
            yield f"{prefix}{name}", item
            yield from _walk(item, f"{prefix}{name}.")


def _parent(cfg: Config, key: str) -> Any:
    return dict(_walk(cfg)).get(key.rpartition(".")[0])


def is_variable(key: str) -> bool:
    return key.partition(".")[0] not in _SETTINGS


def _index(step: str) -> int | str:
    return int(step) if step.isdigit() else step
