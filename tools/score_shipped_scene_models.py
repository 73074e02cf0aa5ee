"""Prints the scores in the cards of dspoint-aerial and dspoint-indoor, through load_predictor.

DATA holds aerial/val, isprs_filter_test, s3dis_area6/val and s3dis_area5_xyz/val. PDAL must be on
the PATH.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from dsp_plugins import load_predictor
from dsp_plugins.data import Sample
from dsp_plugins.data.io import point_files, read_points
from dsp_plugins.data.labels import look_up_classes
from dsp_plugins.inference.comparison import confusion_matrix, iou_of_true_classes
from dsp_plugins.inference.predictor import Predictor
from dsp_plugins.plots.tables import format_table
from dsp_plugins.training.metrics import Fragmentation

GROUND_CODE, CEILING = 2, 0
rng = np.random.default_rng(0)


class Scan(NamedTuple):
    xyz: np.ndarray
    fields: dict[str, np.ndarray]
    truth: np.ndarray

    def take(self, rows: np.ndarray) -> "Scan":
        return Scan(self.xyz[rows], {k: v[rows] for k, v in self.fields.items()}, self.truth[rows])


def read_scans(folder: Path, predictor: Predictor) -> Iterator[tuple[str, Scan]]:
    trained = predictor.preprocessing
    for path in point_files(folder, "*"):
        file = read_points(path)
        codes = file.fields["label" if "label" in file.fields else "classification"].ravel()
        fields = {name: file.fields[name] for name in trained.features if name in file.fields}
        yield path.stem, Scan(file.xyz, fields, look_up_classes(codes, dict(trained.class_of_code)))


def thinned_to(density: float) -> Callable[[Scan], Scan]:
    def thin(scan: Scan) -> Scan:
        area = 25 * len(np.unique(scan.xyz[:, :2] // 5, axis=0))
        return scan.take(rng.random(len(scan.xyz)) < density * area / len(scan.xyz))

    return thin


def on_a_slope(scan: Scan) -> Scan:
    rise = np.tan(np.radians(30)) * (scan.xyz[:, :1] - scan.xyz[0, 0])
    return scan._replace(xyz=scan.xyz + rise * [0, 0, 1])


def three_storeys(scan: Scan) -> Scan:
    count, height = len(scan.xyz), np.ptp(scan.xyz[:, 2]) + 0.3
    stacked = scan.take(np.tile(np.arange(count), 3))
    stacked.xyz[:, 2] += height * np.arange(3).repeat(count)
    return stacked


TILE_CHANGES: dict[str, Callable[[Scan], Scan]] = {
    "As they are": lambda scan: scan,
    "Without returns": lambda scan: scan._replace(fields={}),
    "Thinned to 2 points per m²": thinned_to(2),
    "Thinned to 0.5 points per m²": thinned_to(0.5),
    "On a slope of 30°": on_a_slope,
}
ROOM_CHANGES: dict[str, Callable[[Scan], Scan]] = {
    "As they are": lambda scan: scan,
    "Without colour": lambda scan: scan._replace(fields={}),
    "Without the ceiling": lambda scan: scan.take(scan.truth != CEILING),
    "As three storeys": three_storeys,
    "Thinned to a fifth": lambda scan: scan.take(rng.random(len(scan.xyz)) < 0.2),
    "With noise of 1 cm": lambda scan: scan._replace(xyz=rng.normal(scan.xyz, 0.01)),
}


def iou_of_present_classes(predictor: Predictor, scans: list[Scan]) -> np.ndarray:
    """The IoU of each class over all points of the scans, or NaN for one that they do not have."""
    count = len(predictor.class_names)
    confusion = np.zeros((count, count), np.int64)
    for scan in scans:
        labels = torch.from_numpy(predictor(scan.xyz, scan.fields, unit="m").labels)
        confusion += confusion_matrix(torch.from_numpy(scan.truth), labels, count)
    return iou_of_true_classes(confusion)


def score_tiles(predictor: Predictor, folder: Path) -> None:
    tiles = dict(read_scans(folder, predictor))
    for name, change in TILE_CHANGES.items():
        iou = np.array([iou_of_present_classes(predictor, [change(t)]) for t in tiles.values()])
        print(format_table(name, list(tiles), dict(zip(predictor.class_names, iou.T, strict=True))))
        print(
            f"Mean over the files, without the class other: {np.nanmean(iou[:, :3], 1).mean():.1f}"
        )


def score_ground_filters(predictor: Predictor, folder: Path) -> None:
    paths, errors = point_files(folder, "*"), []
    for path in paths:
        file = read_points(path)
        with tempfile.TemporaryDirectory() as scratch:
            filtered = Path(scratch, "filtered.las")
            subprocess.run(["pdal", "translate", path, filtered, "smrf"], check=True)
            theirs = read_points(filtered).fields["classification"].ravel() == GROUND_CODE
        ours = predictor(file.xyz, file.fields).labels == predictor.class_names.index("ground")
        truth = file.fields["classification"].ravel() == GROUND_CODE
        errors.append([100 * np.mean(found != truth) for found in (ours, theirs)])
    table = np.vstack([errors, np.mean(errors, 0)])
    columns = {"ours": [f"{e:.2f}" for e in table[:, 0]], "PDAL": [f"{e:.2f}" for e in table[:, 1]]}
    print(format_table("Total error, %", [*(path.stem for path in paths), "mean"], columns))


def score_rooms(predictor: Predictor, folder: Path) -> None:
    rooms, pieces = [room for _, room in read_scans(folder, predictor)], Fragmentation()
    iou = {
        name: iou_of_present_classes(predictor, list(map(change, rooms)))
        for name, change in ROOM_CHANGES.items()
    }
    columns = {name: [*values, np.nanmean(values)] for name, values in iou.items()}
    print(format_table(str(folder), [*predictor.class_names, "mIoU"], columns))
    pieces.dataset_meta = {}
    for room in rooms:
        pos, scores = torch.from_numpy(room.xyz), predictor(room.xyz, room.fields).scores
        pieces.process([Sample(pos, pos, torch.from_numpy(room.truth))], [torch.from_numpy(scores)])
    print(pieces.compute_metrics(pieces.results))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--aerial", default="dspoint-aerial", help="another checkpoint")
    parser.add_argument("--indoor", default="dspoint-indoor", help="another checkpoint")
    args = parser.parse_args()
    aerial, indoor = load_predictor(args.aerial), load_predictor(args.indoor)
    score_tiles(aerial, args.data / "aerial/val")
    for area in ("s3dis_area6", "s3dis_area5_xyz"):
        score_rooms(indoor, args.data / area / "val")
    score_ground_filters(aerial, args.data / "isprs_filter_test")


if __name__ == "__main__":
    main()
