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
    TurnPoints,
)
from .general import Transform as Transform
from .scenes import (
    AddEarthworks,
    AddEscarpment,
    AddHeightNoise,
    AddLowNoise,
    BendGround,
    CutCeiling,
    JitterColor,
    ScaleIntensity,
    StackStoreys,
    ThinPoints,
)

__all__ = [
    "AddEarthworks",
    "AddEscarpment",
    "AddHeightNoise",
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
    "TurnPoints",
]
