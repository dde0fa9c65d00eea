"""Pictures that live inside a page. A clip is one tall JPEG, which the style sheet plays."""

import base64
import math
from dataclasses import dataclass

import cv2
import numpy as np

from lipdata.arrays import Pixels
from lipdata.settings import FPS

_QUALITY = 60
_MAX_ROWS = 16_384
"""The tallest picture that every browser can draw."""


@dataclass(frozen=True)
class Sprite:
    """Show it with the `clip` macro of `parts.html`."""

    uri: str
    width: int
    height: int
    """Of one frame."""
    frames: int
    seconds: float


def sprite(frames: Pixels, most_frames: int = 100, quality: int = _QUALITY) -> Sprite:
    """From uint8 (T, H, W) at 25 fps. A long clip skips frames and still plays in real time."""
    count, height, width = frames.shape[:3]
    kept = frames[:: math.ceil(count / min(most_frames, _MAX_ROWS // height))]
    uri = picture_uri(np.concatenate(kept), quality)
    return Sprite(uri, width, height, len(kept), count / FPS)


def picture_uri(pixels: Pixels, quality: int = _QUALITY) -> str:
    """JPEG, since WebP is a third smaller and twenty times slower to make."""
    options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    encoded = cv2.imencode(".jpg", pixels, options)[1]
    return "data:image/jpeg;base64," + base64.b64encode(encoded.data).decode("ascii")
