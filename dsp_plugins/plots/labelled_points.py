"""Pictures of labelled points. They need no display."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..files import atomic_write

_MAX_POINTS = 150_000
_UNLABELLED = (0.85, 0.85, 0.85, 1.0)
_AZIMUTH, _ELEVATION = np.radians(30), np.radians(50)


def draw_labels(
    path: Path,
    xyz: np.ndarray,
    labels: Mapping[str, np.ndarray],
    class_names: Sequence[str],
    *,
    cutaway: bool = False,
) -> None:
    """Draws one panel for each set of labels, with a legend. A negative label is none.

    Args:
        cutaway: Leave out any ceiling, which would hide a room's contents.
    """
    rows = np.flatnonzero(np.isfinite(xyz).all(1))
    if len(rows) > _MAX_POINTS:
        rows = np.random.default_rng(0).choice(rows, _MAX_POINTS, replace=False)
    if cutaway:
        rows = rows[_below_ceiling(xyz[rows, 2])]
    across, up, depth = project(xyz[rows] - np.median(xyz[rows], 0))
    order = np.argsort(-depth)
    shown = np.unique(np.concatenate([label[rows] for label in labels.values()]))
    colors = _palette(shown, len(class_names))

    figure = Figure((6 * len(labels) + 1.8, 5.2), dpi=130, layout="constrained")
    panels = figure.subplots(1, len(labels), squeeze=False)[0]
    for axes, (title, label) in zip(panels, labels.items(), strict=True):
        color = colors[np.searchsorted(shown, label[rows][order])]
        size = np.clip(1e5 / len(rows), 0.8, 20)
        axes.scatter(across[order], up[order], size, color, linewidths=0)
        axes.set(aspect="equal", xlim=_limits(across), ylim=_limits(up))
        axes.set_title(title, parse_math=False)
        axes.set_axis_off()
    marks = [Line2D([], [], marker="o", linestyle="", color=color) for color in colors]
    names = [class_names[label] if label >= 0 else "unlabelled" for label in shown]
    legend = figure.legend(marks, ["-"] * len(marks), loc="outside right center", frameon=False)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False)  # Set late: a leading "_" would hide an entry.
    save_figure(figure, path)


def save_figure(figure: Figure, path: Path) -> None:
    with atomic_write(path) as partial:
        figure.savefig(partial)


def _below_ceiling(z: np.ndarray) -> np.ndarray:
    low, high = np.quantile(z, [0.01, 0.99])
    lower = z <= low + 0.8 * (high - low)
    return lower if lower.mean() < 0.85 else np.ones_like(lower)  # Open scenes are sparse on top.


def project(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Across, up and depth, as seen from above and to one side."""
    x, y, z = xyz.T
    across = x * np.cos(_AZIMUTH) + y * np.sin(_AZIMUTH)
    away = y * np.cos(_AZIMUTH) - x * np.sin(_AZIMUTH)
    cos, sin = np.cos(_ELEVATION), np.sin(_ELEVATION)
    return across, z * cos + away * sin, away * cos - z * sin


def _limits(values: np.ndarray) -> tuple[float, float]:
    """The span of all but stray points."""
    low, high = np.quantile(values, [0.001, 0.999])
    margin = 0.05 * (high - low) or 1
    return low - margin, high + margin


def _palette(shown: np.ndarray, num_classes: int) -> np.ndarray:
    """A class keeps its colour from picture to picture, as long as there are colours enough."""
    pairs = colormaps["tab20"](np.arange(20))
    distinct = np.concatenate([pairs[::2], pairs[1::2]])
    if len(shown) > len(distinct):
        colors = colormaps["turbo"](np.linspace(0, 1, len(shown)))
    else:
        colors = distinct[shown if num_classes <= len(distinct) else np.arange(len(shown))]
    colors[shown < 0] = _UNLABELLED
    return colors
