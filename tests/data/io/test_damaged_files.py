"""A seeded mutation test: a damaged file is read and written back correctly, or is refused.

``DSP_MUTATIONS=5000 pytest tests/data/io/test_damaged_files.py`` runs more cases than CI does.
"""

import os
import re
import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dsp_plugins.data import read_points, writer_for
from dsp_plugins.errors import InputError

from .samples import ALL_FILES

CASES_PER_FILE = -(-int(os.environ.get("DSP_MUTATIONS", 1000)) // len(ALL_FILES))
# Nothing in these says how long they are, so a file that is cut off is a shorter valid file.
WITHOUT_A_COUNT = (".txt", ".csv", ".obj", ".bin")
LAS_COUNTS = {100: "<I", 107: "<I", 243: "<I", 247: "<Q"}  # Of records and points, by their byte.


def cut_off(data, rng):
    return data[: rng.integers(1, len(data))]


def flip_bytes(data, rng):
    """Most flips hit the headers at the start, or the tables at the end."""
    data = bytearray(data)
    for _ in range(rng.integers(1, 4)):
        place = rng.integers(
            *[(0, 700), (-40, 0), (0, len(data))][rng.choice(3, p=[0.6, 0.1, 0.3])]
        )
        data[place] ^= rng.choice([1 << rng.integers(8), rng.integers(1, 256)])
    return data


def wrong_count(data, rng):
    count = int(rng.choice([0, 1, 40, 79, 81, 160, 10**6, 10**9 - 1, 2**31 - 1, 2**32 - 1]))
    if data.startswith(b"LASF"):
        start = rng.choice([start for start in LAS_COUNTS if start < 227 or data[25] == 4])
        packed = struct.pack(LAS_COUNTS[start], count)
        return data[:start] + packed + data[start + len(packed) :]
    return re.sub(rb"(?<![\d.,])80(?![\d.]|,\d)", b"%d" % count, data, count=1)


def check_mutation(folder, name, original, seed):
    """Returns whether the damaged file was accepted."""
    rng = np.random.default_rng([seed, *name.encode()])
    has_count = not name.endswith(WITHOUT_A_COUNT)
    mutate = rng.choice([cut_off, flip_bytes, flip_bytes, *[wrong_count] * has_count])
    path = folder / f"damaged_{name}"
    path.write_bytes(mutate(original.path.read_bytes(), rng))
    try:
        points = read_points(path)
        out = folder / f"out{path.suffix if points.copy_with and seed % 4 else '.ply'}"
        write = writer_for(points, out)
    except InputError as error:
        if path.name not in str(error):
            raise AssertionError(f"{error} does not name the file.") from None
        return False

    # A flipped byte in a value gives another valid file, since few formats have a checksum.
    if mutate is not flip_bytes:
        assert len(points.xyz) == len(original.xyz) or not has_count
        whole_rows = max(0, len(points.xyz) - 1)  # Text can be cut inside its last number.
        assert_array_equal(points.xyz[:whole_rows], original.xyz[:whole_rows])
    labels = np.arange(len(points.xyz), dtype=np.int16) % 5
    write({"label": labels, "confidence": np.full(len(labels), 0.5, np.float32)})
    after = read_points(out)
    assert_array_equal(after.xyz, points.xyz)
    assert_array_equal(after.fields.get("label", []), labels)
    return True


@pytest.mark.parametrize("name", ALL_FILES)
def test_mutations(tmp_path, name):
    ALL_FILES[name](tmp_path / name)
    original = read_points(tmp_path / name)
    for seed in range(CASES_PER_FILE):
        print(f"seed {seed}")
        check_mutation(tmp_path, name, original, seed)
