"""The flags and checks of the commands that read and write users' files."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError


def add_checkpoint_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "checkpoint", help="a .pth or .safetensors file, or a name that `dsp weights` lists"
    )


def add_columns_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--columns",
        type=lambda text: text.replace(",", " ").split(),
        help="names for a table that has none, such as x,y,z,intensity,red,green,blue",
    )


def add_frame_arguments(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--unit",
        choices=["m", "cm", "mm", "km", "ft", "us-ft", "in"],
        help=f"the unit of a file that states none (default: {default})",
    )
    parser.add_argument(
        "--up",
        choices=["z", "y", "x", "-z", "-y", "-x"],
        help="the axis that points up in the file",
    )


def add_force_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="replace an output that exists")


def check_outputs(outputs: Sequence[Path], inputs: Sequence[Path], force: bool) -> None:
    for output in outputs:
        if not output.exists():
            continue
        if any(path.exists() and output.samefile(path) for path in inputs):
            raise InputError(
                f"{output}: is an input, and is never written over. Choose another name."
            )
        if output.is_dir():
            raise InputError(f"{output}: is a folder. Name a file.")
        if not force:
            raise InputError(f"{output}: already exists. Choose another name, or add --force.")
