"""Stopping where names allow several readings, with the option that gives each."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from lipdata.errors import SourceError, quoted
from lipdata.sources.pattern import Pattern

_SHOWN = 6
_FIELD = "[^-_ .]+"
_NAMES = (
    "[^_]+?(?=_)",
    "[^_]+_[^_.]+",
    ".+(?=_)",
    _FIELD,
    f"{_FIELD}[-_ ]{_FIELD}",
    ".+(?=[-_ ])",
    r"\D+?(?=[-_ ]*\d)",
    r"\D+\d+",
    r".+?(?=[-_ ]*\d*\.\w+$)",
)
"""Where a name may end, as regular expressions."""


class Reading(NamedTuple):
    """The speaker and the word that one file is taken to have."""

    speaker: str | None
    label: str | None = None
    """It is None where the folder gives the word."""


def ask(question: str, answers: Iterable[tuple[str, str]]) -> SourceError:
    """Each answer is a reading in words, and the option that gives it."""
    lines = dict.fromkeys(f"  {meaning}: add {option}" for meaning, option in answers)
    return SourceError("\n".join([question, *lines]))


def counted(names: Iterable[str | None], noun: str) -> str:
    distinct = sorted({name for name in names if name})
    listed = ", ".join(distinct[:_SHOWN]) + ", ..." * (len(distinct) > _SHOWN)
    return f"{len(distinct)} {noun}{'s' * (len(distinct) != 1)} ({listed})"


def answer(readings: Mapping[str, Reading]) -> tuple[str, str]:
    """Describe these readings in words, and find the simplest pattern that gives them all."""
    speakers, labels = zip(*readings.values(), strict=True)
    kinds = ((labels, "word"), (speakers, "speaker"))
    meaning = " and ".join(counted(names, noun) for names, noun in kinds if any(names))
    candidates = _with_labels(speakers, labels) if any(labels) else _for_speakers(speakers)
    for text in candidates:
        pattern = Pattern(text)
        found = ((pattern.read(source), wanted) for source, wanted in readings.items())
        if all(Reading(got.get("speaker"), got.get("label")) == wanted for got, wanted in found):
            return meaning, f"--pattern {quoted(text)}"
    return (
        meaning,
        "a manifest, with the columns path, label and speaker, and give it as the source",
    )


def _for_speakers(speakers: Iterable[str | None]) -> Iterator[str]:
    yield from ("{speaker}_*", "{speaker}-*", "*_{speaker}_*")
    for skipped in ("", r"[\W\d_]*", *(f"(?:{_FIELD}[-_ ]+){{{count}}}" for count in (1, 2, 3))):
        for name in _NAMES:
            yield f"^{skipped}(?P<speaker>{name})"
    yield _one_of("speaker", speakers)


def _with_labels(speakers: Iterable[str | None], labels: Iterable[str | None]) -> Iterator[str]:
    for sign in "_- ":
        for take in (f"{sign}*", ""):
            for start in ("{speaker}/", "{speaker}/*/", f"{{speaker}}{sign}", ""):
                yield f"{start}{{label}}{take}"
            yield f"{{label}}{sign}{{speaker}}{take}"
    for name in _NAMES:
        yield rf"(?P<speaker>[^/]+)/[\W\d_]*(?P<label>{name})[^/]*$"
    speaker, label = _one_of("speaker", speakers), _one_of("label", labels)
    yield f"{speaker}/(?:.*/)?[^/]*?{label}[^/]*$"
    yield from (f"^(?=.*?{speaker}).*?{label}", label)


def _one_of(field: str, names: Iterable[str | None]) -> str:
    longest_first = sorted({name for name in names if name}, key=lambda name: (-len(name), name))
    ends = (re.escape(name) + (r"(?!\d)" if name[-1].isdigit() else "") for name in longest_first)
    return f"(?<![A-Za-z])(?P<{field}>{'|'.join(ends)})(?![A-Za-z])"
