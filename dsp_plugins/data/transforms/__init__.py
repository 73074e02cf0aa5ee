"""Augmentation. A transform returns a new sample, and draws from torch's random generator."""

from .general import (
    DropColor,
    DropFeatures,
    DropPoints,
    FlipPoints,
    JitterPoints,
    ScalePoints,
    ShiftPoints,
    ShufflePoints,
    TipOverPoints,
    TurnPoints,
)
from .general import Transform as Transform
from .scenes import (
    AddEscarpment,
    AddLowNoise,
    BendGround,
    CutCeiling,
    JitterColor,
    ScaleIntensity,
    StackStoreys,
    ThinPoints,
)

__all__ = [
    "AddEscarpment",
    "AddLowNoise",
    "BendGround",
    "CutCeiling",
    "DropColor",
    "DropFeatures",
    "DropPoints",
    "FlipPoints",
    "JitterColor",
    "JitterPoints",
    "ScaleIntensity",
    "ScalePoints",
    "ShiftPoints",
    "ShufflePoints",
    "StackStoreys",
    "ThinPoints",
    "TipOverPoints",
    "TurnPoints",
]
