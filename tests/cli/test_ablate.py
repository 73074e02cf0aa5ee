import re
from statistics import mean, stdev

import pytest
import torch
from mmengine.hooks import Hook
from mmengine.registry import HOOKS

from dsp_plugins.checkpoint import Checkpoint
from dsp_plugins.cli import main
from dsp_plugins.cli.ablation_report import Run, format_report
from dsp_plugins.cli.ablation_tables import TABLES
from dsp_plugins.cli.config import load_config
from tests.data.layouts import write_cars, write_dataset_for
from tests.helpers import ROOT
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
    for (name, ours, *_, paper), row in zip(printed, TABLES[table], strict=True):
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


def test_the_interval_is_that_of_the_paired_differences():
    host, block = [60, 70, 50, 65, 55], [61, 72, 53, 69, 60]
    runs = {
        "host": [Run({"mIoU": score}, 10) for score in host],
        "block": [Run({"mIoU": score}, None if score == 61 else 12) for score in block],
    }
    # The differences 1 to 5 have a standard error of 0.707, and t is 2.776 for 4 degrees.
    row = " ".join(format_report("study", runs).splitlines()[-1].split())
    assert row == "| block | 63.0 ± 7.6 | +3.0 (+1.0 to +5.0) | 1.20× |"


@HOOKS.register_module(force=True)
class RecordStart(Hook):
    runs = None

    def before_train(self, runner):
        weights = runner.model.state_dict().items()
        self.runs.append(({key: value.clone() for key, value in weights}, []))

    def before_train_iter(self, runner, batch_idx, data_batch):
        self.runs[-1][1].extend(sample.pos for sample in data_batch)


def test_a_pair_shares_its_initial_host_and_its_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(RecordStart, "runs", runs := [])
    rows = {"host": {}, "neck": {"model.neck": {"type": "DualScaleNeck"}}}
    (config := tmp_path / "study.py").write_text(
        f"_base_ = {str(SHAPES_CONFIG)!r}\nablation = {rows}\n"
        "custom_hooks = [dict(type='RecordStart')]"
    )
    main(["ablate", "custom", str(config), f"--work-dir={tmp_path}", "--seeds=2", *as_flags(TINY)])
    for (host, batches), (with_neck, same_batches) in (runs[:2], runs[2:]):
        assert len(with_neck) > len(host)
        torch.testing.assert_close({key: with_neck[key] for key in host}, host, rtol=0, atol=0)
        torch.testing.assert_close(same_batches, batches, rtol=0, atol=0)
    last = "decode_head.classify.weight"
    assert not torch.equal(runs[0][0][last], runs[2][0][last])


@pytest.mark.parametrize(
    ("rows", "message"),
    [(None, "needs `ablation`"), ({"a": 1}, "needs `ablation`"), ({"a": {"k": 1}}, "changes k")],
)
def test_custom_rows_that_would_change_nothing_are_refused(tmp_path, rows, message):
    config = tmp_path / "study.py"
    config.write_text(f"_base_ = {str(SHAPES_CONFIG)!r}\nablation = {rows}")
    with pytest.raises(SystemExit, match=message):
        main(["ablate", "custom", str(config), f"--work-dir={tmp_path}"])


@pytest.mark.current_torch
@pytest.mark.parametrize(
    "study", [path.name for path in sorted(ROOT.glob("ablations/[!_]*.py")) if path.stem != "hosts"]
)
def test_each_study_of_the_manual_runs(study, tmp_path, capsys):
    cfg = load_config(config := str(ROOT / "ablations" / study))
    small = {"num_points": 64, **write_dataset_for(cfg.train_dataloader.dataset, tmp_path)}
    options = {"train_cfg.max_epochs": 1}
    for stage in ("train", "test"):
        options |= {f"{stage}_dataloader.dataset.{key}": value for key, value in small.items()}
    main(["ablate", "custom", config, f"--work-dir={tmp_path}", *as_flags(options)])
    printed = capsys.readouterr().out.splitlines()[-len(cfg.ablation) :]
    assert [line.split("|")[1].strip() for line in printed] == list(cfg.ablation)
