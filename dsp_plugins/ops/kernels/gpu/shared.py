"""What the kernels for searching and for sampling have in common."""

import triton
import triton.language as tl

NO_ROW = tl.constexpr(2**31 - 1)
EXACT_ROUNDING = {"enable_fp_fusion": False}  # So that distances round as on the other back ends.


@triton.jit
def load_xyz(pos: tl.tensor, row: tl.tensor, real: tl.tensor):
    at = pos + 3 * row.to(tl.int64)
    return tl.load(at, real, 0), tl.load(at + 1, real, 0), tl.load(at + 2, real, 0)
