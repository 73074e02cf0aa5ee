"""mmengine imports the desktop OpenCV, which fails obscurely on a server with no display."""

from ..errors import HEADLESS_OPENCV, InputError

try:
    import cv2  # noqa: F401
except ImportError as error:
    raise InputError(
        f"OpenCV does not load here ({error}). On a server, run: {HEADLESS_OPENCV}"
    ) from error
