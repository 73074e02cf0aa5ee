"""Score a checkpoint on a config's test data."""

import argparse

from .experiment import add_shared_arguments, build_runner, configure


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared_arguments(parser)
    parser.add_argument("checkpoint", help="a .pth checkpoint, or .safetensors weights")
    parser.add_argument("--show-dir", help="draw predictions beside the truth, into this folder")


def run(args: argparse.Namespace) -> None:
    cfg = configure(args)
    cfg.load_from, cfg.resume = args.checkpoint, False
    if args.amp:
        cfg.test_cfg.fp16 = True
    runner = build_runner(cfg)
    if args.show_dir:
        runner.register_hook({"type": "LabelPictureHook", "folder": args.show_dir})
    runner.test()
