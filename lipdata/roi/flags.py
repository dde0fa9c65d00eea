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
    meaning: str
    """What the measure is, for people who have not read the manual."""
    least: float = -math.inf
    most: float = math.inf


CHECKS = (
    Check("fixed_box", "fixed_box", "1 if LRW's fixed box was used", most=0),
    Check("filled_frames", "filled_frames", "frames with interpolated landmarks", most=0),
    Check("several_faces", "faces", "faces in view", most=1),
    Check("jitter", "jitter", "landmark tremor, % of eye distance", most=2.5),
    Check("head_turn", "head_turn", "degrees from facing the camera", most=25),
    Check("small_mouth", "mouth_width", "mouth width in source pixels", least=24),
    Check("mouth_outside", "outside", "part of the crop beyond the frame", most=0.1),
    Check("mouth_covered", "symmetry", "symmetry of the mouth and chin", least=0.2),
    Check("blur", "sharpness", "strength of fine edges", least=0.275),
    Check("dark", "highlights", "brightest grey around the face", least=80),
    Check("low_contrast", "contrast", "deviation of grey across the face", least=5),
    Check("overexposed", "clipped", "white part of the crop, or of one side", most=0.25),
    Check("frozen", "frozen_frames", "repeated frames in a row", most=4),
    Check("damaged", "damaged_frames", "frames with errors or glitches", most=0),
    Check("truncated", "truncated", "1 if the file ends early", most=0),
    Check("no_lip_motion", "lip_motion", "peak change in the lips", least=MOVING_LIPS),
    Check("short", "window_share", "unpadded part of the window", least=0.4),
    Check("long_speech", "speech_outside", "frames of speech beyond the window", most=0),
    Check("other_speech", "other_utterances", "other utterances in the take", most=0),
    Check("unseen_nearby", "unseen_nearby", "faceless frames near the window", most=MAX_GAP),
    Check(
        "out_of_sync", "sound_offset", "seconds by which the sound is late", least=-0.2, most=0.2
    ),
    Check("sound_mismatch", "unmatched_sound", "1 if no sound goes with the lips", most=0),
    Check("missing_frames", "missing_frames", "frames that the source lacks", most=0),
)


def raised_flags(measures: dict[str, float]) -> tuple[str, ...]:
    return tuple(
        check.flag
        for check in CHECKS
        if check.measure in measures and not check.least <= measures[check.measure] <= check.most
    )
