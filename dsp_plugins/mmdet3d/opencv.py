"""mmengine imports the desktop OpenCV, which fails obscurely on a server with no display."""

from ..errors import InputError

try:
    import cv2  # noqa: F401
except ImportError as error:
    raise InputError(
        f"mmengine needs OpenCV, which does not load here ({error}). On a server, run: "
        "pip uninstall -y opencv-python && pip install --force-reinstall --no-deps "
        "opencv-python-headless"
    ) from error
