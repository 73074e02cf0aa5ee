"""Furniture of random proportions, built from prisms: data that needs no download."""

from collections.abc import Callable

import numpy as np

Parts = dict[str, np.ndarray]  # The (F, 3, 3) triangles of each named part. In metres, z up.
_CORNERS = ((1, 1), (1, -1), (-1, 1), (-1, -1))


def prism(
    width: float,
    depth: float,
    bottom: float,
    top: float,
    at: tuple[float, float] = (0, 0),
    sides: int = 4,
    taper: float = 1,
) -> np.ndarray:
    """The triangles of an upright box, or with more sides a cylinder, whose top may taper."""
    angle = (np.arange(sides + 1) + 0.5) * 2 * np.pi / sides
    ring = np.stack([width * np.cos(angle), depth * np.sin(angle)], 1) / (2 * np.cos(np.pi / sides))
    low = np.column_stack([ring + at, np.full(sides + 1, bottom)])
    high = np.column_stack([ring * taper + at, np.full(sides + 1, top)])
    lid = np.broadcast_to([*at, top], (sides, 3))
    corners = [
        (low[:-1], low[1:], high[1:]),
        (low[:-1], high[1:], high[:-1]),
        (high[:-1], high[1:], lid),
    ]
    return np.concatenate([np.stack(triangle, 1) for triangle in corners])


def table(rng: np.random.Generator) -> Parts:
    width, depth, height = rng.uniform([0.9, 0.6, 0.68], [1.8, 1.0, 0.8])
    return {"top": prism(width, depth, height - 0.04, height), "leg": _legs(width, depth, height)}


def chair(rng: np.random.Generator) -> Parts:
    width, seat, back = rng.uniform([0.4, 0.4, 0.8], [0.55, 0.5, 1.1])
    return {
        "seat": prism(width, width, seat - 0.05, seat),
        "back": prism(width, 0.05, seat, back, (0, width / 2)),
        "leg": _legs(width, width, seat),
    }


def sofa(rng: np.random.Generator) -> Parts:
    width, depth, seat, back = rng.uniform([1.4, 0.7, 0.35, 0.7], [2.1, 0.9, 0.45, 0.95])
    arms = [prism(0.18, depth, 0, seat + 0.2, (side * width / 2, 0)) for side in (-1, 1)]
    return {
        "seat": prism(width, depth, 0, seat),
        "back": prism(width, 0.2, seat, back, (0, depth / 2 - 0.1)),
        "arm": np.concatenate(arms),
    }


def bookcase(rng: np.random.Generator) -> Parts:
    width, depth, height = rng.uniform([0.7, 0.28, 1.3], [1.3, 0.4, 2.1])
    ends = [prism(0.03, depth, 0, height, (side * width / 2, 0)) for side in (-1, 1)]
    levels = np.linspace(0.08, height, rng.integers(4, 7))
    return {
        "side": np.concatenate(ends),
        "shelf": np.concatenate([prism(width, depth, z - 0.03, z) for z in levels]),
    }


def lamp(rng: np.random.Generator) -> Parts:
    foot, shade, height = rng.uniform([0.25, 0.3, 1.2], [0.4, 0.55, 1.8])
    return {
        "base": prism(foot, foot, 0, 0.05, sides=12),
        "pole": prism(0.05, 0.05, 0.05, height - 0.3, sides=6),
        "shade": prism(shade, shade, height - 0.3, height, sides=12, taper=rng.uniform(0.4, 0.9)),
    }


def stool(rng: np.random.Generator) -> Parts:
    width, height = rng.uniform([0.3, 0.45], [0.45, 0.8])
    return {
        "seat": prism(width, width, height - 0.05, height, sides=12),
        "leg": _legs(0.8 * width, 0.8 * width, height),
    }


FURNITURE: dict[str, Callable[[np.random.Generator], Parts]] = {
    build.__name__: build for build in (bookcase, chair, lamp, sofa, stool, table)
}


def turned(triangles: np.ndarray, angle: float) -> np.ndarray:
    cos, sin = np.cos(angle), np.sin(angle)
    return triangles @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])


def _legs(width: float, depth: float, height: float) -> np.ndarray:
    feet = [(x * (width / 2 - 0.04), y * (depth / 2 - 0.04)) for x, y in _CORNERS]
    return np.concatenate([prism(0.05, 0.05, 0, height - 0.05, foot) for foot in feet])
