"""The device that a run uses, and several processes on a CPU, where mmengine assumes a GPU."""

import atexit
import os
import re
import sys
import time

import mmengine.device.utils
import torch
from mmengine.device import get_device
from mmengine.dist import is_distributed
from torch import nn

from ..errors import InputError, check_choice
from ..inference.devices import choose_device

_DETECTED_DEVICE = get_device()
_CPU_OPERATORS = "dsp_plugins.mmdet3d.cpu_ops"
_CUDA_LAYERS = ("PointsSampler", "QueryAndGroup", "PointFPModule")
# The command of each launcher, and the variables in which it gives the rank and the world size.
_LAUNCHERS = {
    "pytorch": ("torchrun", "RANK", "WORLD_SIZE"),
    "slurm": ("srun", "SLURM_PROCID", "SLURM_NTASKS"),
    "mpi": ("mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
}


def use_device(name: str | None) -> None:
    """Makes mmengine run on that device. The default is its own choice, but a Mac's CPU."""
    device = choose_device(name or (None if _DETECTED_DEVICE == "mps" else _DETECTED_DEVICE))
    mmengine.device.utils.DEVICE = device.type  # mmengine has no setting for this.
    if device.type == "cuda" and device.index is not None:
        torch.cuda.set_device(device)


def check_runs_on_device(model: nn.Module) -> None:
    """Refuses mmdet3d's point layers on a CPU, unless their operators have been provided."""
    if get_device() != "cpu" or _CPU_OPERATORS in sys.modules:
        return
    for module in model.modules():
        if type(module).__name__ in _CUDA_LAYERS and type(module).__module__.startswith("mm"):
            raise InputError(
                f"The model has a {type(module).__name__}, which mmcv runs only on a CUDA GPU. "
                f'To run it on a CPU, add "{_CPU_OPERATORS}" to the config\'s custom_imports.'
            )


def join_processes(launcher: str) -> None:
    """Checks that the launcher started this process, and on a CPU joins the others over gloo."""
    check_choice("launcher", launcher, _LAUNCHERS)
    command, rank_variable, size_variable = _LAUNCHERS[launcher]
    if rank_variable not in os.environ or size_variable not in os.environ:
        raise InputError(
            f"--launcher {launcher} needs {rank_variable} and {size_variable}, which {command} "
            f"sets. Start the command with {command}, or leave out --launcher."
        )
    if get_device() != "cpu":
        return
    rank, world_size = int(os.environ[rank_variable]), int(os.environ[size_variable])
    if "MASTER_ADDR" not in os.environ:
        os.environ["MASTER_ADDR"] = _first_host(world_size)
    os.environ.setdefault("MASTER_PORT", "29500")
    torch.distributed.init_process_group("gloo", rank=rank, world_size=world_size)
    atexit.register(_stop_gloo)


def _first_host(world_size: int) -> str:
    if hosts := os.environ.get("SLURM_NODELIST"):  # Such as "node[03-05,09],login".
        return re.sub(r"\[(\d+)[^\]]*\]", r"\1", hosts).split(",")[0]
    if world_size == int(os.environ.get("OMPI_COMM_WORLD_LOCAL_SIZE", 1)):
        return "127.0.0.1"
    raise InputError("Set MASTER_ADDR to the name of the machine that runs the first process.")


def _stop_gloo() -> None:
    """gloo's threads need the GIL to free their last tensors, and abort if Python has exited.

    The wrapped model keeps them alive, so they cannot be joined. They are given time instead.
    """
    time.sleep(1)
    if is_distributed():
        torch.distributed.destroy_process_group()
