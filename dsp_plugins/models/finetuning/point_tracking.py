"""Finding the positions and the batch vector for a convolution whose call does not include them.

Hooks note the points that each enclosing module was called with, and those that earlier modules
returned. The convolution then takes the latest ones that have as many rows as its features.
"""

import inspect
import threading
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle
from torch_geometric.data import Data

from ...errors import InputError
from ...ops import Geometry

_POSITION_NAMES = ("pos", "xyz", "coord", "coords", "points", "positions")
_REMEDY = (
    "Pass pos= and batch= to the model or to that convolution: after wrap_convs, both accept them. "
    "batch=None means a single cloud."
)


class _Call(NamedTuple):
    """A call in progress, and the points seen in it so far, the latest last."""

    module: nn.Module
    positions: list[Tensor]
    batches: list[Tensor | None]


class _Calls(threading.local):
    def __init__(self) -> None:
        self.stack: list[_Call] = []


_calls = _Calls()


def track_points(module: nn.Module) -> list[RemovableHandle]:
    """Notes the points of each call of ``module``, and lets it accept ``pos=`` and ``batch=``."""
    if _enter in module._forward_pre_hooks.values():
        return []
    return [
        module.register_forward_pre_hook(_enter, with_kwargs=True),
        module.register_forward_hook(_leave, always_call=True),
    ]


def takes_points(module: nn.Module) -> bool:
    return not {"pos", "batch", "data"}.isdisjoint(inspect.signature(module.forward).parameters)


def read_call(module: nn.Module, args: tuple, kwargs: dict) -> tuple[dict[str, Any], dict]:
    """Returns a call's arguments by name, and the keywords that ``module`` itself should get."""
    signature = inspect.signature(module.forward)
    takes_any = any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values())
    added = {"pos", "batch"} - set(signature.parameters) if not takes_any else set()
    own = {name: value for name, value in kwargs.items() if name not in added}
    bound = signature.bind(*args, **own)
    bound.apply_defaults()
    return {**bound.arguments, **kwargs}, own


def locate(arguments: dict[str, Any], num_outputs: int) -> tuple[Any, Any, Any]:
    """The ``x``, ``pos`` and ``batch`` of a call. The last two are pairs if it is bipartite."""
    x, pos, batch = next(iter(arguments.values())), arguments.get("pos"), arguments.get("batch")
    is_bipartite = any(isinstance(v, tuple | list) and v[0] is not v[1] for v in (x, pos))
    (x, _), (pos, target_pos), (batch, target_batch) = (
        v if isinstance(v, tuple | list) else (v, None) for v in (x, pos, batch)
    )
    if x is not None and not (isinstance(x, Tensor) and x.dim() == 2):
        raise InputError("Its first argument must be features of shape (points, channels).")
    if isinstance(pos, Geometry):
        return x, (pos, target_pos) if is_bipartite else pos, None

    if pos is None:
        pos = _latest_positions(num_outputs if x is None else len(x))
    if batch is None:
        batch = _latest_batch(len(pos), may_be_one_cloud="batch" in arguments)
    if not is_bipartite:
        return x, pos, batch

    if target_pos is None:
        target_pos = _latest_positions(num_outputs)
    if target_batch is None and batch is not None:
        target_batch = _batch_of_targets(batch, arguments.get("edge_index"), num_outputs)
    if _calls.stack:  # The targets are often the sources of the next convolution.
        _calls.stack[-1].positions.append(target_pos)
        _calls.stack[-1].batches.append(target_batch)
    return x, (pos, target_pos), (batch, target_batch)


def _enter(module: nn.Module, args: tuple, kwargs: dict) -> tuple[tuple, dict]:
    arguments, kwargs = read_call(module, args, kwargs)
    if isinstance(pair := arguments.get("pos"), tuple) and isinstance(pair[1], Tensor):
        with suppress(InputError):  # Only a later, wrapped module may need these targets.
            locate(arguments, len(pair[1]))
    call = _Call(module, [], [])
    for name, value in arguments.items():
        _note(call, name, value)
    _calls.stack.append(call)
    return args, kwargs


def _leave(module: nn.Module, args: tuple, output: Any) -> None:
    stack = _calls.stack
    if not stack or stack[-1].module is not module:  # The call failed before _enter had finished.
        return
    stack.pop()
    if stack and isinstance(output, tuple | list):
        # By PyG's convention, a module that samples points returns (x, pos, batch).
        for pos, batch in pairwise(output):
            if _is_positions(pos) and _is_batch(batch):
                _note(stack[-1], "", {"pos": pos, "batch": batch})
    elif stack:
        _note(stack[-1], "", output)


def _note(call: _Call, name: str, value: Any) -> None:
    if isinstance(value, Data):
        value = {"pos": value.pos, "batch": value.batch}
    if isinstance(value, Mapping):
        for key, item in value.items():
            _note(call, key, item)
    elif name in _POSITION_NAMES and _is_positions(value):
        call.positions.append(value)
    elif name == "batch" and (value is None or _is_batch(value)):
        call.batches.append(value)


def _is_positions(value: Any) -> bool:
    return isinstance(value, Tensor) and value.is_floating_point() and value.shape[1:] == (3,)


def _is_batch(value: Any) -> bool:
    return isinstance(value, Tensor) and not value.is_floating_point() and value.dim() == 1


def _latest_positions(num_points: int) -> Tensor:
    for call in reversed(_calls.stack):
        for pos in reversed(call.positions):
            if len(pos) == num_points:
                return pos
    raise InputError(f"No positions were found for its {num_points} points. {_REMEDY}")


def _latest_batch(num_points: int, may_be_one_cloud: bool) -> Tensor | None:
    seen = [batch for call in _calls.stack for batch in call.batches]
    for batch in reversed(seen):
        if batch is not None and len(batch) == num_points:
            return batch
    # Wrongly assuming a single cloud would let the clouds of a batch attend to each other.
    if (seen or may_be_one_cloud) and not any(batch is not None and batch.any() for batch in seen):
        return None
    raise InputError(f"No batch vector was found for its {num_points} points. {_REMEDY}")


def _batch_of_targets(batch: Tensor, edge_index: Any, num_targets: int) -> Tensor:
    """A target is in the cloud of its neighbours or, without any, of the targets around it."""
    if isinstance(edge_index, Tensor) and not edge_index.is_sparse:
        j, i = edge_index
        lowest = batch.new_zeros(num_targets).index_put((i,), batch[j]).cummax(0).values
        last = batch[-1:].expand(num_targets).index_put((i,), batch[j])
        if torch.equal(lowest, last.flip(0).cummin(0).values.flip(0)):
            return lowest
    raise InputError(
        "Its edges do not show which cloud each target is in. Pass batch=(source_batch, "
        "target_batch) to that convolution: after wrap_convs, it accepts that."
    )
