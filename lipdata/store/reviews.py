"""What a reviewer has decided about a take, as `edits.json` keeps it."""

from dataclasses import dataclass, field
from typing import Any

ACCEPTED, SET_ASIDE = VERDICTS = "accepted", "set_aside"


@dataclass
class Review:
    verdict: str | None = None
    """A take that is set aside keeps its clip, which no reader sees unless it asks."""
    span: list[float] | None = None
    """The seconds of the source on which the window is centred, in place of the source's times."""
    history: list[dict[str, Any]] = field(default_factory=list)
    """For each decision, the values that it replaced."""
    sound_offset: float | None = None
    """What was measured before the window moved. A timed word is too short to measure it on."""
