"""Labelling every file of a folder, in a way that can be stopped, resumed and shared."""

import hashlib
import json
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..data.datasets.folder_splits import without_predictions
from ..data.io import point_files
from ..errors import InputError
from ..files import atomic_write, claim_output
from .labelled_files import Advance, FileLabeller, output_suffix
from .margins import Margins

_RECORDS = ".dsp"  # In the output folder: which job wrote each file, and the tiles' edges.


class FolderJob:
    """One model's labelling of one folder, whose outputs keep the names of their inputs.

    Args:
        labeller: The model, and the options for each file.
        weights_checksum: Tells this model from any other that has written to the same folder.
        source: The folder of scans. Subfolders are included.
        target: The folder for the outputs.
        force: Whether to replace outputs that another job has written.
    """

    def __init__(
        self, labeller: FileLabeller, weights_checksum: str, source: Path, target: Path, force: bool
    ) -> None:
        if source.resolve().is_relative_to(target.resolve()):
            raise InputError(
                f"{target}: holds the inputs, which are never written over. Choose another folder."
            )
        if target.exists() and not target.is_dir():
            raise InputError(f"{target}: is a file. The outputs of a folder go into a folder.")
        found = point_files(source, "**/*")
        self.paths = without_predictions(
            [path for path in found if not path.resolve().is_relative_to(target.resolve())]
        )
        if not self.paths:
            raise InputError(f"{source}: holds no point files.")
        self.labeller, self.source, self.target, self.force = labeller, source, target, force
        options = replace(labeller, predictor=None, checks=True)  # type: ignore[arg-type]
        self.job = _digest(weights_checksum, labeller.predictor.preprocessing, options)
        self.margins = Margins(labeller, self.paths, target / _RECORDS / "edges", self.job)

    def share(self, rank: int, world_size: int) -> list[Path]:
        """The files of one of several processes. Each gets about as many bytes."""
        by_size = sorted(self.paths, key=lambda path: -path.stat().st_size)
        return sorted(by_size[rank::world_size])

    def is_finished(self, path: Path) -> bool:
        """Whether this job has written the file's output since the file last changed."""
        with suppress(OSError, ValueError):
            record = json.loads(self._record_path(path).read_text())
            written = _stamp(self.target / record["output"])
            return record["job"] == self._job_for(path) and written not in (
                None,
                record["replaces"],
            )
        return False

    def label(self, path: Path, advance: Advance) -> None:
        stream = self.labeller.open(path)
        name = path.relative_to(self.source)
        name = name.with_name(name.name.replace(".copc.", "."))  # The output is plain LAZ.
        output = self.target / (name if output_suffix(stream) == path.suffix else f"{name}.ply")
        with claim_output(output):
            self._record(path, output)
            self.labeller.label(stream, output, lambda: self.margins.around(path), advance)

    def remove_edges(self) -> None:
        shutil.rmtree(self.margins.cache, ignore_errors=True)

    def _record(self, path: Path, output: Path) -> None:
        """The record goes first. The output then appears in one step, which finishes the file."""
        if output.exists() and not self.force:
            raise InputError(
                f"{output}: already exists, but not from this model, these options and this "
                "input. Choose another folder, or add --force."
            )
        record = {
            "job": self._job_for(path),
            "output": str(output.relative_to(self.target)),
            "replaces": _stamp(output),
        }
        with atomic_write(self._record_path(path)) as partial:
            partial.write_text(json.dumps(record))

    def _record_path(self, path: Path) -> Path:
        return self.target / _RECORDS / f"{_digest(path.relative_to(self.source).as_posix())}.json"

    def _job_for(self, path: Path) -> str:
        return _digest(self.job, _stamp(path))


def _stamp(path: Path) -> list[int] | None:
    return [path.stat().st_size, path.stat().st_mtime_ns] if path.exists() else None


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:32]
