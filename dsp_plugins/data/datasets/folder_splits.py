"""Which of a folder's files belong to which split."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from ...errors import check_choice
from ..io import labelled_name, point_files

HOLD_OUT_EVERY = 5
_FOLDERS = {"train": ("train",), "val": ("val", "test"), "test": ("test", "val")}


def files_of_split(root: Path, split: str, inner: str = "") -> list[Path]:
    """Those in the split's own folder, if ``root`` has ``train/``; else every fifth is held out."""
    check_choice("split", split, _FOLDERS)
    if (root / "train").is_dir():
        folders = [root / name for name in _FOLDERS[split] if (root / name).is_dir()]
        return without_predictions(point_files(folders[0] / inner, "**/*")) if folders else []
    files = without_predictions(point_files(root, "**/*"))
    return [f for n, f in enumerate(files) if (n % HOLD_OUT_EVERY > 0) == (split == "train")]


def without_predictions(files: Sequence[Path]) -> list[Path]:
    """``dsp predict`` writes beside its input, and its labels must not be taken for the truth."""
    outputs = {labelled_name(path).with_suffix("") for path in files}
    predicted = {path for path in files if path.with_suffix("") in outputs}
    if predicted:
        warnings.warn(
            f"Skipping {len(predicted)} outputs of dsp predict, such as {min(predicted)}. "
            "To use one, rename it or remove its original.",
            stacklevel=2,
        )
    return [path for path in files if path not in predicted]
