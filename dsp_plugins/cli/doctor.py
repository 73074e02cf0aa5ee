"""Check this environment, and name the command that fixes each fault."""

import argparse
import sys
from collections.abc import Iterator
from importlib import import_module, metadata
from typing import NamedTuple

from ..errors import HEADLESS_OPENCV, InputError

_MMCV = (
    'pip install "setuptools<80" wheel ninja packaging && '
    "pip install --no-build-isolation --no-cache-dir --force-reinstall --no-deps mmcv==2.1.0"
)
_MMDET3D = 'pip install mmdet==3.3.0 mmdet3d==1.4.0 "nuscenes-devkit>=1.2"'


class Check(NamedTuple):
    package: str
    module: str  # The module that must import.
    remedy: str
    versions: str = ""


_CORE = (
    Check("numpy", "numpy", 'pip install "numpy>=1.24"', ">=1.24"),
    Check("torch", "torch", 'pip install "torch>=2.1"', ">=2.1"),
    Check("torch-geometric", "torch_geometric", 'pip install "torch-geometric>=2.7"', ">=2.7"),
    Check("numba", "numba", "pip install --upgrade numba", ">=0.59"),
    Check("opencv", "cv2", HEADLESS_OPENCV),
    Check("mmengine", "mmengine.runner", "pip install mmengine==0.10.7", ">=0.10.7,<0.11"),
)
_MMDET3D_STACK = (
    Check("setuptools", "pkg_resources", 'pip install "setuptools<80"'),
    Check("mmcv", "mmcv.ops", f"pip uninstall -y mmcv-lite; {_MMCV}", ">=2.0,<2.2"),
    Check("mmdet", "mmdet.models", _MMDET3D, ">=3.0,<3.4"),
    Check("mmdet3d", "mmdet3d.models", _MMDET3D, ">=1.4,<1.5"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--mmdet3d", action="store_true", help="check it even if it is absent")


def run(args: argparse.Namespace) -> None:
    print(f"ok    python {sys.version.split()[0]}")
    with_mmdet3d = args.mmdet3d or _version("mmdet3d") is not None
    faults = sum(_report(_CORE + (_MMDET3D_STACK if with_mmdet3d else ())))
    if not with_mmdet3d:
        print(
            "-     mmdet3d is not installed. Only the configs with 'mmdet3d' in their name need it."
        )
    if faults:
        raise InputError(
            f"{faults} of the checks failed. Fix the first: others may follow from it."
        )
    print(f"ok    {_try_a_layer()}")


def _report(checks: tuple[Check, ...]) -> Iterator[bool]:
    for check in checks:
        version = _version(check.package)
        fault = _fault(check, version)
        title = f"{check.package} {version or ''}".strip()
        print(f"FAULT {title}: {fault}\n      fix: {check.remedy}" if fault else f"ok    {title}")
        yield fault is not None


def _fault(check: Check, version: str | None) -> str | None:
    from packaging.specifiers import SpecifierSet

    if version and not SpecifierSet(check.versions).contains(version, prereleases=True):
        return f"it must be {check.versions}"
    try:
        import_module(check.module)
    except Exception as error:  # These packages also assert on each other's versions.
        return f"{check.module} does not import ({' '.join(str(error).split())[:200]})"
    return None


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _try_a_layer() -> str:
    import torch

    from ..nn import DualScaleBlock

    device = "cuda" if torch.cuda.is_available() else "cpu"
    points = torch.rand(64, 11, device=device)
    DualScaleBlock(8).to(device)(points[:, 3:], points[:, :3]).sum().backward()
    return f"a dual-scale block trains on the {device}"
