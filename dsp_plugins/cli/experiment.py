"""The flags that our training commands share with mmdet3d's scripts, and their effect."""

import argparse
import os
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
        help='override settings, such as train_cfg.max_epochs=3 or model.backbone.heads="[1,2,4]"',
    )
    parser.add_argument("--amp", action="store_true", help="mixed precision; bfloat16 on a CPU")
    parser.add_argument(
        "--hold-out", action="store_true", help="score a fifth of the training data, left unseen"
    )
    parser.add_argument("--tensorboard", action="store_true", help="write curves for TensorBoard")
    parser.add_argument("--launcher", choices=["none", "pytorch", "slurm", "mpi"], default="none")
    parser.add_argument("--local_rank", "--local-rank", type=int, default=0, help=argparse.SUPPRESS)


def configure(args: argparse.Namespace) -> Any:
    """The config, with the shared flags applied."""
    from mmengine.config import DictAction

    if malformed := [option for option in args.cfg_options if "=" not in option]:
        raise InputError(f"--cfg-options takes KEY=VALUE, not {malformed[0]!r}.")
    os.environ.setdefault("LOCAL_RANK", str(args.local_rank))
    cfg = load_config(args.config)
    if args.data_root is not None:
        _set_data_root(cfg, args.data_root)
    options = argparse.Namespace(parsed=None)
    DictAction([], "parsed")(argparse.ArgumentParser(), options, args.cfg_options)
    cfg.merge_from_dict(options.parsed)
    if args.amp and cfg.get("optim_wrapper"):
        cfg.optim_wrapper.type = "AmpOptimWrapper"
    if args.hold_out:
        _hold_out(cfg)
    if args.tensorboard:
        _add_tensorboard(cfg)
    cfg.launcher = args.launcher
    cfg.work_dir = args.work_dir or cfg.get("work_dir") or f"work_dirs/{Path(cfg.filename).stem}"
    return cfg


def build_runner(cfg: Any) -> Any:
    from ..mmdet3d import DSPRunner  # isort: skip (first, as it explains a broken OpenCV)
    from mmengine.hooks import Hook
    from mmengine.registry import RUNNERS

    class TrimHeapHook(Hook):
        _after_iter = HeapTrimmer()

    reuse_freed_memory()
    runner = RUNNERS.build(cfg) if "runner_type" in cfg else DSPRunner.from_cfg(cfg)
    runner.register_hook(TrimHeapHook())
    return runner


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
