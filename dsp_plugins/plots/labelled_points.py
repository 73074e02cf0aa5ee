"""Pictures of labelled points, from the view that suits the scan."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..data.io import PointStream
from ..data.scenes.profile import ScanProfile, is_landscape, random_rows
from .figures import save_figure

_MAX_POINTS = 400_000
_UNLABELLED = (0.85, 0.85, 0.85, 1.0)
_MAP_COLORS = {
    "ground": "#c9a26b",
    "vegetation": "#3f9b4b",
    "building": "#d1403a",
    "other": "#3b6fd4",
}
_AZIMUTH, _ELEVATION = np.radians(30), np.radians(50)
_SECTION_POINTS = 6000


class _View(NamedTuple):
    """The rows that a panel shows, from the farthest to the nearest, and their places in it."""

    rows: np.ndarray
    across: np.ndarray
    up: np.ndarray
    height: float  # Of the panel, in inches.


def points_to_draw(stream: PointStream) -> tuple[np.ndarray, np.ndarray]:
    """The rows and positions of as many of a file's points as a picture can show."""
    rows, size = random_rows(stream.count, _MAX_POINTS), 2_000_000
    chunks = enumerate(stream.chunks(size, ()))
    return rows, np.concatenate(
        [xyz[rows[rows // size == number] % size] for number, (xyz, _) in chunks]
    )


def draw_labels(
    path: Path,
    xyz: np.ndarray,
    labels: Mapping[str, np.ndarray],
    class_names: Sequence[str],
    *,
    is_scene: bool = False,
) -> None:
    """Draws one column for each set of labels, with a legend. A negative label is none.

    An object is seen from above and to one side. With ``is_scene``, a room is seen so without its
    ceiling, and a landscape is drawn as a plan with a cross-section below it.
    """
    rows = np.flatnonzero(np.isfinite(xyz).all(1))
    rows = rows[random_rows(len(rows), _MAX_POINTS)]
    xyz = xyz[rows] - np.median(xyz[rows], 0)
    profile = ScanProfile.of(xyz) if is_scene else None
    if profile and is_landscape([profile]):
        views = _plan_and_section(xyz)
    else:
        views = [
            _from_one_side(xyz, _below_ceiling(xyz[:, 2]) if is_scene else np.arange(len(xyz)))
        ]
    shown = np.unique(np.concatenate([label[rows] for label in labels.values()]))
    colors = _palette(shown, class_names)

    heights = [view.height for view in views]
    figure = Figure((6 * len(labels) + 1.8, sum(heights)), dpi=130, layout="constrained")
    panels = figure.subplots(len(views), len(labels), squeeze=False, height_ratios=heights)
    for column, (title, label) in zip(panels.T, labels.items(), strict=True):
        column[0].set_title(title, parse_math=False)
        for axes, view in zip(column, views, strict=True):
            size = np.clip(4e4 * view.height**2 / 5 / len(view.rows), 0.8, 20)
            color = colors[np.searchsorted(shown, label[rows[view.rows]])]
            axes.scatter(view.across, view.up, size, color, linewidths=0, rasterized=True)
            axes.set(aspect="equal", xlim=_limits(view.across), ylim=_limits(view.up))
            axes.set_axis_off()
        if len(views) > 1:
            column[0].plot(views[1].across[[0, -1]], [0, 0], color="black", lw=0.8, ls="--")
            column[1].set_title("cross-section along the dashed line", size=9)
    marks = [Line2D([], [], marker="o", linestyle="", color=color) for color in colors]
    names = [class_names[label] if label >= 0 else "unlabelled" for label in shown]
    legend = figure.legend(marks, ["-"] * len(marks), loc="outside right center", frameon=False)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False)  # Set late: a leading "_" would hide an entry.
    save_figure(figure, path)


def project(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Across, up and depth, as seen from above and to one side."""
    x, y, z = xyz.T
    across = x * np.cos(_AZIMUTH) + y * np.sin(_AZIMUTH)
    away = y * np.cos(_AZIMUTH) - x * np.sin(_AZIMUTH)
    cos, sin = np.cos(_ELEVATION), np.sin(_ELEVATION)
    return across, z * cos + away * sin, away * cos - z * sin


def _from_one_side(xyz: np.ndarray, rows: np.ndarray) -> _View:
    across, up, depth = project(xyz[rows])
    order = np.argsort(-depth)
    return _View(rows[order], across[order], up[order], 5.2)


def _plan_and_section(xyz: np.ndarray) -> list[_View]:
    """The section runs through the middle, and is short enough to show single objects."""
    x, y, z = xyz.T
    lowest_first = np.argsort(z)
    near = np.flatnonzero(np.abs(x) <= 5 * np.ptp(np.quantile(z, [0.02, 0.98])) + np.abs(x).min())
    strip = near[np.argsort(np.abs(y[near]))[: min(_SECTION_POINTS, len(near) // 20 + 1)]]
    strip = strip[np.argsort(x[strip])]
    return [
        _View(lowest_first, x[lowest_first], y[lowest_first], 5.6),
        _View(strip, x[strip], z[strip], 1.8),
    ]


def _below_ceiling(z: np.ndarray) -> np.ndarray:
    low, high = np.quantile(z, [0.01, 0.99])
    lower = z <= low + 0.8 * (high - low)
    return np.flatnonzero(lower) if lower.mean() < 0.85 else np.arange(len(z))  # Else it is open.


def _limits(values: np.ndarray) -> tuple[float, float]:
    """The span of all but stray points."""
    low, high = np.quantile(values, [0.001, 0.999])
    margin = 0.05 * (high - low) or 1
    return low - margin, high + margin


def _palette(shown: np.ndarray, class_names: Sequence[str]) -> np.ndarray:
    """A class keeps its colour from picture to picture, as long as there are enough colours."""
    pairs = colormaps["tab20"](np.arange(20))
    distinct = np.concatenate([pairs[::2], pairs[1::2]])
    if set(class_names) <= set(_MAP_COLORS):
        distinct = np.array([to_rgba(_MAP_COLORS[name]) for name in class_names] + [_UNLABELLED])
    if len(shown) > len(distinct):
        colors = colormaps["turbo"](np.linspace(0, 1, len(shown)))
    else:
        colors = distinct[shown if len(class_names) <= len(distinct) else np.arange(len(shown))]
    colors[shown < 0] = _UNLABELLED
    return colors
