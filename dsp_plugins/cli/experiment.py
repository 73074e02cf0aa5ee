"""The flags that our training commands share with mmdet3d's scripts, and their effect."""

import argparse
import ast
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..errors import InputError
from .allocator import HeapTrimmer, reuse_freed_memory
from .config import load_config

_TENSORBOARD = "TensorboardVisBackend"


def add_shared_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", help="a config file, or the name of a packaged one")
    parser.add_argument("--work-dir", help="for logs and checkpoints (default: work_dirs/CONFIG)")
    parser.add_argument("--data-root", help="the data set's folder")
    parser.add_argument(
        "--cfg-options",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help='change settings or variables, such as epochs=3 or model.backbone.heads="[1,2,4]"',
    )
    parser.add_argument("--device", help="cpu, cuda or cuda:N (default: a CUDA GPU, or the CPU)")
    parser.add_argument("--verbose", action="store_true", help="print mmengine's full log")
    parser.add_argument("--amp", action="store_true", help="mixed precision; bfloat16 on a CPU")
    parser.add_argument(
        "--hold-out", action="store_true", help="score a fifth of the training data, left unseen"
    )
    parser.add_argument("--tensorboard", action="store_true", help="write curves for TensorBoard")
    parser.add_argument("--launcher", choices=["none", "pytorch", "slurm", "mpi"], default="none")
    parser.add_argument("--local_rank", "--local-rank", type=int, default=0, help=argparse.SUPPRESS)


def add_minutes_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--minutes", type=float, help="fit the whole schedule into this much wall time"
    )


def configure(args: argparse.Namespace) -> Any:
    """The config, with the shared flags applied."""
    from ..training.overrides import with_overrides

    os.environ.setdefault("LOCAL_RANK", str(args.local_rank))
    options = dict(map(_parse_option, args.cfg_options))
    cfg = with_overrides(load_config(args.config), options)
    if args.data_root is not None:
        _set_data_root(cfg, args.data_root)
        cfg.merge_from_dict({k: v for k, v in options.items() if k.endswith("dataset.data_root")})
    for flag in ("device", "minutes"):
        if getattr(args, flag, None) is not None:
            cfg[flag] = getattr(args, flag)
    if args.amp and cfg.get("optim_wrapper"):
        cfg.optim_wrapper.type = "AmpOptimWrapper"
    if args.hold_out:
        _hold_out(cfg)
    if args.tensorboard:
        _add_tensorboard(cfg)
    cfg.launcher = args.launcher
    cfg.quiet_console = not args.verbose
    cfg.work_dir = args.work_dir or cfg.get("work_dir") or f"work_dirs/{Path(cfg.filename).stem}"
    return cfg


@contextmanager
def running(cfg: Any) -> Iterator[Any]:
    """Yields the config's runner. A key that one of its parts does not take gets a clear error."""
    from ..mmdet3d import DSPRunner  # isort: skip (first, as it explains a broken OpenCV)
    from mmengine.hooks import Hook
    from mmengine.registry import RUNNERS

    from ..training.overrides import explaining_unknown_arguments

    class TrimHeapHook(Hook):
        _after_iter = HeapTrimmer()

    reuse_freed_memory()
    with explaining_unknown_arguments(cfg):
        runner = RUNNERS.build(cfg) if "runner_type" in cfg else DSPRunner.from_cfg(cfg)
        runner.register_hook(TrimHeapHook())
        yield runner


def _parse_option(option: str) -> tuple[str, Any]:
    """Reads a value as mmengine does, and also a dictionary, such as a ``label_map``."""
    from mmengine.config import DictAction

    key, equals, text = option.partition("=")
    if equals:
        with suppress(AssertionError, SyntaxError, ValueError):
            parse = ast.literal_eval if text.startswith("{") else DictAction._parse_iterable
            return key, parse(text)
    raise InputError(f"--cfg-options takes KEY=VALUE, not {option!r}.")


def _hold_out(cfg: Any) -> None:
    if not cfg.get("train_dataloader"):
        raise InputError("--hold-out needs a config with a train_dataloader.")
    whole = cfg.train_dataloader.dataset.to_dict()
    if whole["type"] == "HoldOut":  # As in the config that such a run saves.
        return
    for stage, split in (("train", "train"), ("val", "val"), ("test", "val")):
        if loader := cfg.get(f"{stage}_dataloader"):
            loader.dataset = {"type": "HoldOut", "dataset": whole, "split": split}


def _add_tensorboard(cfg: Any) -> None:
    if find_spec("tensorboard") is None:
        raise InputError("--tensorboard needs its package: pip install tensorboard")
    visualizer = cfg.setdefault("visualizer", {"type": "Visualizer"})
    backends = visualizer.get("vis_backends") or [{"type": "LocalVisBackend"}]
    if all(backend["type"] != _TENSORBOARD for backend in backends):
        cfg.visualizer.vis_backends = [*backends, {"type": _TENSORBOARD}]


def _set_data_root(cfg: Any, root: str) -> None:
    loaders = [cfg.get(f"{stage}_dataloader") for stage in ("train", "val", "test")]
    pending = [loader["dataset"] for loader in loaders if loader]
    while pending:
        dataset = pending.pop()
        wrapped = dataset.get("datasets", [dataset["dataset"]] if "dataset" in dataset else [])
        pending += wrapped
        if "data_root" in dataset:
            dataset["data_root"] = root
        elif not wrapped:
            raise InputError(f"--data-root does not apply: {dataset['type']} has no data_root.")
