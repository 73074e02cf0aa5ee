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


def run(args: argparse.Namespace) -> None:
    cfg = configure(args)
    if args.resume:
        cfg.resume = True
        cfg.load_from = None if args.resume == "auto" else args.resume
    build_runner(cfg).train()
