"""Score a checkpoint on a config's test data."""

import argparse

from .experiment import add_shared_arguments, configure, running
from .file_arguments import add_checkpoint_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared_arguments(parser)
    add_checkpoint_argument(parser)
    parser.add_argument(
        "--show-dir", help="a folder for the confusion matrix, and pictures of mistakes"
    )


def run(args: argparse.Namespace) -> None:
    cfg = configure(args)
    cfg.load_from, cfg.resume = args.checkpoint, False
    if args.amp:
        cfg.test_cfg.fp16 = True
    with running(cfg) as runner:
        if args.show_dir:
            from ..training.metrics.error_analysis import ErrorAnalysis

            analysis = ErrorAnalysis(args.show_dir)
            analysis.dataset_meta = runner.test_evaluator.dataset_meta
            runner.test_evaluator.metrics.append(analysis)
        runner.test()
