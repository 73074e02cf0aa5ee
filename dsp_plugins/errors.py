"""The error for a mistake in the caller's input, and the checks that raise it."""

from collections.abc import Collection

# mmengine asks for the desktop OpenCV, which does not load on a server that lacks libGL.
HEADLESS_OPENCV = (
    "pip uninstall -y opencv-python && "
    "pip install --force-reinstall --no-deps opencv-python-headless"
)


class InputError(ValueError):
    """An argument, file or config is wrong. The ``dsp`` command prints it without a traceback."""


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in list(choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_positive(**values: float) -> None:
    for name, value in values.items():
        if not value > 0:
            raise InputError(f"{name} must be positive, but it is {value}.")
