"""How a source differs from the dataset. A dry run, a question and a summary all print this."""

from dataclasses import dataclass
from enum import StrEnum


class Kind(StrEnum):
    NEW = "new"
    MOVED = "moved"
    RETIMED = "retimed"
    WORD = "word"
    SPEAKER = "speaker"
    SIDE = "side"
    COLUMNS = "columns"
    SET_ASIDE = "set_aside"
    RESTORED = "restored"
    WITHDRAWN = "withdrawn"
    SUPERSEDED = "superseded"
    FROZEN = "frozen"
    OVERRULED = "overruled"
    WORD_RENAMED = "word_renamed"
    SPEAKER_RENAMED = "speaker_renamed"


_WORDING = {
    Kind.NEW: "{source}: new, {new}",
    Kind.MOVED: "{source}: moved from {old}",
    Kind.RETIMED: "{source}: cut at {new}, no longer at {old}",
    Kind.WORD: "{source}: the word is {new}, no longer {old}",
    Kind.SPEAKER: "{source}: the speaker is {new}, no longer {old}",
    Kind.SIDE: "{source}: the source's side is {new}, no longer {old}",
    Kind.COLUMNS: "{source}: its further columns have changed",
    Kind.SET_ASIDE: "{source}: set aside, since its row is marked as dropped",
    Kind.RESTORED: "{source}: in use again, since its row is no longer marked as dropped",
    Kind.WITHDRAWN: "{source}: erased, since the source now gives it to someone who has withdrawn",
    Kind.SUPERSEDED: "{source}: dropped, since the same take is stored as {new}",
    Kind.FROZEN: "{source}: stays cut at {old}, not at {new}, since a frozen split holds it",
    Kind.OVERRULED: "{source}: stays {old}, not {new}, since `relabel` has corrected it",
    Kind.WORD_RENAMED: "The word {old} is now called {new}",
    Kind.SPEAKER_RENAMED: "The speaker {old} is now called {new}",
}


@dataclass(frozen=True, slots=True)
class Change:
    kind: Kind
    source: str | None = None
    clip: str | None = None
    """The id of the stored clip."""
    old: str | None = None
    new: str | None = None

    def __str__(self) -> str:
        old, new = (value or "unknown" for value in (self.old, self.new))
        return _WORDING[self.kind].format(source=self.source, old=old, new=new)


def describe_span(start: float | None, end: float | None) -> str:
    if start is None and end is None:
        return "the whole video"
    return f"{start or 0:g} s to " + ("the end" if end is None else f"{end:g} s")
