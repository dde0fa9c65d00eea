"""What differs between the releases of PyAV that lipdata runs on.

Release 15.1 is the last with a wheel for macOS 13 on Apple silicon.
"""

from typing import Any

import av

_RELEASE = tuple(map(int, av.__version__.split(".")[:2]))

LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if _RELEASE < (19, 0) else {}
"""Arguments that let `av.open` read a file whose tags are not UTF-8. Release 19 needs none."""


def float_resampler(rate: int, options: dict[str, str] | None = None) -> av.AudioResampler:
    """It runs on one thread. Older releases take no `options`, and use FFmpeg's own filter."""
    if _RELEASE < (18, 1):
        return av.AudioResampler("flt", None, rate)
    return av.AudioResampler("flt", None, rate, options=options, threads=1)
