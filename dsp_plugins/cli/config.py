"""Write out a packaged config, flattened, to edit. With no name, list them."""

import argparse
from importlib.resources import files
from pathlib import Path
from typing import Any

from ..errors import InputError
from .file_arguments import add_force_argument, check_outputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", help="such as dspoint_1xb32-250e_modelnet40")
    parser.add_argument("-o", "--output", type=Path, help="a new file (default: standard output)")
    add_force_argument(parser)


def run(args: argparse.Namespace) -> None:
    if args.name is None:
        print(*packaged_configs(), sep="\n")
        return
    check_outputs([args.output] if args.output else [], [], args.force)
    path = _find(args.name)
    # A template is written to be edited, so it keeps its comments and variables.
    is_template = path.parent.name == "templates"
    text = path.read_text(encoding="utf-8") if is_template else load_config(args.name).pretty_text
    if args.output:
        args.output.write_text(text, encoding="utf-8")
    else:
        print(text, end="")


def packaged_configs() -> dict[str, Path]:
    paths = sorted(Path(str(files("dsp_plugins.configs"))).glob("[!_]*/*.py"))
    return {path.stem: path for path in paths}


def load_config(name: str) -> Any:
    """The config in a file, or else the packaged one of that bare name."""
    from .. import mmdet3d  # noqa: F401  # isort: skip (mmengine would hide its import errors)
    from mmengine.config import Config

    path = _find(name)
    try:
        return Config.fromfile(path)
    except ImportError as error:
        raise InputError(
            f"{path}: needs a package that does not import ({error}). Run `dsp doctor --mmdet3d`."
        ) from error


def _find(name: str) -> Path:
    path = Path(name) if Path(name).is_file() else packaged_configs().get(name.removesuffix(".py"))
    if path is None:
        raise InputError(f"{name}: there is no such config. `dsp config` lists the packaged ones.")
    return path
