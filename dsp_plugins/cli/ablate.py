"""Train and test the variants of a network on paired seeds, and print how far each one differs."""

import argparse
import copy
import hashlib
import json
import time
from pathlib import Path
from typing import Any

from ..errors import InputError, check_positive
from ..files import atomic_write
from .ablation_report import Run, format_report
from .ablation_tables import TABLES, backbones_of
from .experiment import add_minutes_argument, add_shared_arguments, configure, running

_CUSTOM = "custom"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "table",
        choices=[*TABLES, _CUSTOM],
        help=f"one of the papers' tables, or {_CUSTOM} for the rows of the config's `ablation`",
    )
    add_shared_arguments(parser)
    add_minutes_argument(parser)
    parser.add_argument(
        "--seeds", type=int, default=1, help="runs of each row; two or more give an interval"
    )


def run(args: argparse.Namespace) -> None:
    check_positive(seeds=args.seeds)
    base = configure(args)
    rows = _custom_rows(base) if args.table == _CUSTOM else _papers_rows(base, args.table)
    from mmengine.dist import is_main_process

    first_seed = base.get("randomness", {}).get("seed") or 0
    runs: dict[str, list[Run]] = {name: [] for name in rows}
    for seed in range(first_seed, first_seed + args.seeds):
        configs = {name: _row_config(base, changes, seed) for name, changes in rows.items()}
        for name, cfg in configs.items():
            runs[name].append(_train_and_test(cfg, next(iter(configs.values())).model))
    has_published = args.table != _CUSTOM and base.model.type == "ShapeClassifier"
    published = [row.published for row in TABLES[args.table]] if has_published else None
    if is_main_process():
        print(format_report(args.table, runs, published))


def _papers_rows(base: Any, table: str) -> dict[str, dict]:
    if base.model.backbone.type not in (backbones := backbones_of(table)):
        raise InputError(
            f"{table} varies a {' or '.join(backbones)}, not a {base.model.backbone.type}."
        )
    parts = ["backbone"]
    if table.startswith("dtnet") and base.model.decode_head.get("dpct") is not None:
        parts.append("decode_head.dpct")
    return {
        row.name: {f"model.{part}.{k}": value for part in parts for k, value in row.options.items()}
        for row in TABLES[table]
    }


def _custom_rows(base: Any) -> dict[str, dict]:
    from ..training.overrides import is_variable

    rows = base.pop("ablation", None)  # So that a further row changes no other row's folder.
    if (
        not rows
        or not isinstance(rows, dict)
        or any(not isinstance(r, dict) for r in rows.values())
    ):
        raise InputError(
            "The config needs `ablation`, with the settings that each row changes, the baseline "
            'first: ablation = {"host": {}, "with DPCT": {"model.neck": dict(type="DPCTNeck")}}'
        )
    if variables := [key for row in rows.values() for key in row if is_variable(key)]:
        raise InputError(
            f"A row of `ablation` changes {variables[0]}, which the runner does not read. Name "
            "the setting itself, such as model.backbone.heads or train_cfg.max_epochs."
        )
    return rows


def _row_config(base: Any, changes: dict, seed: int) -> Any:
    cfg = copy.deepcopy(base)
    cfg.merge_from_dict({**changes, "randomness.seed": seed})
    # The whole config names the folder, so a repeated command resumes and a changed one does not.
    settings = {key: value for key, value in cfg.to_dict().items() if key != "quiet_console"}
    cfg.experiment_name = hashlib.sha256(repr(settings).encode()).hexdigest()[:10]
    cfg.work_dir = str(Path(base.work_dir, f"ablation_{cfg.experiment_name}"))
    cfg.resume = Path(cfg.work_dir, "last_checkpoint").exists() and "auto"
    return cfg


def _train_and_test(cfg: Any, baseline_model: Any) -> Run:
    from mmengine.dist import is_main_process

    from ..training.hooks.pairing import SameStartHook

    result_path = Path(cfg.work_dir, "result.json")
    if result_path.exists():
        return Run(**json.loads(result_path.read_text()))
    with running(cfg) as runner:
        runner.register_hook(SameStartHook(baseline_model))
        runner.train_loop  # noqa: B018 (it loads the data, which is not to be timed)
        start = time.monotonic()
        runner.train()
        seconds = None if cfg.resume else time.monotonic() - start
        result = Run({name: float(score) for name, score in runner.test().items()}, seconds)
    if is_main_process():
        with atomic_write(result_path) as partial:
            partial.write_text(json.dumps(result._asdict()))
    return result
