"""From a file to the same file with labels. All that can be refused is refused before the work."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..data.coordinates import METRES_PER_UNIT
from ..data.features import select_features
from ..data.io import PointStream, field_name, open_points, writer_for
from ..data.sample import IGNORED
from ..data.scenes.stream_sample import sample_of_stream
from ..data.shapes.shape import shape_points
from ..errors import InputError
from ..files import blaming
from .pieces import Cells
from .prediction import Prediction
from .predictor import Predictor
from .streaming import OpenScan, label_stream

Advance = Callable[[float], object]  # Is called with each further share of a file that is done.
NO_FIELD = "none"


@dataclass(frozen=True)
class FileLabeller:
    """A predictor, and the user's choices for the files that it labels.

    Attributes:
        code_field: The field that gets each class's own code, or ``"none"``. By default it is
            ``classification`` if the model was trained on that field.

    The other attributes are the arguments of :meth:`Predictor.__call__` and ``read_points``.
    """

    predictor: Predictor
    unit: str | None = None
    up: str | None = None
    category: str | None = None
    full_scales: Mapping[str, float] = field(default_factory=dict)
    checks: bool = True
    overlap: bool = True
    columns: Sequence[str] | None = None
    code_field: str | None = None

    def __post_init__(self) -> None:
        if self.code_field and field_name(self.code_field) in ("label", "confidence"):
            raise InputError(f"--field cannot be {self.code_field}, which is always written.")

    @property
    def field_for_codes(self) -> str | None:
        if self.code_field is not None:
            return None if self.code_field == NO_FIELD else self.code_field
        return (
            "classification"
            if self.predictor.preprocessing.label_field == "classification"
            else None
        )

    @property
    def codes(self) -> tuple[int, ...]:
        return self.predictor.preprocessing.class_codes or tuple(
            range(len(self.predictor.class_names))
        )

    def open(self, path: Path) -> PointStream:
        return open_points(path, self.columns)

    def label(
        self,
        stream: PointStream,
        output: Path,
        margin: Callable[[], Sequence[Cells]] = tuple,
        advance: Advance = lambda share: None,
    ) -> np.ndarray:
        """Writes the labelled file to an output that the caller has claimed; returns the labels.

        Args:
            stream: The file.
            output: Where it goes.
            margin: Gives the cells around the file, for a whole-scene network.
            advance: Follows the progress.
        """
        code_type = np.int16 if max(map(abs, self.codes)) < 1 << 15 else np.int32
        types, largest = {"label": np.int16, "confidence": np.float32}, {}
        if name := self.field_for_codes:
            types[name], largest[name] = code_type, max(self.codes)
        write = writer_for(stream, output, types, largest)
        is_streamed = self.predictor.preprocessing.cell_size is not None
        share_of_writing = 0.25 if is_streamed else 0

        def labelled(share: float) -> None:
            advance((1 - share_of_writing) * share)

        if not is_streamed:
            result = self._label_in_memory(stream, labelled)
        else:
            scan = self.settle(stream)
            with blaming(stream.path):
                result = label_stream(self.predictor, scan, output.parent, margin(), labelled)
        added = {"label": result.labels, "confidence": result.confidence}
        if name:
            added[name] = np.array([*self.codes, IGNORED], code_type)[result.labels]
        write(added)
        advance(share_of_writing)
        return result.labels

    def classify(self, stream: PointStream) -> Prediction:
        """The class of the one object in a file. A mesh is sampled on its surface."""
        with blaming(stream.path):
            xyz, fields = shape_points(stream.read(), self.predictor.preprocessing.num_points)
            return self.predictor(
                xyz, fields, up=self.up, category=self.category, full_scales=self.full_scales
            )

    def settle(self, stream: PointStream) -> OpenScan:
        """Decides a file's unit and scales from a sample of it, and checks it."""
        preprocessing = self.predictor.preprocessing.with_scales(self.full_scales)
        sample, unit = sample_of_stream(stream, preprocessing.features), self._unit_of(stream)
        features = {}
        with blaming(stream.path):
            if sample.total:
                features = select_features(sample.fields, preprocessing, len(sample.xyz))
            if sample.total and self.checks:
                unit = self.predictor.check(sample, preprocessing, unit, self.up)
        return OpenScan(stream, unit or preprocessing.unit, self.up or preprocessing.up, features)

    def _label_in_memory(self, stream: PointStream, advance: Advance) -> Prediction:
        def progress(windows: np.ndarray) -> Iterator[Iterable]:
            for window in windows:
                yield window
                advance(1 / len(windows))

        unit = self._unit_of(stream)
        if not stream.count:
            return Prediction.collect((), 0, self.predictor.class_names, keep_scores=False)
        xyz, fields = stream.rows(
            slice(0, stream.count), [*self.predictor.preprocessing.features, "withheld"]
        )
        with blaming(stream.path):
            return self.predictor(
                xyz,
                fields,
                unit=unit,
                up=self.up,
                category=self.category,
                full_scales=self.full_scales,
                checks=self.checks,
                keep_scores=False,
                overlap=self.overlap,
                progress=progress,  # type: ignore[arg-type]
            )

    def _unit_of(self, stream: PointStream) -> str | None:
        """The unit of the positions as they are read, if anybody has stated it."""
        if not stream.states_unit:
            return self.unit
        stated = (stream.template.metres_per_unit or (1.0,))[0]
        if self.unit and not np.isclose(METRES_PER_UNIT[self.unit], stated, 1e-3):
            raise InputError(
                f"{stream.path}: states that its unit is {stated:g} m, which is not "
                f"--unit {self.unit}. Leave the flag out, or correct the file's CRS."
            )
        return "m"


def output_suffix(stream: PointStream) -> str:
    """A file is written in its own format if that can hold labels, and otherwise as PLY."""
    return stream.path.suffix if stream.copy_with else ".ply"
