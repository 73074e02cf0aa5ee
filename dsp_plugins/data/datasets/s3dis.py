"""S3DIS (Armeni et al., 2016), raw or as one array a room."""

import re
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ...errors import InputError, check_choice
from ...files import blaming, reading, visible_files
from ..features import select_features
from ..io.cache import cached_array
from ..io.table import parse_table
from ..labels import LabelMap, number_labels
from ..preprocessing import ROOM_XYZ, Preprocessing
from ..scenes.scene import Scene
from ..transforms import Transform
from .base import missing_dataset, with_progress
from .random_blocks import SceneDataset

CLASSES = (
    "ceiling", "floor", "wall", "beam", "column", "window", "door",
    "table", "chair", "sofa", "bookcase", "board", "clutter",
)  # fmt: skip
_LAYOUTS = (
    "Area_<n>/<room>/Annotations/<class>_<n>.txt (Stanford3dDataset_v1.2_Aligned_Version)",
    "Area_<n>_<room>.npy, with the columns x y z r g b label",
    "train/*.npy and val/*.npy, with the same columns",
)
_CONTROL_BYTE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")


class S3DIS(SceneDataset):
    """Rooms with 13 classes: random blocks for ``"train"``, and whole rooms for ``"test"``.

    Args:
        data_root: A folder of raw areas, of one ``.npy`` a room, or of ``train/`` and ``val/``.
        split: ``"train"`` or ``"test"`` (default: "train").
        test_area: The area that is held out, unless folders split the rooms (default: 5).
        num_points: The most points in a block (default: 4096).
        block_size: The side of a block in metres (default: 1).
        z_origin: Whether heights are measured from the floor of the whole ``"scene"``, or from the
            ground under each ``"block"`` (default: "scene").
        features: Any of ``"color"`` and ``"room_xyz"``, which is a point's position divided by
            the room's extent (default: both).
        label_map: The class name of each code. By default the codes are 0 to 12.
        blocks_per_epoch: By default, as many blocks as would cover the points once.
        cache_dir: Where raw rooms go once they are parsed. By default, the user's cache folder.
        pipeline: Transforms to run on each sample, in order (default: none).

    Example:
        >>> np.save("Area_1_office_1.npy", np.random.rand(900, 7) * [1, 1, 3, 1, 1, 1, 0])
        >>> S3DIS(".", num_points=128)[0].x.shape
        torch.Size([128, 6])
    """

    def __init__(
        self,
        data_root: str | Path,
        split: str = "train",
        *,
        test_area: int = 5,
        num_points: int = 4096,
        block_size: float = 1.0,
        z_origin: str = "scene",
        features: Sequence[str] = ("color", ROOM_XYZ),
        label_map: LabelMap | None = None,
        blocks_per_epoch: int | None = None,
        cache_dir: str | Path | None = None,
        pipeline: Sequence[Transform] = (),
    ) -> None:
        check_choice("split", split, ("train", "test"))
        preprocessing = Preprocessing(num_points, tuple(features), block_size, z_origin)
        scenes = []
        for path in with_progress(
            _find_rooms(Path(data_root).expanduser(), split, test_area), "Reading the rooms"
        ):
            table = _read_raw_room(path, cache_dir) if path.is_dir() else _read_array(path)
            with blaming(path):
                fields = {"color": _compact(table[:, 3:6])}
                chosen = select_features(fields, preprocessing, len(table))
                label = number_labels(table[:, 6], CLASSES, label_map)
                name = f"{path.parent.name}_{path.name}" if path.is_dir() else path.stem
                scenes.append(Scene(table[:, :3], chosen, preprocessing, label, name))
        super().__init__(scenes, CLASSES, split == "test", blocks_per_epoch, pipeline)


def _find_rooms(root: Path, split: str, test_area: int) -> list[Path]:
    for folder in ("train",) if split == "train" else ("val", "test"):
        if rooms := visible_files(root / folder, "*.npy"):
            return rooms
    rooms = visible_files(root, "Area_*.npy") or [
        folder.parent for folder in visible_files(root, "Area_*/*/Annotations")
    ]
    if not rooms:
        raise missing_dataset(f"S3DIS's {split} split", root, _LAYOUTS)
    held_out = [
        room for room in rooms if re.match(rf"Area_{test_area}\D", str(room.relative_to(root)))
    ]
    rooms = held_out if split == "test" else [room for room in rooms if room not in held_out]
    if not rooms:
        raise InputError(f"{root}: test_area={test_area} leaves no room for the {split} split.")
    return rooms


def _compact(color: np.ndarray) -> np.ndarray:
    """Bytes where that loses nothing: the whole data set has 273 million points."""
    is_bytes = color.size and 1 < color.max() <= 255 and color.min() >= 0 and not (color % 1).any()
    return color.astype(np.uint8 if is_bytes else np.float32)


def _read_array(path: Path) -> np.ndarray:
    with reading(path, "a NumPy array"):
        table = np.load(path)
    if table.ndim != 2 or table.shape[1] != 7:
        raise InputError(f"{path}: has shape {table.shape}, not the columns x y z r g b label.")
    return table


def _read_raw_room(room: Path, cache_dir: str | Path | None) -> np.ndarray:
    objects = visible_files(room / "Annotations", "*.txt")
    if not objects:
        raise InputError(f"{room}: its Annotations folder has no <class>_<n>.txt file.")
    return cached_array(objects, "s3dis", partial(_read_objects, objects), cache_dir)


def _read_objects(paths: Sequence[Path]) -> np.ndarray:
    tables = []
    for path in paths:
        name = path.stem.partition("_")[0].replace("stairs", "clutter")
        if name not in CLASSES:
            raise InputError(f"{path}: {name!r} is not a class of S3DIS.")
        with reading(path, "UTF-8 text"):
            text = _CONTROL_BYTE.split(path.read_text(encoding="utf-8-sig"))
        values = parse_table(_repaired_lines(path, text), path, min_columns=6).values[:, :6]
        tables.append(np.column_stack([values, np.full(len(values), CLASSES.index(name))]))
    room = np.concatenate(tables)
    room[:, :3] -= room[:, :3].min(0)
    return room.astype(np.float32)


def _repaired_lines(path: Path, pieces: list[str]) -> list[str]:
    """The lines of text that control bytes cut into pieces. Such a byte replaced a character."""
    lines, number = "\0".join(pieces).split("\n"), 0
    for piece in pieces[:-1]:
        number += piece.count("\n")
        if "\0" in lines[number]:
            readings = (lines[number].replace("\0", lost) for lost in (" ", ""))
            lines[number] = next((line for line in readings if len(line.split()) == 6), "")
            outcome = "repaired" if lines[number] else "left out"
            warnings.warn(
                f"{path}, line {number + 1}: has a control byte; {outcome}.", stacklevel=2
            )
    return lines
