"""A network as an ONNX graph of standard operators, for one cloud of a fixed size."""

import json
import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnxscript import FLOAT, INT64, script
from onnxscript import opset18 as op
from torch import Tensor, nn

from ..checkpoint import RECORD_KEY, Checkpoint
from ..data import GeneratedShapes
from ..errors import InputError
from ..files import atomic_write
from ..models import Network
from ..ops.kernels import cpu

_QUANTILE = 0.95  # A point that crosses a cell's border moves its own logits, and rightly so.
_TOLERANCE = 2e-3  # Relative to the largest logit.


class _OneCloud(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, points: Tensor, category: Tensor | None = None) -> Tensor:
        return self.network(points[:, 3:], points[:, :3], category=category, sizes=[len(points)])


def export_onnx(checkpoint: Checkpoint, path: Path, num_points: int) -> float:
    """Writes the graph, once ONNX Runtime agrees with torch on another cloud than the traced one.

    It maps preprocessed ``points`` (N, 3 + C), and any ``category`` (1,), to ``logits``.

    Returns:
        Their difference, relative to the largest logit.
    """
    model = _OneCloud(checkpoint.build()).eval()
    traced, other = (_example(model.network, num_points, number) for number in (1, 2))
    for chatty in ("torch.onnx", "onnxscript"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            model,
            tuple(traced.values()),
            input_names=list(traced),
            output_names=["logits"],
            opset_version=18,
            dynamo=True,
            verbose=False,
            custom_translation_table={cpu.sample: _sample},
        )
        expected = model(**other).numpy()
    assert program is not None
    graph = program.model_proto
    for node in graph.graph.node:
        del node.metadata_props[:]  # Stack traces, with local paths.
    onnx.helper.set_model_props(graph, {RECORD_KEY: json.dumps(checkpoint.record())})

    contents = graph.SerializeToString()
    session = onnxruntime.InferenceSession(contents, providers=["CPUExecutionProvider"])
    (logits,) = session.run(None, {name: value.numpy() for name, value in other.items()})
    error = float(np.quantile(np.abs(logits - expected), _QUANTILE) / np.abs(expected).max())
    if not error < _TOLERANCE:
        raise InputError(f"{path}: not written, as ONNX Runtime differs from torch by {error:.1e}.")
    with atomic_write(path) as partial:
        partial.write_bytes(contents)
    return error


def _example(network: Network, num_points: int, number: int) -> dict[str, Tensor]:
    pos = GeneratedShapes(num_points=num_points)[number].pos
    generator = torch.Generator().manual_seed(number)
    x = torch.rand(num_points, network.backbone.in_channels - 3, generator=generator)
    inputs = {"points": torch.cat([pos, x], 1)}
    if count := getattr(network.decode_head, "num_categories", 0):
        inputs["category"] = torch.tensor([number % count])
    return inputs


def _sample(pos: Any, sizes: Sequence[int], counts: Sequence[int]) -> Any:
    return _farthest_points(pos, op.Constant(value_int=counts[0]))


@script()
def _farthest_points(pos: FLOAT, count: INT64) -> INT64:
    wide = op.Cast(pos, to=onnx.TensorProto.DOUBLE)
    centred = wide - op.ReduceMean(wide, [0])
    spread = op.ReduceSum(centred * centred, [1], keepdims=0)
    _, latest = op.TopK(spread, [1])
    gap = op.Expand(op.Constant(value_float=3e38), op.Shape(spread))
    picked = op.Slice(latest, [0], [0])
    for _step in range(count):
        picked = op.Concat(picked, latest, axis=0)
        offset = pos - op.Gather(pos, latest)
        gap = op.Min(gap, op.ReduceSum(offset * offset, [1], keepdims=0))
        gap = op.ScatterElements(gap, latest, op.Constant(value_floats=[-1.0]))
        latest = op.ArgMax(gap)
    return picked
