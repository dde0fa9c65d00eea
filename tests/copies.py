"""Altered copies of a video, and takes by a still speaker, which must not pass for copies."""

from typing import NamedTuple
from unittest import mock

import av
import cv2
import numpy as np

from lipdata import synthetic
from lipdata.roi.alignment import place_on_mouth


class Alteration(NamedTuple):
    codec: str = "libx264"
    crf: int = 23
    scale: float = 1
    gain: float = 1
    lift: float = 0
    gamma: float = 1
    shift: int = 0
    """Frames cut from the start or, if negative, repeats of the first frame put before it."""
    fps: int = 25
    mirror: bool = False
    zoom: float = 1
    pan: float = 0
    """The picture moves left and up by this fraction of its size. The frame keeps its size."""


ALTERATIONS = {
    "re-encoded": Alteration(crf=32),
    "mpeg4": Alteration(codec="mpeg4"),
    "shrunk": Alteration(scale=0.6),
    "enlarged": Alteration(scale=1.5),
    "brightened": Alteration(gain=1.15, lift=25),
    "darkened": Alteration(gamma=1.5),
    "cut": Alteration(shift=4),
    "delayed": Alteration(shift=-3),
    "30fps": Alteration(fps=30),
    "everything": Alteration(crf=28, scale=0.75, lift=25, shift=3),
}

REFRAMINGS = {
    "mirrored": Alteration(mirror=True),
    "panned": Alteration(pan=0.05),
    "zoomed": Alteration(zoom=1.15),
    "mirrored-shrunk": Alteration(mirror=True, scale=0.75, shift=2),
}


def write_copy(original, path, how):
    with av.open(str(original)) as container:
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
        rate = round(container.streams.video[0].average_rate)
    frames = frames[:1] * -how.shift + frames[max(0, how.shift) :]
    levels = np.clip(255 * (np.arange(256) / 255) ** how.gamma * how.gain + how.lift, 0, 255)
    height, width = (2 * round(side * how.scale / 2) for side in frames[0].shape[:2])
    options = {"crf": str(how.crf), "preset": "veryfast"} if how.codec == "libx264" else {}
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(how.codec, how.fps, options | {"threads": "1"})
        stream.width, stream.height = width, height
        for number in range(len(frames) * how.fps // rate):
            frame = frames[min(len(frames) - 1, round(number * rate / how.fps))]
            frame = _reframed(frame, how)
            frame = cv2.resize(frame, (width, height), interpolation=cv2.INTER_AREA)
            picture = av.VideoFrame.from_ndarray(cv2.LUT(frame, levels.astype(np.uint8)), "rgb24")
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return path


def _reframed(frame, how):
    size = np.array(frame.shape[1::-1])
    warp = np.column_stack([how.zoom * np.eye(2), (1 - how.zoom) * (size - 1) / 2 - how.pan * size])
    frame = cv2.warpAffine(frame, warp, size, borderMode=cv2.BORDER_REPLICATE)
    return cv2.flip(frame, 1) if how.mirror else frame


def write_still_takes(clips, videos, folder):
    """Each clip's real mouth, steadied and set into one motionless frame of the first video."""
    chance, head = np.random.default_rng(0), None
    for clip in clips:
        with av.open(str(videos / clip.source)) as container:
            frames = [frame.to_ndarray(format="gray") for frame in container.decode(video=0)]
        placements = place_on_mouth(clip.landmarks[: clip.length] @ np.array([1, 1j]))
        if head is None:
            head, (centre, turn) = frames[clip.first_frame], placements[0]
            rows, columns = np.indices(head.shape)
            in_crop = (columns + 1j * rows - centre) / turn
            weight = np.clip(5 - 5 * np.hypot(in_crop.real / 44, (in_crop.imag - 5) / 36), 0, 1)
        take = []
        for frame, (centre, turn) in zip(frames[clip.first_frame :], placements, strict=False):
            points = (centre + in_crop * turn).astype(np.complex64)
            mouth = cv2.remap(frame, points.real.copy(), points.imag.copy(), cv2.INTER_CUBIC)
            take.append(head * (1 - weight) + mouth * weight + chance.normal(0, 1.5, head.shape))
        synthetic.write_video(folder / clip.source, np.clip(take, 0, 255).astype(np.uint8))


def take_without_sway(word, take):
    """A synthetic take whose head is exactly where it is in every other take."""
    axis = np.arange(256, dtype=np.float32) - 128
    view = (axis + 1j * axis[:, None]) * 0.8 + synthetic._NOSE
    draw = synthetic._face
    with mock.patch.object(synthetic, "_face", lambda _, *mouth: draw(view, *mouth)):
        return synthetic.talking_face(word, speaker=1, take=take)
