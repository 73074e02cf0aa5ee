import subprocess
import sys

import pytest

from dsp_plugins.errors import InputError
from dsp_plugins.files import atomic_write, claim_output, reading

KILLED_WRITER = """
import sys
from pathlib import Path
from dsp_plugins.files import atomic_write, claim_output
with claim_output(sys.argv[1]), atomic_write(Path(sys.argv[1])) as partial:
    partial.write_text("half")
    print(flush=True)
    input()
"""


def test_a_failed_write_leaves_the_old_file_alone(tmp_path):
    def fail():
        with atomic_write(tmp_path / "kept") as partial:
            partial.write_text("half")
            raise OSError("disk full")

    (tmp_path / "kept").write_text("whole")
    with pytest.raises(OSError, match="disk full"):
        fail()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["whole"]


@pytest.mark.parametrize("name", ["out[1].las", "é" * 125 + ".las"], ids=["short", "long"])
def test_a_second_run_is_refused_and_a_killed_one_is_cleared_away(tmp_path, name):
    path, command = tmp_path / name, [sys.executable, "-c", KILLED_WRITER, tmp_path / name]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        for _ in range(2):  # Being refused must not release the other run's claim.
            with pytest.raises(InputError, match="another run"), claim_output(path):
                pass
        with claim_output(tmp_path / "other.las"):
            assert len(list(tmp_path.glob(".partial-*"))) == 1
        writer.kill()
    with claim_output(path), atomic_write(path) as partial:
        assert partial.suffix == ".las"
        partial.write_text("whole")
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["file/out.las", "n" * 300, "folder"], ids=range(3))
def test_an_output_that_cannot_be_written_is_refused(tmp_path, name):
    (tmp_path / "file").touch()
    (tmp_path / "folder").mkdir()
    with (
        pytest.raises(InputError, match=r"cannot be written|is a folder"),
        claim_output(tmp_path / name),
    ):
        pass
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("error", "message"), [(MemoryError(), "free memory"), (BaseException("panic"), "panic")]
)
def test_reading_names_the_file_and_the_cause(tmp_path, error, message):
    (tmp_path / "a").touch()
    with pytest.raises(InputError, match=f"a: .*{message}"), reading(tmp_path / "a", "a scan"):
        raise error
