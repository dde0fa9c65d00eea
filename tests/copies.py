"""Altered copies of a video, as they come about when recordings are passed around."""

from typing import NamedTuple

import av
import cv2
import numpy as np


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


def write_copy(original, path, how):
    with av.open(str(original)) as container:
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    frames = frames[:1] * -how.shift + frames[max(0, how.shift) :]
    levels = np.clip(255 * (np.arange(256) / 255) ** how.gamma * how.gain + how.lift, 0, 255)
    height, width = (2 * round(side * how.scale / 2) for side in frames[0].shape[:2])
    options = {"crf": str(how.crf), "preset": "veryfast"} if how.codec == "libx264" else {}
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(how.codec, how.fps, options | {"threads": "1"})
        stream.width, stream.height = width, height
        for number in range(len(frames) * how.fps // 25):
            frame = frames[min(len(frames) - 1, round(number * 25 / how.fps))]
            frame = cv2.resize(frame, (width, height), interpolation=cv2.INTER_AREA)
            picture = av.VideoFrame.from_ndarray(cv2.LUT(frame, levels.astype(np.uint8)), "rgb24")
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return path
