"""Weighted sums of neighbours' rows."""

from collections.abc import Sequence

from torch import Tensor

from . import kernels


def weighted_gather(
    x: Tensor, index: Tensor, weight: Tensor, *, backend: str | None = None
) -> Tensor:
    r"""Computes :math:`\mathrm{out}_{qm} = \sum_j \mathrm{weight}_{qjm} x_{\mathrm{index}_{qj}}`.

    Shapes: ``x`` (P, C), ``index`` (Q, k) and ``weight`` (Q, k, M) give (Q, M, C).
    """
    if not len(x):  # No row to gather: every slot is spare, whatever its index.
        return weight.sum(1)[:, :, None].to(x.dtype) * x.sum(0)
    return kernels.select(backend, x).weighted_gather(x, index, weight)


def mix_rows(
    tables: Sequence[Tensor], rows: Sequence[Tensor], weight: Tensor, *, backend: str | None = None
) -> Tensor:
    """For each edge e, the sum over tables and over m of ``weight[e, m] * table[row[e], m]``.

    Shapes: ``tables`` (P, M, C), ``rows`` (E,) and ``weight`` (E, M) give (E, C).
    """
    return kernels.select(backend, weight).mix_rows(tables, rows, weight)
