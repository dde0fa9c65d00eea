"""What `predict` answers."""

from dataclasses import dataclass
from enum import StrEnum


class Doubt(StrEnum):
    """A reason why an answer is not confident."""

    STILL_MOUTH = "still_mouth"
    SEVERAL_WORDS = "several_words"
    UNFAMILIAR = "unfamiliar"
    LOW_PROBABILITY = "low_probability"
    UNCALIBRATED = "uncalibrated"


_EXPLANATIONS = {
    Doubt.STILL_MOUTH: "the mouth is still",
    Doubt.SEVERAL_WORDS: "it seems to hold more than one word",
    Doubt.UNFAMILIAR: "it is unlike the clips of that word",
    Doubt.LOW_PROBABILITY: "no word stands out",
    Doubt.UNCALIBRATED: "the model is not calibrated, or had too few validation clips",
}


@dataclass(frozen=True)
class Guess:
    label: str
    caption: str
    """The label as it is shown: hanzi with their pinyin."""
    probability: float

    def __str__(self) -> str:
        return f"{self.caption} {self.probability:.1%}"


@dataclass(frozen=True, kw_only=True)
class Utterance:
    """One stretch of video, and the word that was read in it."""

    label: str | None = None
    probability: float | None = None
    confident: bool = False
    doubts: tuple[Doubt, ...] = ()
    """Why a label is not confident."""
    start: float | None = None
    end: float | None = None
    """The frames that were read, in a player's seconds."""
    top: tuple[Guess, ...] = ()
    """The likeliest words, `label` first."""
    flags: tuple[str, ...] = ()
    error: str | None = None
    """Why there is no label."""

    def _described(self) -> str:
        times = "" if self.start is None else f"[{self.start:.2f}-{self.end:.2f} s] "
        doubt = f"  (not confident: {_EXPLANATIONS[self.doubts[0]]})" if self.doubts else ""
        flags = f"  (flagged: {', '.join(self.flags)})" if self.flags else ""
        return f"{times}{self.error or ', '.join(map(str, self.top))}{doubt}{flags}"

    def __str__(self) -> str:
        return self._described()


@dataclass(frozen=True, kw_only=True)
class Prediction(Utterance):
    """The answer for a video or a clip. It reads the window that `prepare` would store."""

    source: str
    """A video's path as it was given, or the source of a dataset's clip."""
    id: str | None = None
    """The id of a dataset's clip."""
    utterances: tuple[Utterance, ...] = ()
    """Each separate utterance, in order. Most videos have one, which repeats this answer."""

    def __str__(self) -> str:
        if len(self.utterances) < 2:
            return f"{self.source}: {self._described()}"
        heading = f"{self.source}: {len(self.utterances)} utterances"
        return "\n  ".join([heading, *map(str, self.utterances)])
