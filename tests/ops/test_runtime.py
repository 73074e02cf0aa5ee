"""The CPU kernels among threads, forks and read-only folders."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path

import numba.core.caching
import pytest
import torch
from torch.utils.data import DataLoader

from dsp_plugins.ops import farthest_point_sample, knn, weighted_gather
from dsp_plugins.ops.fused.linear import linear
from dsp_plugins.ops.kernels import cpu
from dsp_plugins.ops.kernels.cpu.fingerprint import fingerprint
from dsp_plugins.ops.kernels.cpu.runtime import kernel, run_threaded
from dsp_plugins.ops.kernels.cpu.weight_gradient import linear_gradients


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def search_and_sample(pos):
    sizes = [len(pos) // 4] * 4
    sample = farthest_point_sample(pos, 300, sizes=sizes)
    return torch.cat([knn(pos, 8, sizes=sizes).index.flatten(), sample])


def in_a_worker(pos):
    torch.set_num_threads(2)
    return search_and_sample(pos)


def test_forked_loader_workers(set_threads):
    set_threads(2)
    inputs = list(torch.randn(4, 4000, 3))
    expected = [search_and_sample(pos) for pos in inputs]  # So the pool exists before the fork.
    loader = DataLoader(
        inputs,
        None,
        num_workers=2,
        collate_fn=in_a_worker,
        multiprocessing_context="fork",
        timeout=60,
    )
    assert all(map(torch.equal, loader, expected))


def test_two_threads_at_once(set_threads):
    inputs = list(torch.randn(8, 4000, 3))
    set_threads(1)
    expected = [search_and_sample(pos) for pos in inputs]
    set_threads(3)
    with ThreadPoolExecutor(2) as pool:
        assert all(map(torch.equal, pool.map(search_and_sample, inputs), expected))
    assert torch.get_num_threads() == 3


@pytest.mark.parametrize("threads", [1, 3])
def test_torch_sets_the_number_of_threads(set_threads, threads):
    set_threads(threads)
    everyone, workers, done = threading.Barrier(threads), set(), []

    def share(start, stop):
        if threading.get_ident() not in workers:
            workers.add(threading.get_ident())
            everyone.wait(30)
        done.extend(range(start, stop))

    with ThreadPoolExecutor(1) as fresh:  # OpenCV may have let this thread's OpenMP use fewer.
        fresh.submit(run_threaded, share, 100, 10**9).result()
    assert len(workers) == threads
    assert sorted(done) == list(range(100))


def test_an_error_on_any_thread_reaches_the_caller(set_threads):
    set_threads(2)
    with pytest.raises(ZeroDivisionError):
        run_threaded(lambda start, stop: 1 / (stop - 100), 100, 10**9)


@pytest.mark.parametrize(
    ("rows", "outputs", "inputs"), [(1, 8, 1), (300, 136, 47), (9000, 24, 3), (70, 5, 9)]
)
def test_linear_gradients(rows, outputs, inputs):
    grad, x = torch.randn(rows, outputs).double(), torch.randn(rows, inputs).double()
    with torch.no_grad():
        torch.testing.assert_close(linear_gradients(grad, x), (grad.T @ x, grad.sum(0)))


def test_kernels_compile_when_no_folder_can_be_written(monkeypatch):
    def refuse(locator):
        raise PermissionError

    monkeypatch.setattr(numba.core.caching._CacheLocator, "ensure_cache_path", refuse)

    @kernel()
    def double(x):
        return 2 * x

    assert double(21) == 42


def test_weighted_gather_refuses_an_index_out_of_range():
    with pytest.raises(IndexError):
        weighted_gather(torch.ones(3, 2), torch.tensor([[3]]), torch.ones(1, 1, 1))


def test_large_products_when_openmp_grants_fewer_threads_than_torch_expects():
    script = (
        "import torch; from dsp_plugins.ops.fused.linear import linear; torch.set_num_threads(2);"
        "x, w = torch.rand(16384, 128), torch.rand(128, 128, requires_grad=True);"
        "out = linear(x, w); out.sum().backward();"
        "assert torch.allclose(out, x @ w.T) and torch.allclose(w.grad, x.sum(0), rtol=1e-3)"
    )
    environment = os.environ | {"OMP_DYNAMIC": "true", "OMP_NUM_THREADS": "2"}
    one_core = partial(os.sched_setaffinity, 0, {min(os.sched_getaffinity(0))})
    subprocess.run(
        [sys.executable, "-c", script],
        env=environment,
        preexec_fn=one_core,
        timeout=120,
        check=True,
    )


def test_ragged_bfloat16_products_take_few_shapes(monkeypatch):
    """Each new shape would cost memory for as long as the process lives."""
    seen, product = set(), torch.nn.functional.linear
    monkeypatch.setattr(
        "torch.nn.functional.linear", lambda x, *rest: seen.add(len(x)) or product(x, *rest)
    )
    x, weight = torch.randn(2048, 4), torch.randn(5, 4)
    with torch.autocast("cpu"):
        for rows in range(1025, 2048, 7):
            torch.testing.assert_close(linear(x[:rows], weight), product(x[:rows], weight))
    assert len(seen) == 8


def test_editing_a_file_recompiles_the_kernels_that_depend_on_it_and_no_others(tmp_path):
    header = "from dsp_plugins.ops.kernels.cpu.runtime import kernel\n"
    sources = {
        "constants": "SCALE = 2\n",
        "helper": "from .constants import SCALE\n@kernel()\ndef scale(x): return SCALE * x\n",
        "user": "from . import helper\n@kernel()\ndef run(x): return helper.scale(x)\n",
        "other": "@kernel()\ndef run(x): return x\n",
    }
    (tmp_path / "plugin").mkdir()
    for name, source in sources.items():
        (tmp_path / f"plugin/{name}.py").write_text(header + source)

    def results_and_cache_hits():
        with pytest.MonkeyPatch.context() as patch:
            patch.syspath_prepend(tmp_path)
            patch.setattr(sys, "dont_write_bytecode", True)
            kernels = [import_module(f"plugin.{name}").run for name in ("user", "other")]
            found = [(run(10), len(run.stats.cache_hits)) for run in kernels]
        for name in [name for name in sys.modules if name.split(".")[0] == "plugin"]:
            del sys.modules[name]
        fingerprint.cache_clear()
        return found

    assert results_and_cache_hits() == [(20, 0), (10, 0)]
    assert results_and_cache_hits() == [(20, 1), (10, 1)]
    (tmp_path / "plugin/constants.py").write_text("SCALE = 3\n")
    assert results_and_cache_hits() == [(30, 0), (10, 1)]


@pytest.mark.parametrize(
    ("edited", "affected"),
    [("simd", {"search", "sampling", "gather"}), ("tree", {"search", "sampling"})],
)
def test_our_kernels_notice_an_edit_of_their_helpers(edited, affected, monkeypatch):
    def stamps():
        names = ("search", "sampling", "gather")
        return {name: fingerprint.__wrapped__(f"{cpu.__name__}.{name}") for name in names}

    before, read = stamps(), Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: read(path) + b"#" * (path.stem == edited))
    assert {name for name, stamp in stamps().items() if stamp != before[name]} == affected
