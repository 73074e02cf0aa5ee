"""Train a network from a config."""

import argparse
import time

from .experiment import add_minutes_argument, add_shared_arguments, configure, running


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared_arguments(parser)
    add_minutes_argument(parser)
    parser.add_argument(
        "--resume",
        nargs="?",
        const="auto",
        metavar="CHECKPOINT",
        help="go on from a checkpoint (default: the latest in the work folder, if there is one)",
    )


def run(args: argparse.Namespace) -> None:
    started_at = time.monotonic()  # Importing torch counts towards --minutes too.
    cfg = configure(args)
    if args.resume == "auto":
        cfg.resume = "auto"
    elif args.resume:
        cfg.resume, cfg.load_from = True, args.resume
    with running(cfg) as runner:
        runner.started_at = started_at
        runner.train()
