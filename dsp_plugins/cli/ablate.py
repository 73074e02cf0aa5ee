"""Train and test each row of a paper's ablation table, and print it beside the paper's figures."""

import argparse
import copy
import hashlib
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import InputError
from .experiment import add_shared_arguments, build_runner, configure


class Row(NamedTuple):
    name: str
    options: dict[str, Any]  # Of the backbone.
    published: float | None  # Overall accuracy on ModelNet40, after the paper's whole recipe.


_FUSION_SCORES = {
    "front": (93.2, 93.4, 93.0),
    "back": (93.3, 93.5, 93.1),
    "none": (92.9, 93.2, 92.7),
}
TABLES = {
    "dspoint-2": [
        Row("point local, point global", {"global_op": "point"}, 93.2),
        Row("point local, voxel global", {}, 93.5),
        Row("voxel local, point global", {"local_op": "voxel_conv", "global_op": "point"}, 93.0),
        Row("voxel local, voxel global", {"local_op": "voxel_conv"}, 93.1),
    ],
    "dspoint-3": [
        Row("MLP", {"local_op": "mlp"}, 91.2),
        Row("MLP with grouping", {"local_op": "mlp_grouping"}, 92.4),
        Row("KPConv", {"local_op": "kpconv"}, 93.2),
        Row("PointConv", {"local_op": "pointconv"}, 92.8),
        Row("PAConv", {}, 93.5),
    ],
    "dspoint-4": [
        Row(
            f"local {fine}, global {coarse}", {"local_fusion": fine, "global_fusion": coarse}, score
        )
        for fine, scores in _FUSION_SCORES.items()
        for coarse, score in zip(_FUSION_SCORES, scores, strict=True)
    ],
    "dspoint-extras": [
        Row("as published", {}, 93.5),
        Row("eq. 3's kernel", {"local_op": "dynamic_kernel"}, None),
        Row("eq. 2's co-attention", {"co_attention": True}, None),
        Row("trilinear devoxelization", {"trilinear": True}, None),
        Row("no feed-forward", {"feed_forward": False}, None),
    ],
    "dtnet-2": [
        Row("baseline", {"point_attention": False, "channel_attention": False}, 92.0),
        Row("point-wise", {"channel_attention": False}, 92.8),
        Row("channel-wise", {"point_attention": False}, 92.6),
        Row("DTNet", {}, 92.9),
    ],
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", choices=TABLES)
    add_shared_arguments(parser)


def run(args: argparse.Namespace) -> None:
    base = configure(args)
    backbone = "DTNetBackbone" if args.table.startswith("dtnet") else "DSPointBackbone"
    if base.model.backbone.type != backbone:
        raise InputError(f"{args.table} varies a {backbone}, not a {base.model.backbone.type}.")
    from mmengine.dist import is_main_process

    from ..mmdet3d.metrics import format_table

    rows = TABLES[args.table]
    results = [_train_and_test(base, row) for row in rows]
    columns: dict[str, list] = {
        f"ours: {name}": [result[name] for result in results] for name in results[0]
    }
    columns["paper: accuracy on ModelNet40"] = [row.published for row in rows]
    if is_main_process():
        print(format_table(args.table, [row.name for row in rows], columns))


def _train_and_test(base: Any, row: Row) -> dict[str, float]:
    cfg = copy.deepcopy(base)
    cfg.model.backbone.update(row.options)
    # Named by the whole config: a repeated command resumes, and a changed one starts afresh.
    name = hashlib.sha256(repr(cfg.to_dict()).encode()).hexdigest()[:10]
    cfg.work_dir = str(Path(base.work_dir, f"ablation_{name}"))
    cfg.experiment_name, cfg.resume = name, Path(cfg.work_dir, "last_checkpoint").exists()
    if cfg.resume:
        cfg.load_from = None
    runner = build_runner(cfg)
    runner.train()
    return runner.test()
