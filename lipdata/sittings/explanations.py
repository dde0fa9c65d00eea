"""Saying where takes and prompts part, for the terminal and the review page."""

from typing import NamedTuple

from lipdata.errors import listing
from lipdata.sittings.labelling import Labelling, Testimony
from lipdata.sittings.matching import Divergence
from lipdata.sittings.order_check import Doubt
from lipdata.sittings.prompts import Prompts

_MOST_NAMED = 12


class Note(NamedTuple):
    text: str
    takes: tuple[int, ...] = ()
    """Those to look at, counted from 1."""


def clock(seconds: float) -> str:
    """`1:23.5`, as a player shows it and a manifest reads it."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


def explain(
    labelling: Labelling, starts: list[float], script: Prompts, testimony: Testimony, by_sound: bool
) -> list[Note]:
    labels, notes = [word.label for word in script.words], []
    if labelling.follows_log and not labelling.is_sure:
        text = "The words come from the log, but there was other talk that could pass for an answer"
        notes.append(Note(f"{text}, or many takes are unlike their words."))
    elif labelling.follows_log:
        given = set(labelling.guesses)
        if lacking := [label for prompt, label in enumerate(labels) if prompt not in given]:
            text = "Prompts that stay owed, as they have no take, a late one or several"
            notes.append(Note(f"{text}: {len(lacking)} ({listing(lacking, _MOST_NAMED)})."))
    elif script.showings and not labelling.is_sure:
        text = "The takes do not clearly follow the log's times. Is it this video's log?"
        notes.append(Note(f"{text} A sitting of under 15 words may be too short to tell."))
    elif (expected := len(testimony.expected(len(labels)))) != len(starts):
        slips = " with those slips" * bool(testimony.repeated or testimony.skipped)
        text = f"The {len(starts)} takes do not fit the {len(labels)} prompts"
        notes.append(Note(text + f", which{slips} make {expected}" * bool(slips) + "."))
    elif not (labelling.is_sure or labelling.doubts):
        notes.append(Note("There are as many takes as expected, but some seem out of place."))
    notes += [
        Note(_divergence(found, starts, labels), (min(found.take, len(starts)),))
        for found in labelling.divergences
    ]
    if labelling.doubts:
        notes.append(_tally(labelling, by_sound))
    return notes + _doubts(labelling.doubts, starts)


def _tally(labelling: Labelling, by_sound: bool) -> Note:
    count = len(labelling.guesses) - labelling.guesses.count(None)
    text = f"{len(labelling.doubts)} of the {count} takes could not be confirmed"
    text += " from the lips alone" * (not by_sound)
    return Note(text + ", so the manifest leaves them out" * labelling.is_sure + ".")


def _take(number: int, starts: list[float]) -> str:
    return f"take {number} ({clock(starts[number - 1])})" if starts[number - 1 :] else "the end"


def _doubts(doubts: list[Doubt], starts: list[float]) -> list[Note]:
    named = [doubt for doubt in doubts if doubt.resembles][:_MOST_NAMED]
    notes = [
        Note(
            f"Is {_take(one.take, starts)} {one.word}? It is more like {one.resembles}.",
            (one.take,),
        )
        for one in named
    ]
    for is_compared, text in (
        (True, "Not clearly like the other takes of the same word"),
        (False, "No other take of the same word to compare with, here or in a --dataset"),
    ):
        if takes := [d.take for d in doubts if d.is_compared == is_compared and d not in named]:
            numbers = listing(list(map(str, takes)), _MOST_NAMED)
            notes.append(Note(f"{text}: take{'s' * (len(takes) > 1)} {numbers}.", tuple(takes)))
    return notes


def _divergence(found: Divergence, starts: list[float], prompts: list[str]) -> str:
    def take(number: int) -> str:
        return _take(number, starts)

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
