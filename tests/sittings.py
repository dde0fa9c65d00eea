"""Synthetic sittings: one face saying words at a steady pace."""

import numpy as np
from recordings import RATE, face, record

BEAT = 40
"""Frames from one word to the next."""
SPOKEN = 14
HERTZ = {"ma": 400, "mama": 800, "wu": 1400, "yao": 2400}
"""Each word's voice has its own resonance."""


def pictures(word, speaker=0):
    return face(word, frames=BEAT, middle=BEAT / 2, side=176, speaker=speaker)


def sound_of(event):
    """A word's voice, a `cough` or a `helper`, in the middle of a beat of room noise."""
    time = np.arange(SPOKEN * RATE // 25) / RATE
    chance = np.random.default_rng(0)
    beat = chance.normal(0, 0.001, BEAT * RATE // 25)
    middle = beat[(len(beat) - len(time)) // 2 :][: len(time)]
    if event == "cough":
        middle += chance.normal(0, 0.25, len(time))
    elif event:
        middle += sum(0.1 * np.sin(2 * np.pi * f * time) for f in (200, HERTZ.get(event, 600)))
    return beat.astype(np.float32)


def film(path, events, sound=True, speaker=0, tracks=lambda heard: heard):
    """An event is a word, a noise with still lips, None for a pause, or (seen, heard).

    `tracks` turns the true sound into what is recorded.
    """
    pairs = [e if isinstance(e, tuple) else (e if e in HERTZ else None, e) for e in events]
    frames = np.concatenate([pictures(seen, speaker) for seen, _ in pairs])
    heard = tracks(np.concatenate([sound_of(event) for _, event in pairs])) if sound else None
    return record(path, frames, sound=heard)


def middles(events):
    """When each word is at its middle, in seconds."""
    return [(beat + 0.5) * BEAT / 25 for beat, event in enumerate(events) if event in HERTZ]
