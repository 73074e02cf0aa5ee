"""Pictures of a whole test set's results. They need no display."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from .figures import save_figure
from .labelled_points import project

_MOST_NAMED = 100  # Classes. Past it, names and numbers would not be legible.


class ShapePanel(NamedTuple):
    title: str
    xyz: np.ndarray  # In the unit ball.
    wrong: bool


def draw_confusion(path: Path, confusion: np.ndarray, class_names: Sequence[str]) -> None:
    """Each true class's percentages, for the classes that are present or predicted."""
    shown = np.flatnonzero(confusion.any(0) | confusion.any(1))
    counts = confusion[np.ix_(shown, shown)]
    shares = 100 * counts / counts.sum(1, keepdims=True).clip(min=1)
    side = 3 + 0.25 * min(len(shown), _MOST_NAMED)
    figure = Figure((side, side), dpi=130, layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 100))  # So that small shares show.
    axes.set(xlabel="prediction", ylabel="truth", title="Percent of each true class")
    if len(shown) <= _MOST_NAMED:
        names = [class_names[label] for label in shown.tolist()]
        axes.set_xticks(range(len(shown)), names, rotation=90, parse_math=False)
        axes.set_yticks(range(len(shown)), names, parse_math=False)
        for row, column in np.argwhere(shares > 0.5):
            share = shares[row, column]
            color = "white" if share > 40 else "black"
            axes.text(column, row, f"{share:.0f}", color=color, size=7, ha="center", va="center")
    save_figure(figure, path)


def draw_shapes(path: Path, rows: Sequence[Sequence[ShapePanel]]) -> None:
    """A grid of shapes, shaded by depth: the wrong ones in red, and the others in blue."""
    width = max(map(len, rows))
    figure = Figure((2.2 * width, 2.4 * len(rows)), dpi=110, layout="constrained")
    for line, row in enumerate(rows):
        for place, panel in enumerate(row):
            axes = figure.add_subplot(len(rows), width, line * width + place + 1)
            across, up, depth = project(panel.xyz.astype(np.float32))
            order = np.argsort(-depth)
            shades = "Reds" if panel.wrong else "Blues"
            axes.scatter(
                across[order], up[order], 4, -depth[order], cmap=shades, vmin=-1.5, vmax=1, lw=0
            )
            axes.set(aspect="equal", xlim=(-1, 1), ylim=(-1, 1))
            axes.set_title(panel.title, size=9, parse_math=False)
            axes.set_axis_off()
    save_figure(figure, path)
