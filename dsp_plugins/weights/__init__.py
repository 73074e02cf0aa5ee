"""The trained models that ship with the package, each with its card."""

from pathlib import Path

from ..errors import InputError


def shipped_weights() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*.safetensors"))}


def find_checkpoint(name: str | Path) -> Path:
    """The file of that name, or else the shipped weights."""
    path, shipped = Path(name), shipped_weights()
    if path.is_file():
        return path
    if str(name) not in shipped:
        raise InputError(
            f"{name}: there is no such file. The shipped models are {', '.join(shipped)}."
        )
    return shipped[str(name)]
