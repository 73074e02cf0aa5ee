"""The default back end on CUDA: Triton's kernels, each of which first has to pass a small trial.

A kernel that does not compile, or that disagrees with the ``torch`` back end, is replaced by that
back end for the rest of the process.
"""

import math
import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch import Tensor

from ..execution import captures_cuda_graph, constant, is_compiling
from . import portable
from . import portable_scenes as scenes
from .portable import first_in_ball, linear_segment_max, mix_rows, segment_max, weighted_gather
from .registration import (
    SAMPLE_ARGUMENTS,
    SEARCH_ARGUMENTS,
    operator,
    sample_output,
    search_outputs,
)

__all__ = [
    "first_in_ball",
    "gather_max",
    "linear_segment_max",
    "mix_rows",
    "sample",
    "sample_from",
    "scenes",
    "search",
    "segment_max",
    "weighted_gather",
]

_LARGEST_TRIAL_CLOUD = 1 << 14
_LARGEST_TRIAL_K = 256

_passed: set[Hashable] = set()  # Triton compiles a kernel anew for each variant of its arguments.
_failed: set[str] = set()


@operator(
    f"({SEARCH_ARGUMENTS}, float radius) -> (Tensor, Tensor)", search_outputs, any_device=True
)
def checked_search(
    pos: Tensor,
    sizes: Sequence[int],
    query: Tensor,
    query_sizes: Sequence[int],
    k: int,
    radius: float,
) -> tuple[Tensor, Tensor]:
    trial_k = min(k, _LARGEST_TRIAL_K)

    def trial() -> tuple:
        points = _trial_points(pos, 2 * trial_k + 200)
        some = points[-40:]
        reach = 1.5 * pos.size(1) if radius < math.inf else radius
        return points, (len(points) - 20, 20), some, (33, 7), trial_k, reach

    variant = pos.device, pos.dtype, pos.size(1), trial_k, radius < math.inf
    return _run("search", variant, trial, pos, sizes, query, query_sizes, k, radius)


@operator(f"({SAMPLE_ARGUMENTS}, Tensor? starts) -> Tensor", sample_output, any_device=True)
def checked_sample_from(
    pos: Tensor, sizes: Sequence[int], counts: Sequence[int], starts: Tensor | None
) -> Tensor:
    size = min(1 << (max((1, *sizes)) - 1).bit_length(), _LARGEST_TRIAL_CLOUD)

    def trial() -> tuple:
        first = None if starts is None else constant([size - 1, 0], pos.device)
        return _trial_points(pos, size + 1), (size, 1), (min(size, 8), 1), first

    variant = pos.device, pos.dtype, size, starts is None
    return _run("sample_from", variant, trial, pos, sizes, counts, starts)


search, sample_from = checked_search, checked_sample_from


def sample(pos: Tensor, sizes: Sequence[int], counts: Sequence[int]) -> Tensor:
    return sample_from(pos, sizes, counts, None)


def gather_max(x: Tensor, index: Tensor, mask: Tensor, offset_term: Any = None) -> Tensor:
    if is_compiling() or x.is_meta:
        return portable.gather_max(x, index, mask, offset_term)

    def trial() -> tuple:
        values, rows = _trial_points(x, 40), _trial_points(index, 40)
        term = offset_term and (*[_trial_points(offset_term[0], 40)] * 2, values[:3])
        return values, rows, rows > 1, term

    variant = x.device, x.dtype, x.size(1), offset_term is None
    return _run("gather_max", variant, trial, x, index, mask, offset_term)


def _run(name: str, variant: Hashable, trial: Callable[[], tuple], *arguments: Any) -> Any:
    """Calls the function ``name`` of the Triton back end if it can be trusted, else of torch's."""
    plain, has_passed = getattr(portable, name), (name, variant) in _passed
    # A trial reads its result back, which is not allowed while a CUDA graph is being captured.
    if name in _failed or (not has_passed and captures_cuda_graph(arguments[0])):
        return plain(*arguments)
    try:
        from . import gpu

        if not has_passed:
            small = trial()
            torch.testing.assert_close(getattr(gpu, name)(*small), plain(*small), rtol=0, atol=0)
            _passed.add((name, variant))
        return getattr(gpu, name)(*arguments)
    except torch.cuda.OutOfMemoryError:
        raise
    except Exception as error:  # Triton, its C compiler and the driver have no error in common.
        _failed.add(name)
        warnings.warn(
            f"The Triton kernel for {name} failed its check, so the slower torch back end takes "
            f"its place. Set DSP_CUDA_BACKEND=torch to skip the check. The cause: {error!r:.300}",
            stacklevel=1,
        )
    return plain(*arguments)


def _trial_points(like: Tensor, count: int) -> Tensor:
    """Points on a lattice: their distances are exact, and many are equal, which tests the ties."""
    generator = torch.Generator("cpu").manual_seed(0)
    return torch.randint(6, (count, like.size(1)), generator=generator, device="cpu").to(like)
