"""The page on which a person matches takes to prompts, and the words for where they part."""

import base64
import io
import wave
from pathlib import Path

import numpy as np

from lipdata.pages.writing import write_page
from lipdata.report.sprites import sprite
from lipdata.roi.synchrony import Sync
from lipdata.settings import FPS
from lipdata.sittings.lip_activity import STEP, Watched
from lipdata.sittings.matching import Divergence, Matching
from lipdata.sittings.prompts import Prompts
from lipdata.video import Video
from lipdata.video.ranges import shifted
from lipdata.video.sound import RATE
from lipdata.vocabulary import captions

_AROUND = 5
"""Frames shown before and after a take."""
_LONGEST_SHOWN = 5 * FPS


def clock(seconds: float) -> str:
    """`1:23.5`, as a player shows it and a manifest reads it."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def span_seconds(video: Video, take: range) -> tuple[float, float]:
    return max(0.0, round(video.time_of(take.start), 3)), round(video.time_of(take.stop), 3)


def explain(found: Divergence, starts: list[float], prompts: list[str]) -> str:
    def take(number: int) -> str:
        return f"take {number} ({clock(starts[number - 1])})" if starts[number - 1 :] else "the end"

    if found.kind == "extra":
        what = take(found.take) + f" and the next {found.count - 1}" * (found.count > 1)
    else:
        last = found.prompt + found.count - 1
        more = f" to {last} ({prompts[last - 1]})" * (found.count > 1)
        what = (
            f"prompt {found.prompt} ({prompts[found.prompt - 1]}){more}, before {take(found.take)}"
        )
    doubt = found.latest - found.earliest
    if doubt < found.count:
        return f"Probably {found.kind}: {what}."
    within = f"from {take(found.earliest)} to {take(found.latest)}"
    if 2 * doubt > len(starts):
        return f"Little shows where they part: check {within}. The guess is {found.kind}: {what}."
    return f"Probably {found.kind}: {what}; or else somewhere {within}."


def write_review(
    page: Path,
    path: Path,
    video: Video,
    sync: Sync,
    watched: Watched,
    takes: list[range],
    script: Prompts,
    matching: Matching,
    manifest: Path,
) -> None:
    labels = [word.label for word in script.words]
    shown = captions(set(labels), script.words)
    spans = [span_seconds(video, take) for take in takes]
    starts = [start for start, _ in spans]
    write_page(
        page,
        Path(__file__).with_name("review.html"),
        title=path.name,
        cards=[_card(take, video, sync, watched) for take in takes],
        notes=[
            (min(found.take, len(takes)), explain(found, starts, labels))
            for found in matching.divergences
        ],
        sitting={
            # Absolute, since the browser chooses the folder that the manifest is saved in.
            "path": (path.parent.resolve() / path.name).as_posix(),
            "manifest": f"{manifest.stem}.csv",
            "speaker": script.speaker,
            "labels": labels,
            "captions": [shown[label] for label in labels],
            "spans": spans,
            "guesses": matching.prompts,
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
