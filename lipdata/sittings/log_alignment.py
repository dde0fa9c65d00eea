"""Which take answers which showing of a log. Only the offset between their clocks is unknown.

`record` prompts at an uneven pace, so the takes fit the showings at one offset alone.
"""

import math
from itertools import chain

import numpy as np

from lipdata.arrays import Floats
from lipdata.sittings.prompt_log import KEPT, REDONE, Showing

_STEP = 0.05
_DELAY_SPREAD = 0.25
"""Seconds by which a volunteer's delay varies from one word to the next."""
_ANOTHER_OFFSET = 0.9
"""Offsets this many seconds apart give takes to different showings."""
_LEAST_FIT = 0.55
"""The best offset's score, as a part of the most that it could be."""
_LEAST_LEAD = 0.55
"""Over the next best, as a multiple of the root of that most. It is not needed where each showing
has one take and no take is left over."""
_EARLY, _LATE, _PROMPT = 0.6, 1.2, 0.45
"""Seconds before and after the usual delay at which an answer may begin. After a showing with no
answer it must be prompt, or it could be that one's."""


def answers(starts: list[float], showings: list[Showing]) -> dict[int, int] | None:
    """By the position of a showing, that of the one take that surely answers it.

    None if no offset clearly fits.
    """
    asked = [position for position, one in enumerate(showings) if one.outcome in (KEPT, REDONE)]
    offset, score, rival = _offset(np.array(starts), np.array([showings[n].shown for n in asked]))
    times = [start - offset for start in starts]
    during = _takes_during(times, showings)
    is_complete = len(list(chain(*during))) == len(starts) and all(
        len(during[position]) == 1 for position in asked
    )
    most = min(len(starts), len(asked))
    is_clear = is_complete or score - rival >= _LEAST_LEAD * math.sqrt(most)
    if score < _LEAST_FIT * most or not is_clear:
        return None
    found = {}
    for position, takes in enumerate(during):
        follows_silence = position - 1 in asked and not during[position - 1]
        if len(takes) == 1:
            delay = times[takes[0]] - showings[position].shown
            if abs(delay) <= (_PROMPT if follows_silence else _LATE):
                found[position] = takes[0]
    return found


def _takes_during(times: list[float], showings: list[Showing]) -> list[list[int]]:
    shown = np.array([showing.shown for showing in showings])
    opens = np.maximum(shown - _EARLY, np.r_[-np.inf, (shown[:-1] + shown[1:]) / 2])
    during: list[list[int]] = [[] for _ in showings]
    for take, position in enumerate(np.searchsorted(opens, times, "right") - 1):
        showing = showings[position]
        if position >= 0 and times[take] < max(showing.hidden, showing.shown + _LATE):
            during[position].append(take)
    return during


def _offset(starts: Floats, shown: Floats) -> tuple[float, float, float]:
    """The seconds from a showing to its answer in the video, the usual delay included.

    With it come its score, which is about the number of takes that fit, and the next best score.
    """
    steps = np.rint((starts[:, None] - shown).ravel() / _STEP).astype(np.int64)
    offsets, counts = np.unique(steps, return_counts=True)
    reach = round(3 * _DELAY_SPREAD / _STEP)
    scores = np.zeros(len(offsets))
    for apart in range(-reach, reach + 1):
        at = np.searchsorted(offsets, offsets + apart).clip(max=len(offsets) - 1)
        weight = math.exp(-0.5 * (apart * _STEP / _DELAY_SPREAD) ** 2)
        scores += weight * counts[at] * (offsets[at] == offsets + apart)
    best = scores.argmax()
    rival = scores[np.abs(offsets - offsets[best]) * _STEP > _ANOTHER_OFFSET].max(initial=0)
    return float(offsets[best] * _STEP), float(scores[best]), float(rival)
