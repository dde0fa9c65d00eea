"""Which take answers which showing of a log. Only the offset between their clocks is unknown.

`record` prompts at an uneven pace, so the takes fit the showings at one offset alone. Evidence is
in log odds against takes that followed another log.
"""

from typing import NamedTuple

import numpy as np

from lipdata.arrays import Floats
from lipdata.sittings.prompt_log import KEPT, REDONE, Showing

_STEP = 0.05
_SPREADS = (0.07, 0.12, 0.2, 0.33)
"""Mean seconds by which a volunteer's delay may differ from their usual one."""
_UNANSWERED = 0.08
"""The share of showings that is expected to have no answer in time."""
_LEAST_UNEVENNESS, _MOST_UNEVENNESS = 1.8, 6
"""The range, in seconds, over which `record` varies its pace."""
_LEAST_EVIDENCE, _LEAST_LEAD = 15, 6
"""The best offset needs this much evidence, and this much more than any other offset."""
_ANOTHER_OFFSET = 1.0
"""Offsets this many seconds apart give takes to different showings."""
_EARLY, _LATE = 0.6, 1.2
"""Seconds before and after the usual delay at which an answer may begin."""
_TOLERANCE = 5
"""An answer must also begin within this many spreads of the usual delay."""
_PROMPT = 0.45
"""An answer within these seconds of the usual delay is always in time. After an unanswered
showing this is the limit, since a take at another time could be the missing answer."""


class Alignment(NamedTuple):
    answers: dict[int, int]
    """By the position of a showing, that of the one take that came in time for it."""
    is_disturbed: bool
    """There is both other talk and a lack of answers, so the one may stand in for the other."""


def align(starts: list[float], showings: list[Showing]) -> Alignment | None:
    """None if no offset clearly fits."""
    asked = [position for position, one in enumerate(showings) if one.outcome in (KEPT, REDONE)]
    fit = _fit(np.array(starts), np.array([showings[n].shown for n in asked]))
    if fit is None:
        return None
    offset, spread = fit
    times, tolerance = np.array(starts) - offset, np.clip(_TOLERANCE * spread, _PROMPT, _LATE)
    during, answers = _takes_during(times, showings), dict[int, int]()
    for position in asked:
        limit = _PROMPT if position - 1 in asked and position - 1 not in answers else tolerance
        takes = during[position]
        if len(takes) == 1 and abs(times[takes[0]] - showings[position].shown) <= limit:
            answers[position] = takes[0]
    return Alignment(answers, _is_disturbed(times, showings, during, answers))


def _is_disturbed(
    times: Floats, showings: list[Showing], during: list[list[int]], answers: dict[int, int]
) -> bool:
    # The video may hold only a part of the sitting, or talk before and after it.
    others = set(np.flatnonzero((showings[0].shown < times) & (times < showings[-1].hidden)))
    others -= set(answers.values())
    lacks_answer = False
    for showing, takes in zip(showings, during, strict=True):
        if showing.outcome != KEPT:
            others -= set(takes)
        elif not takes and times[0] < showing.shown < times[-1]:
            lacks_answer = True
    return lacks_answer and bool(others)


def _takes_during(times: Floats, showings: list[Showing]) -> list[list[int]]:
    shown = np.array([showing.shown for showing in showings])
    opens = np.maximum(shown - _EARLY, np.r_[-np.inf, (shown[:-1] + shown[1:]) / 2])
    during: list[list[int]] = [[] for _ in showings]
    for take, position in enumerate(np.searchsorted(opens, times, "right") - 1):
        showing = showings[position]
        if position >= 0 and times[take] < max(showing.hidden, showing.shown + _LATE):
            during[position].append(take)
    return during


def _fit(starts: Floats, shown: Floats) -> tuple[float, float] | None:
    """The seconds from a showing to its answer in the video, the usual delay included.

    With them comes the spread of the delays.
    """
    if min(len(starts), len(shown)) < 3:
        return None
    offsets = np.unique(np.rint((starts[:, None] - shown) / _STEP)) * _STEP
    by_spread = _evidence(starts, shown, offsets)
    evidence = by_spread.max(axis=0)
    best = evidence.argmax()
    rival = evidence[np.abs(offsets - offsets[best]) > _ANOTHER_OFFSET].max(initial=0)
    is_clear = evidence[best] >= max(_LEAST_EVIDENCE, rival + _LEAST_LEAD)
    return (offsets[best], _SPREADS[by_spread[:, best].argmax()]) if is_clear else None


def _evidence(starts: Floats, shown: Floats, offsets: Floats) -> Floats:
    """By spread and offset."""
    quartiles = np.percentile(np.diff(shown), [25, 75])
    unevenness = np.clip(2 * np.ptp(quartiles), _LEAST_UNEVENNESS, _MOST_UNEVENNESS)
    # The closer the takes follow each other, the likelier one lies near a showing by chance.
    chance_range = min(unevenness, np.median(np.diff(starts)))
    spreads, borders = np.array(_SPREADS)[:, None], (starts[1:] + starts[:-1]) / 2
    totals = np.zeros((len(spreads), len(offsets)))
    for time in shown:
        filmed = slice(*np.searchsorted(offsets, starts[[0, -1]] - time + [-_LATE, _LATE]))
        due = time + offsets[filmed]
        misses = np.abs(starts[np.searchsorted(borders, due)] - due)
        density = np.exp(-misses / spreads) / (2 * spreads)
        totals[:, filmed] += np.log(_UNANSWERED + (1 - _UNANSWERED) * density * chance_range)
    return totals
