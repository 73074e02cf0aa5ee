"""Train and test each row of a paper's ablation table, and print it beside the paper's figures."""

import argparse
import copy
import hashlib
from pathlib import Path
from statistics import mean, stdev
from typing import Any

from ..errors import InputError, check_positive
from .ablation_tables import TABLES, Row, backbones_of
from .experiment import add_minutes_argument, add_shared_arguments, configure, running


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", choices=TABLES)
    add_shared_arguments(parser)
    add_minutes_argument(parser)
    parser.add_argument("--seeds", type=int, default=1, help="runs of each row, to average")


def run(args: argparse.Namespace) -> None:
    check_positive(seeds=args.seeds)
    base = configure(args)
    if base.model.backbone.type not in (backbones := backbones_of(args.table)):
        raise InputError(
            f"{args.table} varies a {' or '.join(backbones)}, not a {base.model.backbone.type}."
        )
    from mmengine.dist import is_main_process

    from ..plots.tables import format_table

    rows = TABLES[args.table]
    by_seed = [[_train_and_test(base, row, repeat) for row in rows] for repeat in range(args.seeds)]
    columns: dict[str, list] = {
        f"ours: {name}": [
            _summary([run[name] for run in runs]) for runs in zip(*by_seed, strict=True)
        ]
        for name in by_seed[0][0]
    }
    if base.model.type == "ShapeClassifier":
        columns["paper: accuracy on ModelNet40"] = [row.published for row in rows]
    if is_main_process():
        print(format_table(args.table, [row.name for row in rows], columns))


def _summary(scores: list[float]) -> str:
    return f"{mean(scores):.1f}" + (f" ± {stdev(scores):.1f}" if len(scores) > 1 else "")


def _train_and_test(base: Any, row: Row, repeat: int) -> dict[str, float]:
    cfg = copy.deepcopy(base)
    cfg.model.backbone.update(row.options)
    if cfg.model.backbone.type == "DTNetBackbone" and cfg.model.decode_head.get("dpct") is not None:
        cfg.model.decode_head.dpct.update(row.options)
    if repeat:
        cfg.merge_from_dict(
            {"randomness.seed": (base.get("randomness", {}).get("seed") or 0) + repeat}
        )
    # The whole config names the folder, so a repeated command resumes and a changed one does not.
    settings = {key: value for key, value in cfg.to_dict().items() if key != "quiet_console"}
    name = hashlib.sha256(repr(settings).encode()).hexdigest()[:10]
    cfg.work_dir = str(Path(base.work_dir, f"ablation_{name}"))
    cfg.experiment_name = name
    cfg.resume = Path(cfg.work_dir, "last_checkpoint").exists() and "auto"
    with running(cfg) as runner:
        runner.train()
        return runner.test()
