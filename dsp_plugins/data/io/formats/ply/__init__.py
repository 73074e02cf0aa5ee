"""PLY, in ASCII and in binary of either byte order."""

from .points import read
from .writing import check, write

__all__ = ["check", "read", "write"]
