"""The quality flags, each with the measure that raises it. `roi.quality` takes the measures."""

import math
from typing import NamedTuple

from lipdata.settings import MAX_GAP

MOVING_LIPS = 0.01
"""Peak lip motion. On GRID a silent face stays under 0.006 and any word passes 0.015."""


class Check(NamedTuple):
    """`flag` is raised when `measure` lies outside `least` to `most`."""

    flag: str
    measure: str
    least: float = -math.inf
    most: float = math.inf


CHECKS = (
    Check("fixed_box", "fixed_box", most=0),
    Check("filled_frames", "filled_frames", most=0),
    Check("several_faces", "faces", most=1),
    Check("jitter", "jitter", most=2.5),
    Check("head_turn", "head_turn", most=25),
    Check("small_mouth", "mouth_width", least=24),
    Check("mouth_outside", "outside", most=0.1),
    Check("blur", "sharpness", least=0.275),
    Check("dark", "highlights", least=80),
    Check("low_contrast", "contrast", least=5),
    Check("overexposed", "clipped", most=0.25),
    Check("frozen", "frozen_frames", most=4),
    Check("damaged", "damaged_frames", most=0),
    Check("truncated", "truncated", most=0),
    Check("no_lip_motion", "lip_motion", least=MOVING_LIPS),
    Check("short", "window_share", least=0.4),
    Check("long_speech", "speech_outside", most=0),
    Check("other_speech", "other_utterances", most=0),
    Check("unseen_nearby", "unseen_nearby", most=MAX_GAP),
    Check("out_of_sync", "sound_offset", least=-0.2, most=0.2),
    Check("sound_mismatch", "unmatched_sound", most=0),
    Check("missing_frames", "missing_frames", most=0),
)


def raised_flags(measures: dict[str, float]) -> tuple[str, ...]:
    return tuple(
        check.flag
        for check in CHECKS
        if check.measure in measures and not check.least <= measures[check.measure] <= check.most
    )
