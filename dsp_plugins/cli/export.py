"""Write a checkpoint's network as safetensors weights, and as a checked ONNX graph."""

import argparse
from pathlib import Path

from ..errors import InputError, check_positive
from ..weights import find_checkpoint
from .file_arguments import add_checkpoint_argument, add_force_argument, check_outputs

_FORMATS = (".onnx", ".safetensors")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_checkpoint_argument(parser)
    parser.add_argument(
        "-o", "--output", type=Path, help="a .safetensors or .onnx file (default: both, beside it)"
    )
    parser.add_argument("--points", type=int, help="in ONNX's input (default: as in training)")
    parser.add_argument("--half", action="store_true", help="store safetensors in float16")
    add_force_argument(parser)


def run(args: argparse.Namespace) -> None:
    from ..checkpoint import Checkpoint

    named = Path(args.checkpoint)
    others = [named.with_suffix(suffix) for suffix in _FORMATS if suffix != named.suffix]
    outputs = [args.output] if args.output else others
    if outputs[0].suffix not in _FORMATS:
        raise InputError(f"{outputs[0]}: its name must end in {' or '.join(_FORMATS)}.")
    check_outputs(outputs, [find_checkpoint(args.checkpoint)], args.force)
    checkpoint = Checkpoint.load(args.checkpoint)
    for output in outputs:
        if output.suffix == ".safetensors":
            (checkpoint.halved() if args.half else checkpoint).save(output)
            print(f"Wrote {output}")
            continue
        try:
            from ..inference.onnx_export import export_onnx
        except ImportError as error:
            raise InputError(f'{error}. For ONNX, run in a clone: pip install ".[onnx]"') from error
        points = args.points or getattr(checkpoint.preprocessing, "num_points", 1024)
        check_positive(points=points)
        difference = export_onnx(checkpoint, output, points)
        print(
            f"Wrote {output}. On another cloud, ONNX Runtime is within {difference:.0e} of torch."
        )
