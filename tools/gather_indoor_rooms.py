"""Gathers rooms of S3DIS and ScanNet into one folder with S3DIS's labels, for dspoint-indoor."""

import argparse
from pathlib import Path

import numpy as np

from dsp_plugins.data.io import point_files, read_points

UNKNOWN = np.nan  # Training ignores it.
CLUTTER = 12
# ScanNet has NYU40's labels. Those that S3DIS splits among several of its classes are unknown:
# no label, cabinet, counter, blinds, curtain, floor mat, other structure and other furniture.
S3DIS_OF_NYU40 = {
    22: 0, 2: 1, 1: 2, 9: 5, 8: 6, 7: 7, 14: 7, 5: 8, 6: 9, 10: 10, 15: 10, 30: 11,
    **dict.fromkeys((0, 3, 12, 13, 16, 20, 38, 39), UNKNOWN),
}  # fmt: skip


def write_room(path: Path, xyz: np.ndarray, color: np.ndarray | None, label: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    fields: dict = {} if color is None else {"color": color.astype(np.uint8)}
    np.savez(path, xyz=xyz, label=label.astype(np.float32), **fields)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("s3dis", nargs="+", type=Path, help="folders with train/ and val/ inside")
    parser.add_argument("--scannet", type=Path, help="a folder of VoteNet's arrays, to train on")
    parser.add_argument("-o", "--output", type=Path, default=Path("data/indoor"))
    args = parser.parse_args()
    for split in ("train", "val"):
        for path in (path for root in args.s3dis for path in point_files(root / split, "*")):
            room = read_points(path)
            label = room.fields["label" if "label" in room.fields else "classification"]
            output = args.output / split / f"{path.stem}.npz"
            write_room(output, room.xyz, room.fields.get("color"), label.ravel())
    for path in sorted(args.scannet.glob("*_vert.npy")) if args.scannet else ():
        name, points = path.name.removesuffix("_vert.npy"), np.load(path)
        nyu40 = np.load(path.with_name(f"{name}_sem_label.npy")).tolist()
        label = np.array([S3DIS_OF_NYU40.get(code, CLUTTER) for code in nyu40])
        write_room(args.output / "train" / f"{name}.npz", points[:, :3], points[:, 3:6], label)


if __name__ == "__main__":
    main()
