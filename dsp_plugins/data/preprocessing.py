"""How a file's points become a network's input. A checkpoint carries this record."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from itertools import accumulate
from typing import Any

from ..errors import InputError, check_choice
from .coordinates import check_unit_and_up
from .scenes.profile import ScanProfile, ScanRange

ROOM_XYZ = "room_xyz"  # The feature that is a point's offset in its scan, over the scan's extent.
MAX_INPUT_POINTS = 1 << 24
_SETTINGS = ("features", "block_size", "cell_size", "z_origin", "categories")


@dataclass(frozen=True)
class Preprocessing:
    """The input that a network was trained on. Data sets fill this record in.

    Args:
        num_points: The most points in one input.
        features: The names of the channels after xyz, such as ``"color"`` or ``"normal"``. By
            default there are none.
        block_size: For scenes that are labelled in blocks, the side in metres of the upright
            block that makes one input; x and y are measured from its centre. The default,
            ``None``, is for shapes, which are scaled to the unit ball, and for whole scenes.
        z_origin: What a block's heights are measured from: the floor of the whole ``"scene"``,
            or the ground under the ``"block"``, which also serves on slopes (default: "scene").
        categories: In part segmentation, each kind of shape with its number of parts
            (default: none).
        full_scales: Features, each with the value that stands for 1. By default a colour
            has the depth of its file: 0..1, 0..255 or 0..65535.
        cell_size: For scenes that are labelled whole, the side in metres of the network's finest
            grid. Each feature then adds a last channel that says it is present (default: None).
        unit: The unit of the training files, which is assumed for files that state none: ``"m"``,
            ``"cm"``, ``"mm"``, ``"km"``, ``"ft"``, ``"us-ft"`` or ``"in"`` (default: "m").
        up: Their up axis: ``"x"``, ``"y"`` or ``"z"``, with or without a minus (default: "z").
        scan_range: The range of sizes and spacings of the training scans (default: not known).
        intensity_peaks: The least and the greatest 99th percentile of intensity among those scans
            (default: not known).
        optional_features: The features that the network was also trained without (default: none).
        unseen_features: The features that no training scan had. The network cannot read them,
            so they always count as missing (default: none).
        label_field: The field that held the labels in a user's own files (default: None).
        class_codes: The value that each class is written as in that field (default: its number).
        class_of_code: Every value of that field, with its class or −1 if it is ignored
            (default: each class's number).

    Example:
        >>> Preprocessing(4096, ("color",), block_size=2.0).in_channels
        6
    """

    num_points: int
    features: tuple[str, ...] = ()
    block_size: float | None = None
    z_origin: str = "scene"
    categories: tuple[tuple[str, int], ...] = ()
    full_scales: tuple[tuple[str, float], ...] = ()
    cell_size: float | None = None
    unit: str = "m"
    up: str = "z"
    scan_range: ScanRange | None = None
    intensity_peaks: tuple[float, ...] = ()
    optional_features: tuple[str, ...] = ()
    unseen_features: tuple[str, ...] = ()
    label_field: str | None = None
    class_codes: tuple[int, ...] = ()
    class_of_code: tuple[tuple[int, int], ...] = ()

    def __post_init__(self) -> None:
        if not 1 <= self.num_points <= MAX_INPUT_POINTS or self.num_points % 1:
            raise InputError(
                f"num_points must be a positive whole number of at most {MAX_INPUT_POINTS:,}, but "
                f"it is {self.num_points}."
            )
        lengths = {"block_size": self.block_size, "cell_size": self.cell_size}
        for name, value in lengths.items() | {("full_scale", v) for _, v in self.full_scales}:
            if value is not None and not 1e-9 < value < 1e12:
                raise InputError(f"{name} must be positive and finite, but it is {value}.")
        if None not in lengths.values():
            raise InputError("Give block_size for blocks or cell_size for whole scenes, not both.")
        for name, _ in self.full_scales:
            check_choice("The field of a full scale", name, self.features)
        check_choice("z_origin", self.z_origin, ("scene", "block"))
        check_unit_and_up(self.unit, self.up)
        measured = [value for end in self.scan_range or () for value in vars(end).values()]
        if not all(0 <= value < math.inf for value in (*measured, *self.intensity_peaks)):
            raise InputError("The range of the training scans must be finite and not negative.")

    @staticmethod
    def from_plain(fields: Mapping[str, Any]) -> "Preprocessing":
        """The inverse of :meth:`to_plain`, also after a passage through JSON."""
        values = {name: _as_tuples(value) for name, value in fields.items()}
        if ends := values.get("scan_range"):
            values["scan_range"] = ScanRange(*(ScanProfile(**end) for end in ends))
        return Preprocessing(**values)

    def to_plain(self) -> dict[str, Any]:
        """The record as a dictionary of numbers, strings and tuples."""
        fields = asdict(self)
        return fields | {"scan_range": self.scan_range and tuple(fields["scan_range"])}

    def with_scales(self, given: Mapping[str, float] | None) -> "Preprocessing":
        """A copy for files whose features the user says have other full scales."""
        given = given or {}
        return replace(
            self,
            full_scales=tuple({**dict(self.full_scales), **given}.items()),
            intensity_peaks=() if "intensity" in given else self.intensity_peaks,
        )

    def differences(self, other: "Preprocessing") -> dict[str, tuple[Any, Any]]:
        """The settings that would give a network other inputs, with the value of each side."""
        pairs = {name: (getattr(self, name), getattr(other, name)) for name in _SETTINGS}
        return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}

    @property
    def is_for_scenes(self) -> bool:
        return self.block_size is not None or self.cell_size is not None

    @property
    def scene_scale(self) -> float:
        """The side of a block, or of a patch of a whole scene that holds about as much."""
        return self.block_size or 32 * (self.cell_size or 1)

    @property
    def in_channels(self) -> int:
        presence = 0 if self.cell_size is None else len(self.features)
        return 3 + sum(map(feature_width, self.features)) + presence

    def parts(self, category: int) -> slice:
        """The classes that are parts of a category."""
        bounds = [0, *accumulate(count for _, count in self.categories)]
        return slice(bounds[category], bounds[category + 1])


def feature_width(feature: str) -> int:
    return 3 if feature in ("normal", "color", ROOM_XYZ) else 1


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list | tuple) else value
