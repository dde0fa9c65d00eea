"""Writes synthetic recordings as different cameras would."""

from fractions import Fraction
from functools import cache

import av
import cv2
import numpy as np

from lipdata.synthetic import WORD_FRAMES, WORDS, talking_face

RATE = 16_000


@cache
def _face(word, options):
    frames = talking_face(word, **dict(options))
    frames.flags.writeable = False
    return frames


def face(word="mama", **options):
    return _face(word, tuple(sorted(options.items())))


def stranger(word="mama", **options):
    """Someone else: the portrait mirrored, with bright hair against a dark wall."""
    frames = face(word, **options)[:, :, ::-1].astype(np.float32)
    side = frames.shape[1]
    y, x = np.mgrid[:side, :side] / side
    outside = np.clip((np.hypot((x - 0.5) / 0.23, (y - 0.52) / 0.27) - 1) * 8, 0, 1)
    return (frames * (1 - outside) + (255 - frames) * outside).astype(np.uint8)


def scaled(frames, width, height):
    return np.stack([cv2.resize(f, (width, height), interpolation=cv2.INTER_CUBIC) for f in frames])


def placed(frames, width, height, left, top, canvas=None):
    canvas = np.full((len(frames), height, width), 120, np.uint8) if canvas is None else canvas
    canvas[:, top : top + frames.shape[1], left : left + frames.shape[2]] = frames
    return canvas


def voice(frames, *bursts, hiss=0.001):
    """Sound for `frames` frames, with a hum of harmonics during each (start, stop) of frames."""
    time = np.arange(frames * RATE // 25) / RATE
    sound = np.random.default_rng(0).normal(0, hiss, len(time))
    for start, stop in bursts:
        during = (time >= start / 25) & (time < stop / 25)
        sound += during * sum(0.1 * np.sin(2 * np.pi * 180 * k * time) for k in (1, 2, 3, 5))
    return sound.astype(np.float32)


def spoken(frames, word, middle, pitch=180):
    """A voice that is as loud as the mouth of `face(word, middle=middle)` is open."""
    time = np.arange(frames * RATE // 25) / RATE
    openings = [opening for opening, _ in WORDS[word]]
    phase = (time * 25 - middle) / WORD_FRAMES + 0.5
    loudness = np.interp(phase, np.linspace(0, 1, len(openings)), openings) ** 2
    harmonics = sum(0.03 * np.sin(2 * np.pi * pitch * k * time) for k in (1, 2, 3, 5, 8))
    return (voice(frames, hiss=0.0003) + loudness * harmonics).astype(np.float32)


def record(
    path,
    frames,
    *,
    fps=25,
    times=None,
    codec="libx264",
    pixels="yuv420p",
    sound=None,
    container=None,
    container_options=None,
    options=None,
    configure=None,
):
    """`times` gives each frame's second; `configure(stream)` sets whatever else a camera tags.

    `sound` is mono samples, an array of two channels, or a list of such tracks.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    defaults = {
        "libx264": {"crf": "16", "preset": "superfast"},
        "libx265": {"crf": "16", "preset": "ultrafast", "x265-params": "log-level=none"},
        "libvpx": {"deadline": "realtime"},
        "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8"},
    }
    with av.open(str(path), "w", container, container_options=container_options) as output:
        stream = output.add_stream(codec, Fraction(fps), defaults.get(codec, {}) | (options or {}))
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = pixels
        if codec not in ("libx264", "libx265"):
            stream.bit_rate = 6_000_000
        if times is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        if configure:
            configure(stream)
        tracks = sound if isinstance(sound, list) else [] if sound is None else [sound]
        packets = [packet for track in tracks for packet in _sound_packets(output, track)]
        for number, shown in enumerate(frames):
            rgb = shown if shown.ndim == 3 else cv2.cvtColor(shown, cv2.COLOR_GRAY2RGB)
            frame = av.VideoFrame.from_ndarray(rgb, "rgb24")
            full = stream.codec_context.color_range == 2 or pixels.startswith("yuvj")
            frame = frame.reformat(format=pixels, dst_color_range="JPEG" if full else "MPEG")
            frame.pts = number if times is None else round(times[number] * 1000)
            frame.time_base = 1 / Fraction(fps) if times is None else Fraction(1, 1000)
            packets += stream.encode(frame)
        packets += stream.encode()
        output.mux(sorted(packets, key=lambda packet: (packet.dts or 0) * packet.time_base))
    return path


def _sound_packets(output, sound):
    layout = "stereo" if sound.ndim == 2 else "mono"
    stream = output.add_stream("aac", RATE, layout=layout)
    frame = av.AudioFrame.from_ndarray(np.atleast_2d(sound), "fltp", layout)
    frame.sample_rate, frame.pts = RATE, 0
    return [*stream.encode(frame), *stream.encode()]


def save_images(folder, frames, name="{}.png", first=1):
    folder.mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(frames, first):
        path = folder / name.format(number)
        path.write_bytes(cv2.imencode(path.suffix, frame)[1].tobytes())
    return folder


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def counter(count):
    """Frames that show their own number in two bands."""
    frames = np.zeros((count, 32, 32), np.uint8)
    frames[:, :16], frames[:, 16:] = (
        part[:, None, None] * 8 for part in np.divmod(np.arange(count), 30)
    )
    return frames


def number_on(picture):
    pixels = picture.cut(picture.region()).pixels
    return 30 * round(pixels[4:12].mean() / 8) + round(pixels[20:28].mean() / 8)
