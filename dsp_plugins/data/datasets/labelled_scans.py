"""How a folder's labelled files are read, for every data set of users' own scans."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...files import blaming
from ..coordinates import to_metres_with_z_up
from ..io import field_name, read_points
from ..labels import LabelMap, class_codes, class_of_code, number_labels
from ..preprocessing import Preprocessing
from ..scenes.scene import Scene, usable_rows
from .base import missing_dataset, with_progress
from .folder_splits import files_of_split


@dataclass(frozen=True)
class LabelledScans:
    """A folder of scans, and the meaning of their labels.

    Attributes:
        settings: The preprocessing that the user asked for, before any scan is measured.
    """

    root: Path
    classes: Sequence[str]
    label_field: str
    label_map: LabelMap | None
    columns: Sequence[str] | None
    settings: Preprocessing

    def __post_init__(self) -> None:
        if field_name(self.label_field) in self.settings.features:
            raise InputError(f"{self.label_field!r} is the label, so it cannot be a feature too.")

    @property
    def preprocessing(self) -> Preprocessing:
        return replace(
            self.settings,
            label_field=field_name(self.label_field),
            class_codes=class_codes(self.classes, self.label_map),
            class_of_code=tuple(class_of_code(self.classes, self.label_map).items()),
        )

    def paths(self, split: str) -> list[Path]:
        if paths := files_of_split(self.root, split):
            return paths
        layouts = ("train/<scan> and val/<scan>", "two or more scans")
        raise missing_dataset(f"The {split} split of your scans", self.root, layouts)

    def scenes(self, split: str) -> Iterator[tuple[Path, Scene]]:
        """Reads the scans of a split, one at a time, and skips those that have no points."""
        for path in with_progress(self.paths(split), f"Reading the {split} scans"):
            if (scene := self.read(path)) is not None:
                yield path, scene

    def read(self, path: Path) -> Scene | None:
        file = read_points(path, self.columns)
        usable = usable_rows(file.xyz, file.fields)
        if not usable.any():
            warn_of_empty_scan(path)
            return None
        with blaming(path):
            xyz, fields = self.converted(file.xyz, file.fields, file.states_unit)
            # The data set settles the scale of intensity later, for all of its files.
            return Scene.of(xyz, fields, self.unscaled, self.labels(fields, usable), path.stem)

    @property
    def unscaled(self) -> Preprocessing:
        unsettled = {"intensity": 1.0} if "intensity" in self.settings.features else {}
        return replace(
            self.preprocessing,
            full_scales=tuple((unsettled | dict(self.settings.full_scales)).items()),
        )

    def converted(
        self, xyz: np.ndarray, fields: Mapping[str, np.ndarray], states_unit: bool
    ) -> tuple[np.ndarray, Mapping[str, np.ndarray]]:
        return to_metres_with_z_up(
            xyz, fields, "m" if states_unit else self.settings.unit, self.settings.up
        )

    def labels(self, fields: Mapping[str, np.ndarray], usable: np.ndarray) -> np.ndarray:
        self.check_label_field(fields)
        codes = fields[field_name(self.label_field)].reshape(len(usable))
        return number_labels(codes[usable], self.classes, self.label_map)

    def check_label_field(self, fields: Mapping[str, np.ndarray]) -> None:
        if field_name(self.label_field) not in fields:
            raise InputError(
                f"has no field {self.label_field!r}, only {', '.join(['xyz', *fields])}. "
                "Set label_field, or name its columns with columns=."
            )


def warn_of_empty_scan(path: Path) -> None:
    warnings.warn(f"Skipping {path}, which has no points.", stacklevel=2)
