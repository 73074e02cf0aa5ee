"""How a scene is cut into pieces."""

from types import SimpleNamespace

import numpy as np
import torch

from dsp_plugins.inference import pieces


def test_a_piece_with_too_large_a_margin_is_cut_again(monkeypatch):
    monkeypatch.setattr(pieces, "CELLS_IN_A_PIECE", 3000)
    monkeypatch.setattr(pieces, "CELLS_WITH_THE_MARGIN", 3500)
    xyz = np.random.default_rng(0).random((10_000, 3)) * [100, 100, 1]
    grid, sizes = SimpleNamespace(finest_cell=(1, 1, 1), period=100, reach=10), []

    def logits_of(batch):
        sizes.append(len(batch.pos))
        return batch.pos

    cells = pieces.Cells(xyz, xyz[:, :0], np.ones(len(xyz)))
    rows = [rows for rows, _ in pieces.score_cells(logits_of, cells, grid, torch.device("cpu"))]
    assert sorted(np.concatenate(rows)) == list(range(len(xyz)))
    assert max(sizes) <= 3500
