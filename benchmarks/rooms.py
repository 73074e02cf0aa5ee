"""Rooms through load_predictor: the whole-scene network beside the shipped block model."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from dsp_plugins import load_predictor

from . import inputs
from .timing import Case, Work


def cases() -> Iterator[Case]:
    yield Case("Six rooms, one at a time", lambda: _contenders(inputs.rooms(6)))
    yield Case("A floor of 1,000,000 points", lambda: _contenders([inputs.floor(10**6)]))
    yield Case(
        "That floor with `dspoint-indoor`",
        lambda: _contenders([inputs.floor(10**6)], "dspoint-indoor"),
    )


def _contenders(scans: list[np.ndarray], shipped: str | None = None) -> dict[str, Work]:
    with tempfile.TemporaryDirectory() as folder:
        ours = load_predictor(shipped or inputs.untrained_template("my-rooms", Path(folder)))
    rng = np.random.default_rng(0)
    colors = [rng.integers(256, size=xyz.shape, dtype="u1") for xyz in scans]

    def label(predictor: object, **options: object) -> list:
        return [predictor(*scan, **options) for scan in zip(scans, colors, strict=True)]

    # Only ours pays for the checks of a scan, which the block path of version 0.2.1 did not have.
    blocks = partial(label, load_predictor("dspoint-s3dis-small"), checks=False)
    return {"ours": partial(label, ours), "blocks": blocks}
