"""Labelling points with nothing but a checkpoint."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..checkpoint import Checkpoint
from ..data import SampleBatch, Scene
from ..data.preprocessing import ROOM_XYZ, feature_width
from ..data.scenes.scene import IGNORED
from ..data.shapes.shape import shape_sample
from ..errors import InputError
from ..files import blaming
from ..models import ShapeClassificationHead
from .tiling import deal, score_scene, score_tiles


@dataclass(frozen=True)
class Prediction:
    """Labels and scores: a row for each point, in input order. A classifier's have no such axis.

    Attributes:
        labels: (N,) indices into ``class_names``; −1 for a point that is not finite.
        scores: (N, classes) probabilities; zeros for such a point.
    """

    labels: np.ndarray
    scores: np.ndarray
    class_names: tuple[str, ...]

    @property
    def confidence(self) -> np.ndarray:
        return torch.from_numpy(self.scores).amax(-1).numpy()


class Predictor:
    """A trained network, behind the preprocessing that it was trained with."""

    def __init__(self, checkpoint: Checkpoint, device: str | torch.device | None = None) -> None:
        self.device = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        self.network = checkpoint.build().to(self.device)
        if checkpoint.preprocessing is None:
            raise InputError(
                "The checkpoint does not say how its input was prepared. Save it with a "
                "Preprocessing, or call load_network and prepare the points yourself."
            )
        if len(checkpoint.class_names) != self.network.decode_head.num_classes:
            raise InputError("The checkpoint does not have one name for each of its classes.")
        self.preprocessing = checkpoint.preprocessing
        self.class_names = checkpoint.class_names
        self.classifies = isinstance(self.network.decode_head, ShapeClassificationHead)

    @torch.no_grad()
    def __call__(
        self,
        xyz: Any,
        features: Any = None,
        *,
        category: str | int | None = None,
        full_scales: Mapping[str, float] | None = None,
        overlap: bool = True,
        progress: Callable[[np.ndarray], Iterable[np.ndarray]] = iter,
    ) -> Prediction:
        """Classifies a shape, or labels every point. The same input gives the same result.

        Args:
            xyz: (N, 3) positions, anywhere. A scene's are in metres, with z up.
            features: What the model was trained with, as a file has it: a mapping of names to
                arrays, or one (N, F) array in the order of ``preprocessing.features``.
            category: For a part segmenter, the kind of shape.
            full_scales: The value of a feature that stands for 1, such as ``{"color": 65535}``.
            overlap: Whether a scene's windows overlap. That is better, and four times the work.
            progress: Wraps the windows, as ``tqdm`` does.
        """
        xyz = np.asarray(_to_numpy(xyz), np.float64)
        if xyz.ndim != 2 or xyz.shape[1] != 3 or not (finite := np.isfinite(xyz).all(1)).any():
            raise InputError(
                f"xyz must have shape (N, 3) and a finite row; its shape is {xyz.shape}."
            )
        scales = dict(self.preprocessing.full_scales) | dict(full_scales or {})
        preprocessing = replace(self.preprocessing, full_scales=tuple(scales.items()))
        fields, kind = self._fields(features), self._category(category)
        classes = len(self.class_names)

        if preprocessing.block_size is not None:
            scene = Scene.of(xyz, fields, preprocessing)
            scores = score_scene(
                self._logits, scene, classes, self.device, overlap=overlap, progress=progress
            )
        else:
            shape = replace(shape_sample(xyz, fields, preprocessing), category=kind)
            if self.classifies:
                batch = SampleBatch.of([shape.thinned(preprocessing.num_points)], self.device)
                scores = self._logits(batch)[0].softmax(0).cpu()
                return Prediction(scores.argmax().numpy()[()], scores.numpy(), self.class_names)
            groups = deal(np.arange(len(shape.pos)), preprocessing.num_points)
            tiles = ((rows, shape.take(torch.from_numpy(rows))) for rows in groups)
            scores = score_tiles(self._logits, tiles, (len(shape.pos), classes), self.device)

        if not finite.all():
            scores = scores.new_zeros(len(xyz), classes).index_put_(
                (torch.from_numpy(finite),), scores
            )
        labels = np.where(finite, scores.numpy().argmax(1), IGNORED)
        return Prediction(labels, scores.numpy(), self.class_names)

    def _logits(self, batch: SampleBatch) -> Tensor:
        logits = self.network(batch.x, batch.pos, category=batch.category, sizes=batch.sizes)
        if batch.category is None:
            return logits
        parts = self.preprocessing.parts(int(batch.category[0]))
        own = torch.full_like(logits, -torch.inf)
        own[:, parts] = logits[:, parts]
        return own

    def _fields(self, features: Any) -> Mapping[str, np.ndarray]:
        if features is None or isinstance(features, Mapping):
            return {name: _to_numpy(values) for name, values in (features or {}).items()}
        names = [name for name in self.preprocessing.features if name != ROOM_XYZ]
        bounds = np.cumsum([0, *map(feature_width, names)])
        table = _to_numpy(features).reshape(len(features), -1)
        if table.shape[1] != bounds[-1]:
            wanted = f"{bounds[-1]}: {', '.join(names)}" if names else "none"
            raise InputError(
                f"features has {table.shape[1]} columns, but the model takes {wanted}."
            )
        return dict(zip(names, np.split(table, bounds[1:-1], 1), strict=False))

    def _category(self, category: str | int | None) -> int | None:
        names = [name for name, _ in self.preprocessing.categories]
        if not names and category is None:
            return None
        number = names.index(category) if category in names else category
        if number not in range(len(names)):
            raise InputError(
                f"The model labels parts: give --category as one of {', '.join(names)}."
                if names
                else "The model takes no category."
            )
        return int(number)  # type: ignore[arg-type]


def load_predictor(checkpoint: str | Path, device: str | torch.device | None = None) -> Predictor:
    """The predictor in a checkpoint file, or a shipped one by name. By default it uses any GPU."""
    loaded = Checkpoint.load(checkpoint)
    with blaming(Path(checkpoint)):
        return Predictor(loaded, device)


def _to_numpy(values: Any) -> np.ndarray:
    return values.detach().cpu().numpy() if isinstance(values, Tensor) else np.asarray(values)
