"""Train a network from a config."""

import argparse

from .experiment import add_shared_arguments, build_runner, configure


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared_arguments(parser)
    parser.add_argument(
        "--resume",
        nargs="?",
        const="auto",
        metavar="CHECKPOINT",
        help="go on from a checkpoint (default: the latest in the work folder)",
    )
    parser.add_argument("--amp", action="store_true", help="mixed precision; bfloat16 on a CPU")


def run(args: argparse.Namespace) -> None:
    cfg = configure(args)
    if args.amp:
        cfg.optim_wrapper.type = "AmpOptimWrapper"
    if args.resume:
        cfg.resume = True
        cfg.load_from = None if args.resume == "auto" else args.resume
    build_runner(cfg).train()
