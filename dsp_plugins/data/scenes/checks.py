"""Refuses a scan that is far from the training scans, and names the likely cause."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...errors import InputError
from ..coordinates import METRES_PER_UNIT
from ..features import check_features
from ..preprocessing import Preprocessing
from .profile import ScanProfile, ScanRange, Surfaces
from .scene import Scene

_UNIT_NAMES = {
    "mm": "millimetres",
    "cm": "centimetres",
    "ft": "feet",
    "m": "metres",
    "km": "kilometres",
}
_WAY_OUT = "To label it as it is, add --no-checks (checks=False in Python)."
# How many times a measurement may lie outside the training range.
_ROOM_HEIGHT, _HEIGHT_AND_SPACING, _SPACING = 1.75, 2.2, 20
_WITH_A_KNOWN_UNIT = 4  # The first two are this many times wider if the unit is stated.
_LOWEST_CEILING = 2.1  # Metres.


def check_scan(
    xyz: np.ndarray,
    preprocessing: Preprocessing,
    unit: str = "m",
    up: str | None = None,
    count: int | None = None,
    unit_is_known: bool = False,
    confidence: Callable[[str], float] | None = None,
) -> None:
    """Raises an ``InputError`` if the network's labels could not be trusted on this scan.

    Args:
        xyz: Finite points, as the file has them.
        preprocessing: That of the network.
        unit: The unit to read them in.
        up: Their up axis, if the user has given it.
        count: The number of points that ``xyz`` is a sample of.
        unit_is_known: Whether the user or the file has stated the unit.
        confidence: Gives the network's confidence on a sample of the scan if the given axis is
            up. The geometry of a small room often leaves that axis in doubt.
    """
    surfaces = Surfaces.of(xyz * METRES_PER_UNIT[unit], count)
    if surfaces is None:
        return
    assumed, trained = up or preprocessing.up, preprocessing.scan_range
    scan = surfaces.profile(assumed)
    fits = _fits(scan, preprocessing, _WITH_A_KNOWN_UNIT if unit_is_known else 1)
    likely = None if fits else _likely_unit(scan, preprocessing, unit)
    if trained and _has_new_storeys(scan, trained, preprocessing, likely):
        raise InputError(
            f"The scan seems to have several storeys, {scan.height:.1f} m in all, but this model "
            "labels blocks and has seen only one storey. Label each storey as a file of its own, "
            f"or train the whole-scene network of the template my-rooms. {_WAY_OUT}"
        )
    other = "y" if assumed == "z" else "z"
    if up is None and _lies_on_its_side(surfaces, scan, assumed, other, preprocessing, confidence):
        raise InputError(
            f"The scan seems to have {other} up, but the model expects {assumed} up. Give "
            f"--up {other}, or --up {assumed} if it is upright (up= in Python and in data sets)."
        )
    if not fits:
        cause = (
            f"Unless it is another kind of scene, it is probably in "
            f"{_UNIT_NAMES[likely]}: give --unit {likely}"
            if likely
            else "Use a model that was trained on such scans, or give the right --unit"
        )
        raise InputError(
            f"Read in {unit}, the scan is {_rounded(scan.width)} m wide and "
            f"{_rounded(scan.height)} m high, with points {_rounded(scan.spacing)} m apart, but "
            f"{_describe_training(preprocessing)}. {cause} (unit= in Python and in data sets). "
            f"{_WAY_OUT}"
        )


def check_scene(scene: Scene, trained: Preprocessing, count: int | None = None) -> None:
    """The same checks for a scene of a data set, which is already in metres with z up."""
    scene.prepare_as(trained)
    check_features(scene.features, trained)
    check_scan(scene.xyz, replace(trained, up="z"), count=count)


def _fits(scan: ScanProfile, preprocessing: Preprocessing, slack: float = 1) -> bool:
    if preprocessing.scan_range is None:  # All that is known is that a block held many points.
        return scan.spacing < preprocessing.scene_scale / 2
    least, greatest = trained = preprocessing.scan_range
    height = _storey_height(scan, preprocessing)
    too_large = (
        scan.spacing > _SPACING * greatest.spacing
        or min(height / max(greatest.height, 1e-9), scan.spacing / greatest.spacing)
        > _HEIGHT_AND_SPACING * slack
        or (trained.is_indoors and height > _ROOM_HEIGHT * slack * greatest.height)
    )
    # A small piece of a scan is as dense as the whole, and a dense scan is as large.
    too_small = all(
        _HEIGHT_AND_SPACING * slack * getattr(scan, name) <= getattr(least, name)
        for name in ("width", "height", "spacing")
    )
    return not too_large and not too_small


def _storey_height(scan: ScanProfile, preprocessing: Preprocessing) -> float:
    """A whole-scene network takes any number of storeys, so their total height says nothing."""
    if preprocessing.block_size is None and scan.stacked > 0.38 and preprocessing.scan_range:
        return min(scan.height, preprocessing.scan_range.greatest.height)
    return scan.height


def _likely_unit(scan: ScanProfile, preprocessing: Preprocessing, unit: str) -> str | None:
    """The unit in which the scan is most like the training scans, if it fits in any."""
    readings = {
        name: scan.scaled(METRES_PER_UNIT[name] / METRES_PER_UNIT[unit]) for name in _UNIT_NAMES
    }
    trained = preprocessing.scan_range

    def mismatch(name: str) -> float:
        if trained is None:
            return abs(np.log(50 * readings[name].spacing / preprocessing.scene_scale))
        measured, least, greatest = (
            np.log(np.array([profile.height, profile.spacing]) + 1e-9)
            for profile in (readings[name], *trained)
        )
        # Scans are often thinned or denser, so their height is the better witness.
        return float(np.abs(measured - measured.clip(least, greatest)) @ [2, 1])

    return min(
        (name for name in readings if _fits(readings[name], preprocessing)),
        key=mismatch,
        default=None,
    )


def _lies_on_its_side(
    surfaces: Surfaces,
    scan: ScanProfile,
    assumed: str,
    other: str,
    preprocessing: Preprocessing,
    confidence: Callable[[str], float] | None,
) -> bool:
    trained = preprocessing.scan_range
    lead = surfaces.uprightness(other) - surfaces.uprightness(assumed)
    # On its side, a bare corridor is as level as a room, but one wall makes too low a ceiling.
    has_low_ceiling = scan.covered > 0.35 and scan.height < _LOWEST_CEILING
    if trained is None or (lead <= 0 and not has_low_ceiling):
        return False
    turned = surfaces.profile(other)
    if not _fits(turned, preprocessing):
        return False
    if has_low_ceiling and trained.is_indoors and turned.height > _LOWEST_CEILING:
        return True
    if lead <= 0:
        return False
    # A landscape is thin along its up axis, and its ground faces that way.
    if trained.is_landscape:
        return turned.height < scan.height and turned.level > 3 * scan.level
    if not _fits(scan, preprocessing) and turned.height > trained.least.height / 2:
        return True
    # The clearer the geometry is, the less the network has to agree.
    least_gain = 0.05 - lead / 10
    if preprocessing.cell_size:  # A network that sees the whole room is not overruled.
        least_gain = max(0, least_gain)
    return confidence is not None and confidence(other) - confidence(assumed) > least_gain


def _has_new_storeys(
    scan: ScanProfile, trained: ScanRange, preprocessing: Preprocessing, likely_unit: str | None
) -> bool:
    # In a smaller unit, the gap under a table passes for a storey.
    enough = {None: 0.25, "ft": 0.38}.get(likely_unit, np.inf)
    return (
        preprocessing.block_size is not None
        and scan.stacked > max(enough, 2 * trained.greatest.stacked)
        and scan.height > 1.6 * trained.greatest.height
    )


def _rounded(length: float) -> str:
    return f"{float(f'{length:.3g}'):,.10g}"


def _describe_training(preprocessing: Preprocessing) -> str:
    if preprocessing.scan_range is None:
        return f"the model reads blocks of {preprocessing.scene_scale:g} m"
    least, greatest = preprocessing.scan_range
    return (
        f"the model was trained on scans {least.height:.3g} to {greatest.height:.3g} m high, with "
        f"points {least.spacing:.2g} to {greatest.spacing:.2g} m apart"
    )
