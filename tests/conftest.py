import os
from pathlib import Path

import pytest
import torch

# These import packages that only some stacks have. They run when named, or with --every-stack.
OTHER_STACKS = [Path(__file__).parent / name for name in ("openmmlab/real", "cluster")]


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="run on the GPU, and fail without one")
    parser.addoption("--every-stack", action="store_true", help="mmdet3d and torch-cluster too")


def pytest_ignore_collect(collection_path, config):
    return (collection_path in OTHER_STACKS and not config.getoption("every_stack")) or None


def pytest_configure(config):
    config.addinivalue_line("markers", "real_data: reads the folder that DSP_DATA names")
    config.addinivalue_line("markers", "current_torch: for what the oldest torch cannot do")
    config.addinivalue_line("markers", "gpu: runs only with --gpu")
    if config.getoption("gpu"):
        torch.set_default_device("cuda")
    else:  # Triton reads this when it is imported.
        os.environ["TRITON_INTERPRET"] = "1"
    if "PYTEST_XDIST_WORKER" in os.environ:  # The workers already fill the cores.
        os.environ["OMP_NUM_THREADS"] = "1"
        torch.set_num_threads(1)


def pytest_collection_modifyitems(config, items):
    unmet = {
        "real_data": not os.environ.get("DSP_DATA"),
        "current_torch": torch.__version__ < "2.9",
        "gpu": not config.getoption("gpu"),
    }
    left_out = {item for item in items if any(unmet.get(mark.name) for mark in item.iter_markers())}
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


@pytest.fixture
def _quick_runner(monkeypatch):
    """Describing the machine and formatting the config take most of a tiny training run."""
    monkeypatch.setattr("mmengine.runner.runner.collect_env", dict)
    monkeypatch.setattr("mmengine.Config.pretty_text", property(lambda cfg: repr(cfg.to_dict())))


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture
def data_root():
    return Path(os.environ["DSP_DATA"]).resolve()


@pytest.fixture(params=[False, True], ids=["eval", "train"])
def training(request):
    return request.param
