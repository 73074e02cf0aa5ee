"""Checkpoints: tensors and plain data, from which only our own classes are built."""

from .record import Checkpoint, load_network
from .storage import FORMAT_VERSION, RECORD_KEY, read_contents, to_plain

__all__ = [
    "FORMAT_VERSION",
    "RECORD_KEY",
    "Checkpoint",
    "load_network",
    "read_contents",
    "to_plain",
]
