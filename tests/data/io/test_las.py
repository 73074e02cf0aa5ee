"""LAS and LAZ. What is written is read back with laspy."""

import multiprocessing
import struct

import laspy
import lazrs
import numpy as np
import pytest
from laspy.vlrs.known import WktCoordinateSystemVlr
from numpy.testing import assert_allclose, assert_array_equal
from pyproj import CRS

from dsp_plugins.data import read_points, writer_for

from .samples import ADDED, TRUTH, XYZ, labelled, write_las

FOOT, US_FOOT = 0.3048, 1200 / 3937


def wkt(crs, version="WKT1_GDAL"):
    return WktCoordinateSystemVlr(CRS(crs).to_wkt(version))


def geo_keys(keys):
    entries = [(1, 1, 0, len(keys)), *((key, 0, 1, value) for key, value in keys.items())]
    return laspy.VLR("LASF_Projection", 34735, record_data=np.array(entries, "<u2").tobytes())


def patch(path, start, data):
    contents = bytearray(path.read_bytes())
    contents[start : start + len(data)] = data
    path.write_bytes(contents)


@pytest.mark.parametrize(
    ("record", "across", "up"),
    [
        (geo_keys({1024: 1, 3072: 2263}), US_FOOT, US_FOOT),
        (geo_keys({1024: 1, 3072: 2263, 4096: 5703}), US_FOOT, 1),
        (geo_keys({3072: 26918, 4096: 6360}), 1, US_FOOT),
        (geo_keys({1024: 1, 2048: 4269, 3072: 32767, 3076: 9002, 4099: 9001}), FOOT, 1),
        (geo_keys({3072: 26918, 3076: 9003}), US_FOOT, US_FOOT),
        (wkt("EPSG:2263"), US_FOOT, US_FOOT),
        (wkt("EPSG:2263", "WKT1_ESRI"), US_FOOT, US_FOOT),
        (wkt("EPSG:2992+5703", "WKT2_2019"), FOOT, 1),
        (wkt("EPSG:26918+6360"), 1, US_FOOT),
        (wkt("+proj=utm +zone=9 +ellps=GRS80 +towgs84=1,2,3 +units=ft"), FOOT, FOOT),
        (WktCoordinateSystemVlr('PROJCS["x",GEOGCS["y"],UNIT["foot",0.3048]]'), FOOT, FOOT),
    ],
)
def test_the_crs_gives_the_unit_and_every_output_keeps_it(tmp_path, record, across, up):
    path = write_las(tmp_path / "a.las", vlrs=[record])
    for out in [path, *(labelled(path, suffix) for suffix in (".laz", ".ply", ".csv", ".npz"))]:
        points = read_points(out)
        assert points.states_unit
        assert_allclose(points.xyz, XYZ * [across, across, up], rtol=1e-12)
        assert_allclose(next(iter(points.columns.values())), XYZ[:, 0], rtol=1e-12)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (wkt("EPSG:4326"), "degrees"),
        (wkt("EPSG:4269+5703", "WKT2_2019"), "degrees"),
        (geo_keys({1024: 2}), "degrees"),
        (geo_keys({2048: 4326}), "degrees"),
        (wkt("EPSG:4978", "WKT2_2019"), "geocentric"),
        (geo_keys({1024: 3}), "geocentric"),
    ],
)
def test_coordinates_that_are_not_a_map_are_refused(tmp_path, record, message):
    with pytest.raises(ValueError, match=message):
        read_points(write_las(tmp_path / "a.las", vlrs=[record]))


def test_without_a_crs_the_unit_is_not_stated(tmp_path):
    assert not read_points(write_las(tmp_path / "a.las")).states_unit
    assert not read_points(labelled(tmp_path / "a.las", ".ply")).states_unit


@pytest.mark.parametrize("suffix", [".las", ".laz"])
@pytest.mark.parametrize("point_format", range(11))
def test_codes_go_into_the_standard_field(tmp_path, point_format, suffix):
    path = write_las(tmp_path / "a.las", point_format)
    codes = np.resize(np.int16([2, 6, 31, -1]), 80)
    once = labelled(path, suffix, **ADDED, classification=codes)
    before, after = laspy.read(path), laspy.read(once)
    assert_array_equal(after.classification, np.where(codes < 0, TRUTH + 1, codes))
    assert_array_equal(after.classification_original, TRUTH + 1)
    assert_array_equal(after.label_original, TRUTH)
    for name in set(before.point_format.standard_dimension_names) - {"classification"}:
        assert_array_equal(after[name], before[name])
    assert str(after.header.version) == "1.4"
    assert_array_equal(
        [after.header.mins, after.header.maxs], [before.header.mins, before.header.maxs]
    )
    assert_array_equal(after.header.number_of_points_by_return[:3], [27, 27, 26])
    label = after.header.vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs[1]
    assert (label.name, label.min, label.max) == (b"label", -1, 78)

    again = laspy.read(labelled(once, classification=np.full(80, 9, np.uint8)))
    assert_array_equal(again.classification_original, TRUTH + 1)
    assert_array_equal(again.classification_original_, after.classification)


def test_what_does_not_fit_is_refused_beforehand(tmp_path):
    old, new = (read_points(write_las(tmp_path / f"{n}.las", n)) for n in (3, 7))
    writer_for(new, tmp_path / "b.las", {"classification": "u1"}, {"classification": 64})
    with pytest.raises(ValueError, match=r"up to 64.*ends at 31"):
        writer_for(old, tmp_path / "b.las", {"classification": "u1"}, {"classification": 64})
    with pytest.raises(ValueError, match="longer than the 32 bytes"):
        writer_for(new, tmp_path / "b.las", {"n" * 33: "u1"})


def test_las_1_0_and_text_that_is_not_ascii(tmp_path):
    record = laspy.VLR("someone", 1, "Buro", b"\xff\xfe")
    path = write_las(tmp_path / "a.las", 1, [record], version="1.1")
    path.write_bytes(path.read_bytes().replace(b"Buro", b"B\xfcro"))
    patch(path, 25, b"\0" + "Société".encode())
    out = labelled(path)
    assert out.read_bytes()[26:94] == path.read_bytes()[26:94]
    assert b"B\xfcro" in out.read_bytes()
    assert_allclose(laspy.read(out).xyz, XYZ)


def test_extra_fields_keep_their_scale_and_no_data(tmp_path):
    las = laspy.read(write_las(tmp_path / "a.las"))
    scale = {"scales": np.array([0.5]), "offsets": np.array([-3.0]), "no_data": [-99]}
    las.add_extra_dim(laspy.ExtraBytesParams("confidence", "i2", **scale))
    las.confidence = TRUTH - 1.5
    las.write(tmp_path / "a.las")
    assert_array_equal(read_points(tmp_path / "a.las").fields["confidence"], TRUTH - 1.5)
    after = laspy.read(labelled(tmp_path / "a.las"))
    assert_array_equal(after.confidence_original, TRUTH - 1.5)
    assert after.header.vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs[1].no_data == -99


def test_bytes_that_no_record_describes_are_kept(tmp_path):
    path = write_las(tmp_path / "a.las")
    path.write_bytes(path.read_bytes().replace(b"LASF_Spec", b"LASF_Gone"))
    after = laspy.read(labelled(path))
    assert_array_equal([after.ExtraBytes, after.label], [TRUTH, ADDED["label"]])


@pytest.mark.parametrize("version", ["1.3", "1.4"])
def test_waveforms_are_kept(tmp_path, version):
    path = write_las(tmp_path / "a.las", 4, version=version)
    waveforms = struct.pack("<2x16sHQ32s", b"LASF_Spec", 65535, 5, b"") + b"waves"
    size = path.stat().st_size
    patch(path, size, waveforms)
    patch(path, 227, struct.pack("<Q", size))
    (tmp_path / "a.wdp").write_bytes(b"more waves")
    out = labelled(path, ".laz")
    assert (
        out.read_bytes()[laspy.read(out).header.start_of_waveform_data_packet_record :] == waveforms
    )
    assert out.with_suffix(".wdp").read_bytes() == b"more waves"
    with pytest.raises(ValueError, match="cannot hold the waveforms"):
        labelled(path, ".ply")


def test_copc_becomes_plain_laz(tmp_path):
    """A COPC file has chunks of varying size, and an index that would be wrong in a copy."""
    settings = lazrs.LazVlr.new_for_compression(7, 1, True)
    vlrs = [
        laspy.VLR("cop?", 1, "", bytes(160)),
        laspy.VLR("laszip encode?", 22204, "", settings.record_data()),
    ]
    source = write_las(tmp_path / "source.las", vlrs=[*vlrs, wkt("EPSG:2263")])
    las, path = laspy.read(source), tmp_path / "a.copc.laz"
    header = source.read_bytes()[: las.header.offset_to_point_data]
    with path.open("wb") as file:
        file.write(header.replace(b"cop?", b"copc").replace(b"encode?", b"encoded"))
        compressor = lazrs.LasZipCompressor(file, settings)
        compressor.compress_chunks([part.tobytes() for part in np.split(las.points.array, [1, 30])])
        compressor.done()
    patch(path, 104, bytes([7 | 128]))
    after = laspy.read(labelled(path))
    assert_allclose(after.xyz, XYZ)
    assert not after.header.vlrs.get_by_id("copc")
    assert after.header.parse_crs().to_epsg() == 2263


@pytest.mark.parametrize("suffix", [".las", ".laz"])
def test_counts_by_return_that_are_out_of_date_do_no_harm(tmp_path, suffix):
    for count in (1, 2, 80):
        path = write_las(tmp_path / f"a{suffix}", 3, rows=slice(count))
        patch(path, 111, struct.pack("<I", 999))
        assert len(read_points(path).xyz) == count


def _send_count(path, connection):
    connection.send(len(read_points(path).xyz))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_worker_reads_laz_after_its_parent_has(tmp_path):
    path = write_las(tmp_path / "a.laz", rows=np.arange(60_000) % 80)
    read_points(path)
    ours, theirs = multiprocessing.Pipe()
    worker = multiprocessing.get_context("fork").Process(target=_send_count, args=(path, theirs))
    worker.start()
    try:
        assert ours.poll(20), "The worker hangs."
        assert ours.recv() == 60_000
    finally:
        worker.kill()
