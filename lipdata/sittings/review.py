"""The page on which a person matches takes to prompts."""

import base64
import hashlib
import io
import wave
from pathlib import Path

import numpy as np

from lipdata.clip import OFFSET_COLUMN
from lipdata.pages.writing import write_page
from lipdata.report.sprites import sprite
from lipdata.roi.synchrony import Sync
from lipdata.settings import FPS
from lipdata.sittings.explanations import Note, clock
from lipdata.sittings.lip_activity import STEP, Watched
from lipdata.sittings.prompts import Prompts
from lipdata.video import Video
from lipdata.video.ranges import shifted
from lipdata.video.sound import RATE
from lipdata.vocabulary import captions

_AROUND = 5
"""Frames shown before and after a take."""
_LONGEST_SHOWN = 5 * FPS


def span_seconds(video: Video, take: range) -> tuple[float, float]:
    return max(0.0, round(video.time_of(take.start), 3)), round(video.time_of(take.stop), 3)


def write_review(
    page: Path,
    path: Path,
    video: Video,
    sync: Sync,
    watched: Watched,
    takes: list[range],
    script: Prompts,
    guesses: list[int | None],
    notes: list[Note],
    manifest: Path,
) -> None:
    labels = [word.label for word in script.words]
    shown = captions(set(labels), script.words)
    spans = [span_seconds(video, take) for take in takes]
    write_page(
        page,
        Path(__file__).with_name("review.html"),
        title=path.name,
        cards=[_card(take, video, sync, watched) for take in takes],
        notes=notes,
        marked={take for note in notes for take in note.takes},
        sitting={
            # Absolute, since the browser chooses the folder that the manifest is saved in.
            "path": (path.parent.resolve() / path.name).as_posix(),
            "manifest": f"{manifest.stem}.csv",
            "key": hashlib.sha256(ascii((path.name, labels, spans)).encode()).hexdigest()[:16],
            "speaker": script.speaker,
            "labels": labels,
            "captions": [shown[label] for label in labels],
            "spans": spans,
            "guesses": guesses,
            "further": {OFFSET_COLUMN: sync.shift / FPS} if sync.shift else {},
        },
    )


def _card(take: range, video: Video, sync: Sync, watched: Watched) -> dict[str, object]:
    frames = range(max(0, take.start - _AROUND), min(video.length, take.stop + _AROUND))
    frames = frames[:_LONGEST_SHOWN]
    return {
        "time": clock(span_seconds(video, take)[0]),
        "sprite": sprite(watched.film(frames), -(-len(frames) // STEP)),
        "sound": _sound_uri(video, frames, sync) if video.sound_tracks else None,
    }


def _sound_uri(video: Video, frames: range, sync: Sync) -> str:
    """These frames' sound, at full volume, for a page."""
    samples = video.samples(shifted(frames, sync.shift), sync.track).mean(axis=0)
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 1, RATE, 0, "NONE", ""))
        scaled = 128.5 + 126 * samples / max(np.abs(samples).max(), 1e-3)
        file.writeframes(scaled.astype(np.uint8).tobytes())
    return "data:audio/wav;base64," + base64.b64encode(buffer.getvalue()).decode("ascii")
