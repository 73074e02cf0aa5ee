"""How broken up a segmentation is, which IoU does not show."""

from collections.abc import Sequence

import numpy as np
import torch
from mmengine.evaluator import BaseMetric
from mmengine.registry import METRICS
from torch import Tensor

from ...data import Sample, Scene
from ...data.sample import IGNORED
from ...ops import knn
from .scores import predicted_labels


@METRICS.register_module()
class Fragmentation(BaseMetric):
    """The connected pieces of each part that occurs in a cloud, as predicted and in truth.

    Points of one label are joined where either is among the other's ``k`` nearest. Four wheels are
    four pieces, so read ``pieces_per_part`` against ``true_pieces_per_part``, and not against 1.

    Args:
        k: The number of neighbours that a point is joined to. The default is 8.
    """

    default_prefix = ""

    def __init__(self, k: int = 8) -> None:
        super().__init__()
        self.k = k

    def process(self, data_batch: Sequence[Sample | Scene], data_samples: Sequence[Tensor]) -> None:
        for sample, scores in zip(data_batch, data_samples, strict=True):
            truth = sample.label.numpy()
            xyz = sample.xyz if isinstance(sample, Scene) else sample.pos.numpy()
            rows = np.flatnonzero(truth != IGNORED)
            # Copies of a point would be each other's only neighbours.
            rows = rows[np.unique(xyz[rows], axis=0, return_index=True)[1]]
            edges = knn(torch.from_numpy(xyz[rows]), self.k + 1).edge_index().numpy()
            predicted = predicted_labels(sample, scores, self.dataset_meta).numpy()
            self.results.append([_count(labels[rows], edges) for labels in (predicted, truth)])

    def compute_metrics(self, results: list[list[tuple[int, int]]]) -> dict[str, float]:
        (pieces, parts), (true_pieces, true_parts) = np.sum(results, 0).tolist()
        return {"pieces_per_part": pieces / parts, "true_pieces_per_part": true_pieces / true_parts}


def _count(labels: np.ndarray, edges: np.ndarray) -> tuple[int, int]:
    """The number of connected pieces, and the number of parts that they belong to."""
    from scipy.sparse import coo_array, csgraph  # Slow to import, and rarely needed.

    if not len(labels):
        return 0, 0
    ends = edges[:, labels[edges[0]] == labels[edges[1]]]
    graph = coo_array((np.ones(ends.shape[1], bool), tuple(ends)), (len(labels), len(labels)))
    return csgraph.connected_components(graph, directed=False)[0], len(np.unique(labels))
