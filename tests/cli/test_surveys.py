"""dsp predict on LAS files and on folders, and dsp score."""

import json
import subprocess
import sys

import laspy
import numpy as np
import pytest
from matplotlib.image import imread
from numpy.testing import assert_allclose, assert_array_equal

from dsp_plugins.cli import main
from dsp_plugins.data import read_points
from dsp_plugins.files import claim_output
from dsp_plugins.inference.labelled_files import FileLabeller
from tests.data.scans import survey, with_y_up, write_las

XYZ, FIELDS = survey()
CODES = np.array([2, 5, 6, 1, 9])
QUARTER = 2 * (XYZ[:, 0] >= 600_020) + (XYZ[:, 1] >= 4_800_020)


@pytest.fixture
def tiles(tmp_path):
    for number in range(4):
        own = QUARTER == number  # noqa: SIM300
        write_las(
            tmp_path / f"tiles/{number}.laz",
            XYZ[own],
            **{name: values[own] for name, values in FIELDS.items()},
        )
    return tmp_path / "tiles"


@pytest.fixture
def dsp(checkpoints):
    return lambda command, *words: main([command, checkpoints["tiles"], *map(str, words)])


def names_in(folder):
    return sorted(path.name for path in folder.glob("[!.]*"))


@pytest.mark.parametrize("version", ["1.2", "1.4"])
def test_codes_go_into_the_classification_field(dsp, tmp_path, version):
    withheld = np.arange(len(XYZ)) < 10
    dsp("predict", write_las(tmp_path / "a.las", XYZ, version, withheld=withheld, **FIELDS))
    las = laspy.read(tmp_path / "a_labelled.las")
    assert_array_equal(las.label == -1, withheld)
    assert_array_equal(
        las.classification, np.where(withheld, FIELDS["classification"], CODES[las.label])
    )
    assert_array_equal(las.classification_original, FIELDS["classification"])


@pytest.mark.parametrize("field", ["user_data", "mine", "none"])
def test_a_flag_chooses_another_field(dsp, tmp_path, field):
    dsp("predict", write_las(tmp_path / "a.las", XYZ, **FIELDS), "--field", field)
    fields = read_points(tmp_path / "a_labelled.las").fields
    assert_array_equal(fields["classification"], FIELDS["classification"])
    assert (
        field not in fields
        if field == "none"
        else np.array_equal(fields[field], CODES[fields["label"]])
    )


def test_the_output_keeps_the_files_own_unit_and_axes(dsp, tmp_path):
    xyz = XYZ - [600_000, 4_800_000, 100]
    np.savez(tmp_path / "m.npz", xyz=xyz)
    np.savez(tmp_path / "mm.npz", xyz=1000 * with_y_up(xyz))
    dsp("predict", tmp_path / "m.npz")
    with pytest.raises(SystemExit, match=r"mm\.npz: .*give --unit"):
        dsp("predict", tmp_path / "mm.npz")
    dsp("predict", tmp_path / "mm.npz", "--unit", "mm", "--up", "y")
    metres, millimetres = (np.load(tmp_path / f"{name}_labelled.npz") for name in ("m", "mm"))
    assert_array_equal(millimetres["label"], metres["label"])
    assert_array_equal(millimetres["xyz"], 1000 * with_y_up(xyz))


def test_the_output_is_settled_before_any_labelling(dsp, tiles, monkeypatch):
    monkeypatch.setattr(FileLabeller, "settle", None)
    with pytest.raises(SystemExit, match="cannot be written"):
        dsp("predict", tiles / "0.laz", "-o", tiles / "1.laz" / "out.laz")
    with claim_output(tiles / "out.laz"), pytest.raises(SystemExit, match="another run"):
        dsp("predict", tiles / "0.laz", "-o", tiles / "out.laz")


def test_tiles_are_labelled_as_the_whole_survey_is(dsp, tiles, tmp_path):
    dsp("predict", write_las(tmp_path / "whole.laz", XYZ, **FIELDS))
    dsp("predict", tiles, "-o", tmp_path / "out")
    dsp("predict", tiles / "0.laz", "-o", tmp_path / "alone.laz")
    whole = read_points(tmp_path / "whole_labelled.laz").fields["confidence"]
    for number in range(4):
        confidence = read_points(tmp_path / f"out/{number}.laz").fields["confidence"]
        assert_allclose(confidence, whole[number == QUARTER], atol=2e-3)
    alone = read_points(tmp_path / "alone.laz").fields["confidence"]
    assert not np.allclose(alone, whole[QUARTER == 0], atol=2e-3)


def test_scans_that_overlap_are_not_each_others_margin(dsp, tmp_path):
    for seed in range(2):
        xyz, fields = survey(seed, side=15)
        write_las(tmp_path / f"scans/{seed}.las", xyz, **fields)
    dsp("predict", tmp_path / "scans")
    dsp("predict", tmp_path / "scans/0.las", "-o", tmp_path / "alone.las")
    assert (tmp_path / "scans_labelled/0.las").read_bytes() == (tmp_path / "alone.las").read_bytes()


def test_a_bad_file_is_reported_and_the_rest_go_on(dsp, tiles, tmp_path, capsys):
    (tiles / "1.laz").write_bytes((tiles / "1.laz").read_bytes()[:900])
    write_las(tiles / "empty.laz", XYZ[:0])
    with pytest.raises(SystemExit, match="1 of 5 files were not labelled"):
        dsp("predict", tiles, "-o", tmp_path / "out")
    assert "1.laz" in capsys.readouterr().err
    assert names_in(tmp_path / "out") == ["0.laz", "2.laz", "3.laz", "empty.laz"]
    assert "label" in read_points(tmp_path / "out/empty.laz").fields


def test_a_stopped_run_goes_on_and_another_job_replaces_nothing(
    dsp, tiles, tmp_path, monkeypatch, capsys
):
    command, label = ["predict", tiles, "-o", tmp_path / "out"], FileLabeller.label

    def stop_at_the_third(self, stream, *rest):
        return sys.exit("killed") if stream.path.stem == "2" else label(self, stream, *rest)

    for flags in ([], ["--field", "none", "--force"]):
        with monkeypatch.context() as patch:
            patch.setattr(FileLabeller, "label", stop_at_the_third)
            with pytest.raises(SystemExit, match="killed"):
                dsp(*command, *flags)
        dsp(*command, *flags)
        assert "Labelled 2 files" in capsys.readouterr().out
    assert "classification_original" not in read_points(tmp_path / "out/2.laz").fields
    with pytest.raises(SystemExit, match="4 of 4 files"):
        dsp(*command)
    with pytest.raises(SystemExit, match="never written over"):
        dsp("predict", tiles, "-o", tiles, "--force")


def test_two_processes_share_a_folder(checkpoints, tiles, tmp_path):
    (tiles / "bad.laz").write_text("Not a point file.")
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ]
    command = [
        *torchrun,
        "-m",
        "dsp_plugins.cli",
        "predict",
        checkpoints["tiles"],
        tiles,
        "-o",
        tmp_path / "out",
    ]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode
    assert "Labelled 4 files" in run.stdout, run.stderr
    assert names_in(tmp_path / "out") == ["0.laz", "1.laz", "2.laz", "3.laz"]


@pytest.mark.parametrize("with_originals", [False, True])
def test_scores_by_class_and_by_file(dsp, tmp_path, capsys, with_originals):
    truth, labels = np.array([2, 2, 2, 3, 5, 0]), np.array([0, 0, 1, 1, 1, 2])
    for name, predicted in (("a", labels), ("b", np.array([0, 0, 0, 1, 1, 1]))):
        for folder in ("truth", "out"):
            (tmp_path / folder).mkdir(exist_ok=True)
        np.savez(tmp_path / f"truth/{name}.npz", xyz=XYZ[:6], classification=truth)
        np.savez(
            tmp_path / f"out/{name}.npz",
            xyz=XYZ[:6],
            label=predicted,
            classification=CODES[predicted],
            classification_original=truth,
        )
    dsp(
        "score",
        tmp_path / "out",
        *[tmp_path / "truth"] * with_originals,
        "--json",
        tmp_path / "s.json",
    )
    report = json.loads((tmp_path / "s.json").read_text())
    assert [row[:2] for row in report["confusion"][:2]] == [[5, 1], [0, 4]]
    assert list(report["IoU"].values()) == [pytest.approx(500 / 6), 80, None, None, None]
    assert [file["mIoU"] for file in report["files"].values()] == pytest.approx([200 / 3, 100])
    assert "mIoU 81.7 over all points, and 83.3 as the mean" in capsys.readouterr().out


def test_a_survey_is_drawn_and_other_points_are_no_truth(dsp, tiles, tmp_path):
    dsp("predict", write_las(tmp_path / "a.laz", XYZ, **FIELDS))
    dsp("score", tmp_path / "a_labelled.laz", "--pictures", tmp_path / "pictures")
    assert imread(tmp_path / "pictures/a_labelled.laz.png").std() > 0.02
    with pytest.raises(SystemExit, match="points, but"):
        dsp("score", tmp_path / "a_labelled.laz", tiles / "0.laz")
    with pytest.raises(SystemExit, match="in their order"):
        dsp(
            "score", tmp_path / "a_labelled.laz", write_las(tmp_path / "b.laz", XYZ[::-1], **FIELDS)
        )


def test_a_files_miou_leaves_out_the_classes_that_it_lacks_or_that_are_not_asked_for(tmp_path):
    (folder := tmp_path / "labelled").mkdir()
    for name, codes, labels in (("a", [2, 2, 6, 1], [0, 0, 2, 2]), ("b", [2, 2], [0, 1])):
        np.savez(folder / name, xyz=np.eye(len(codes), 3), classification=codes, label=labels)
    wanted, output = ["ground", "vegetation", "building"], tmp_path / "scores.json"
    main(["score", "dspoint-aerial", str(folder), f"--json={output}", "--classes", *wanted])
    report = json.loads(output.read_text())
    assert [scores["mIoU"] for scores in report["files"].values()] == [75, 50]
    assert report["mIoU"] == pytest.approx((75 + 0 + 50) / 3)
