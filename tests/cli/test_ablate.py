import re
from statistics import mean, stdev

import pytest

from dsp_plugins.checkpoint import Checkpoint
from dsp_plugins.cli import main
from dsp_plugins.cli.ablation_tables import TABLES
from tests.data.layouts import write_cars
from tests.models.cases import SMALL_DTNET
from tests.training.runs import SHAPES_CONFIG, TINY, as_flags

pytestmark = pytest.mark.usefixtures("_quick_runner")


def ablate(table, folder, capsys, *flags):
    config = SHAPES_CONFIG
    options = TINY | {"train_cfg.max_epochs": 1}
    if table == "dspoint-host":
        options |= {
            "model.backbone.type": "DualScaleDGCNN",
            "model.decode_head.in_channels": (3, 8, 1024),
        }
    if table.startswith("dtnet"):
        config, backbone = (
            folder / "dtnet.py",
            {"_delete_": True, "type": "DTNetBackbone", **SMALL_DTNET},
        )
        config.write_text(f"_base_ = {str(SHAPES_CONFIG)!r}\nmodel = dict(backbone={backbone})")
        options = {key: value for key, value in options.items() if "backbone" not in key}
        options["model.decode_head.in_channels"] = (3, 12, 16, 16)
    main(["ablate", table, str(config), "--work-dir", str(folder), *flags, *as_flags(options)])
    lines = capsys.readouterr().out.splitlines()[-len(TABLES[table]) :]
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]


@pytest.mark.parametrize("table", TABLES)
def test_each_row_trains_from_a_config_and_is_printed(tmp_path, capsys, table):
    printed = ablate(table, tmp_path, capsys)
    assert len(list(tmp_path.glob("*/weights.safetensors"))) == len(TABLES[table])
    for (name, ours, _, paper), row in zip(printed, TABLES[table], strict=True):
        assert (name, paper) == (row.name, str(row.published or "-"))
        assert 0 <= float(ours) <= 100


def test_a_repeated_command_trains_nothing_again(tmp_path, capsys):
    first = ablate("dtnet-2", tmp_path, capsys)
    stamps = {path: path.stat().st_mtime_ns for path in tmp_path.glob("**/*.pth")}
    assert ablate("dtnet-2", tmp_path, capsys) == first
    assert {path: path.stat().st_mtime_ns for path in tmp_path.glob("**/*.pth")} == stamps


def test_seeds_are_averaged_and_a_row_reaches_the_decoder(tmp_path, capsys):
    write_cars(tmp_path)
    flags = [f"--data-root={tmp_path}", f"--work-dir={tmp_path}", "--seeds=2"]
    config, options = "dtnet-modern_1xb4-50e_shapenet-part", {"train_cfg.max_epochs": 1}
    main(["ablate", "dtnet-channels", config, *flags, *as_flags(options)])
    out = capsys.readouterr().out
    scores = [float(score) for score in re.findall(r"(?m)^instance_mIoU: (\S+)", out)]
    assert len({path.read_bytes() for path in tmp_path.glob("*/weights.safetensors")}) == 4
    assert f" {mean(scores[1::2]):.1f} ± {stdev(scores[1::2]):.1f} |" in out.splitlines()[-1]
    models = [Checkpoint.load(path).model for path in tmp_path.glob("*/weights.safetensors")]
    reductions = [
        (m["backbone"]["channel_reduce"], m["decode_head"]["dpct"]["channel_reduce"])
        for m in models
    ]
    assert sorted(reductions) == [("mean", "mean")] * 2 + [("sum", "sum")] * 2
