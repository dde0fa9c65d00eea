"""What the `Cropper` makes of a take, and of the live view before the first one."""

import io
import logging
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from lipdata.clip import Crop
from lipdata.errors import ClipError, Reason
from lipdata.faces.landmarkers import fetch_models
from lipdata.pages.server import PageError
from lipdata.report.sprites import Sprite, sprite
from lipdata.roi.cropper import Cropper
from lipdata.roi.flags import raised_flags
from lipdata.settings import FPS, CropSettings
from lipdata.sittings.take_features import spoken_frames
from lipdata.video import open_video

logger = logging.getLogger(__name__)

_SET_UP_FLAGS = (
    "several_faces",
    "dark",
    "small_mouth",
    "head_turn",
    "mouth_outside",
    "overexposed",
    "low_contrast",
    "blur",
)
"""Those that come of the room and the camera, whatever is said."""
_MOUTH_MARGIN = 1.25
"""A mouth that is only just wide enough is too small once the volunteer leans back."""
_LEAST_FPS = 0.9 * FPS


@dataclass(frozen=True)
class Verdict:
    problems: list[str]
    """The phrases that explain its flags or its rejection."""
    crop: Sprite | None = None
    """None if it is rejected."""
    spoken: tuple[int, int] = (0, 0)
    """The word's first frame in the video, and the frame after its last."""


class Judge:
    def __init__(self, settings: CropSettings) -> None:
        fetch_models(settings.landmarker)
        self._cropper = Cropper(settings)
        self._lock = threading.Lock()

    def verdict(self, take: Path) -> Verdict:
        try:
            crop = self._crop(take)
        except ClipError as error:
            return Verdict([f"reason.{error.reason}"])
        word = spoken_frames(range(crop.first_frame, crop.first_frame + crop.length), crop.word)
        problems = [f"flag.{flag}" for flag in crop.flags]
        return Verdict(problems, sprite(crop.frames), (word.start, word.stop))

    def advice(self, glimpse: bytes) -> list[str]:
        """The phrases that say what to mend, from a second of video that is not kept."""
        with tempfile.TemporaryDirectory(prefix="lipdata-") as folder:
            path = Path(folder) / "glimpse.webm"
            path.write_bytes(glimpse)
            with open_video(path) as video:
                [picture] = video.pictures([video.length - 1])
                highlights = float(np.quantile(picture.cut(picture.region()).pixels, 0.99))
                is_slow = video.camera.fps < _LEAST_FPS
            try:
                measures = dict(self._crop(path).quality)
                measures["mouth_width"] /= _MOUTH_MARGIN
                found = [flag for flag in _SET_UP_FLAGS if flag in raised_flags(measures)]
            except ClipError as error:
                unseen = "mouth_outside" if error.reason == Reason.NO_MOUTH else "no_face"
                found = [*raised_flags({"highlights": highlights})] or [unseen]
        return [f"advice.{name}" for name in found + ["few_frames"] * is_slow]

    def _crop(self, path: Path) -> Crop:
        with self._lock:
            return self._cropper(path)


def finished_video(recorded: bytes) -> bytes:
    """A browser writes WebM as a stream, with no length or index, so players cannot seek in it.

    This copies the same packets into a whole file.
    """
    whole = io.BytesIO()
    try:
        with (
            av.open(io.BytesIO(recorded), "r", "webm") as source,
            av.open(whole, "w", "webm") as copy,
        ):
            streams = {
                stream.index: copy.add_stream_from_template(stream) for stream in source.streams
            }
            for packet in source.demux():
                if packet.size:
                    packet.stream = streams[packet.stream.index]
                    copy.mux(packet)
    except (av.FFmpegError, ValueError) as error:
        logger.debug("The browser sent no usable video.", exc_info=error)
        raise PageError("refused.no_video", 400) from error
    if not whole.tell():
        raise PageError("refused.no_video", 400)
    return whole.getvalue()
