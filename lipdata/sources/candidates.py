"""Finding the part of one file's name that may be a person. `speakers` then decides."""

import re
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from lipdata.sources.evidence import Evidence
from lipdata.sources.lexicon import CAMERA, is_full_name
from lipdata.sources.stems import Field, Kind

_LONGEST_NUMBER = 4
_NUMBERED = re.compile(r"(.*?\D)[- ]?\d+")


class Tail(Enum):
    """What follows the first field, and may or may not be part of the name."""

    NONE = auto()
    TEXT = auto()
    """`john_smith_1`, or `alice_quiet_1`."""
    SPEAKER_ID = auto()
    """`lab_s01_1`, or `alice_s1_1`."""
    NUMBER = auto()
    """`student_01_1`, or `alice_01_1`."""
    JOINED_NUMBER = auto()
    """`王伟2_1`."""
    LAST_NUMBER = auto()
    """`男_01`."""


class Support(Enum):
    """How much the file's own name says that this is a person."""

    CERTAIN = auto()
    NUMBERED_PREFIX = auto()
    """`alice_01`."""
    SEPARATED = auto()
    """`alice-1`, `alice_a`, `20260312_alice`."""
    JOINED = auto()
    """`alice1`, which may as well be the first of several `kid`s."""
    BARE = auto()
    """`alice`."""


class Candidate(NamedTuple):
    """A possible speaker. In `john_smith_1`, the head is `john` and the tail is `smith`."""

    head: str
    support: Support
    tail: Tail = Tail.NONE
    rest: str = ""
    """The tail's text, with its separator."""
    is_group: bool = False

    @property
    def whole(self) -> str:
        return self.head + self.rest

    @property
    def tail_text(self) -> str:
        return self.rest.lstrip("_-. ")


def candidate_in(stem: str, fields: list[Field], evidence: Evidence) -> Candidate | None:
    texts = [field for field in fields if field.kind in (Kind.TEXT, Kind.SPEAKER_ID)]
    if texts and texts[0].kind is Kind.SPEAKER_ID:
        return Candidate(texts[0].text, Support.CERTAIN)
    is_cameras = CAMERA.match(stem) is not None
    if len(texts) > 1 and (person := _person_among(stem, texts, evidence)):
        return Candidate(person, Support.CERTAIN)
    if is_cameras:
        texts = [field for field in texts if evidence.suggests_speaker(field.text)][:1]
    elif not texts:
        texts = [f for f in fields if f.kind is Kind.GROUP or (f.kind, f.start) == (Kind.CODE, 0)]
    if not texts:
        return None
    first, run = texts[0], _run(stem, texts)
    if first.kind is Kind.SPEAKER_ID:
        return Candidate(first.text, Support.CERTAIN)
    after = [field for field in fields if field.start >= run[-1].stop]
    support = _support(stem, first, after)
    if first.kind is Kind.CODE and support is not Support.BARE:
        support = Support.SEPARATED
    if len(first.text) == 1 and first.text.isascii() and stem[first.stop : first.stop + 1] != "_":
        return None
    if code := next((field for field in texts if field.kind is Kind.SPEAKER_ID), None):
        return Candidate(first.text, support, Tail.SPEAKER_ID, stem[first.stop : code.stop])
    if len(run) > 1 and (after or len(run[-1].text) > 1):  # In `alice_a`, `a` counts takes.
        return Candidate(first.text, support, Tail.TEXT, stem[first.stop : run[-1].stop])
    return _with_number(stem, first, after, support, evidence)


def _run(stem: str, texts: list[Field]) -> list[Field]:
    """The first of the fields, and those that follow it with only a separator between."""
    run = texts[:1]
    for before, field in pairwise(texts):
        if any(map(str.isalnum, stem[before.stop : field.start])):
            break
        run.append(field)
    return run


def _person_among(stem: str, texts: list[Field], evidence: Evidence) -> str | None:
    """`Li_Ming` in `Li_Ming_quiet`, and `张三` in `安静_张三`, if it is the only name."""
    run = _run(stem, texts)
    for last in reversed(run[1:3]):
        name = stem[run[0].start : last.stop]
        if is_full_name(name) and not (len(last.text) == 1 and last.stop == len(stem)):
            return name
    people = [field.text for field in texts if evidence.suggests_person(field.text)]
    return people[0] if len(people) == 1 else None


def _support(stem: str, first: Field, after: list[Field]) -> Support:
    if first.text == stem or (first.kind is Kind.CODE and stem[first.stop : first.stop + 1] != "_"):
        return Support.BARE
    if stem[first.stop :].isdigit():
        return Support.JOINED
    is_numbered = any(field.kind is Kind.NUMBER for field in after)
    is_prefix = stem[first.stop : first.stop + 1] == "_"
    return Support.NUMBERED_PREFIX if is_numbered and is_prefix else Support.SEPARATED


def _with_number(
    stem: str, first: Field, after: list[Field], support: Support, evidence: Evidence
) -> Candidate | None:
    joined = _NUMBERED.fullmatch(first.text)
    if joined and evidence.suggests_person(joined[1]):
        return Candidate(joined[1], support, Tail.JOINED_NUMBER, first.text[joined.end(1) :])
    is_group = first.kind is Kind.GROUP
    number = after[0] if after else None
    if number and number.kind is Kind.NUMBER and number.start == first.stop + 1:
        rest = stem[first.stop : number.stop]
        if number.stop < len(stem) and (is_group or len(number.text) <= _LONGEST_NUMBER):
            return Candidate(first.text, support, Tail.NUMBER, rest, is_group)
        if is_group:
            return Candidate(first.text, support, Tail.LAST_NUMBER, rest, is_group)
    return None if is_group else Candidate(first.text, support)
