"""Synthetic talking faces, for the demo and the tests.

They animate the mouth in NASA's public-domain portrait of Eileen Collins, which scikit-image
ships. Each "speaker" is that one portrait with another size, tilt and light.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np
from skimage import data

from lipdata.arrays import Floats, Pixels
from lipdata.disk.files import replacing
from lipdata.settings import FPS

WORDS = {
    "ma": ((0, 0), (1, 0), (0.8, 0), (0, 0)),
    "mama": ((0, 0), (0.9, 0), (0, 0), (0.9, 0), (0, 0)),
    "wu": ((0, 0), (0.3, -1), (0.3, -1), (0, 0)),
    "yao": ((0, 0), (0.2, 1), (1, 0), (0.4, -1), (0, 0)),
}
"""The mouth's poses in turn: how far it is open, and how far spread (1) or rounded (-1)."""
WORD_FRAMES = 18

_NOSE = 224.0 + 122j
_MOUTH = 223.5 + 146.5j
_MOUTH_HALF_WIDTH = 22
_MOUTH_SLOPE = 0.05
_JAW_DROP = 11
_VIEW = 200
"""Pixels of the portrait that fill a frame."""


@cache
def _portrait() -> Pixels:
    return cv2.cvtColor(data.astronaut(), cv2.COLOR_RGB2GRAY)


def talking_face(
    word: str | None,
    *,
    speaker: int = 0,
    take: int = 0,
    frames: int = 29,
    middle: float | None = None,
    side: int = 256,
) -> Pixels:
    """uint8 (frames, side, side). `word` is said around frame `middle`; None is silence."""
    person = np.random.default_rng(speaker)
    zoom = _VIEW / side * person.uniform(0.92, 1.08) * np.exp(1j * person.uniform(-0.08, 0.08))
    light = person.uniform(0.75, 1.05)
    chance = np.random.default_rng([speaker, take, *(word or "").encode()])
    middle = frames / 2 + chance.uniform(-2, 2) if middle is None else middle
    phase = (np.arange(frames) + 0.5 - middle) / (WORD_FRAMES * chance.uniform(0.9, 1.1)) + 0.5
    poses = np.array(WORDS[word] if word else ((0, 0),)) * chance.uniform(0.8, 1.1)
    openings, spreads = (np.interp(phase, np.linspace(0, 1, len(poses)), part) for part in poses.T)
    rates = chance.uniform(0.08, 0.3, (3, 1)) * chance.choice([-1, 1], (3, 1))
    sway = np.exp(1j * (chance.uniform(0, 7, (3, 1)) + rates * np.arange(frames))).sum(axis=0)
    sway += complex(*chance.uniform(-4, 4, 2))  # no two takes sit or move alike
    axis = np.arange(side) - side / 2
    view = ((axis + 1j * axis[:, None]) * zoom + _NOSE).astype(np.complex64)
    faces = (
        _face(view + complex(move), float(opening), float(spread))
        for move, opening, spread in zip(sway, openings, spreads, strict=True)
    )
    grain = (chance.standard_normal((side, side), np.float32) for _ in range(frames))
    return np.stack(
        [
            np.clip(face * light + noise, 0, 255).astype(np.uint8)
            for face, noise in zip(faces, grain, strict=True)
        ]
    )


def _face(points: Floats, opening: float, spread: float) -> Floats:
    """Sample the portrait at `points`, with the jaw lowered and the lips stretched."""
    across = points.real - _MOUTH.real
    below = points.imag - _MOUTH.imag - _MOUTH_SLOPE * across
    across = across * (1 - 0.3 * spread * np.exp(-((across / 34) ** 2) - (below / 16) ** 2))
    gap = opening * _JAW_DROP * np.clip(1 - (across / _MOUTH_HALF_WIDTH) ** 2, 0, 1)
    jaw = opening * _JAW_DROP * np.exp(-((across / 32) ** 2) - (below / 60) ** 2)
    drop = np.clip(below, 0, gap + (jaw - gap) * np.clip(below / 25, 0, 1))
    skin = cv2.remap(
        _portrait(),
        across + _MOUTH.real,
        points.imag - drop,
        cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_REFLECT,
    )
    inside = np.clip(np.minimum(below, gap - below), 0, 1)
    return skin * (1 - inside) + 35 * inside


def write_video(path: Path, frames: Pixels) -> Path:
    """Grey frames as H.264 at 25 fps."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch, av.open(str(scratch.absolute()), "w", "mp4") as container:
        stream = container.add_stream("libx264", FPS, {"crf": "20", "preset": "veryfast"})
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.height, stream.codec_context.width = frames.shape[1:]
        for frame in frames:
            picture = av.VideoFrame.from_ndarray(cv2.cvtColor(frame, cv2.COLOR_GRAY2RGB), "rgb24")
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return path


def write_class_folders(
    folder: Path, words: Sequence[str] = tuple(WORDS), speakers: int = 5, takes: int = 4
) -> None:
    """`WORD/sN_TAKE.mp4`. Files that are there already are left as they are."""
    for word in words:
        for speaker in range(1, speakers + 1):
            for take in range(1, takes + 1):
                if not (path := folder / word / f"s{speaker}_{take:02d}.mp4").exists():
                    write_video(path, talking_face(word, speaker=speaker, take=take))
