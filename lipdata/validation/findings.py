"""What `validate` returns."""

from dataclasses import dataclass, field

from lipdata.errors import listing, quoted
from lipdata.splits.clips import Clips, Coded
from lipdata.store.columns import Numbers


@dataclass(frozen=True)
class Finding:
    kind: str
    """One of the kinds that `docs/splits.md` lists."""
    is_leak: bool
    message: str
    remedy: str
    sources: list[str] = field(default_factory=list)
    clips: list[str] = field(default_factory=list)
    """The clips' ids, in the order of `sources`."""
    speakers: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    sides: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class NotChecked:
    check: str
    reason: str

    def __str__(self) -> str:
        return f"{self.check}: {self.reason}"


@dataclass(frozen=True)
class Validation:
    split_name: str | None
    leaks: bool
    speaker_dependent: bool
    """The split was made by clip, or some speaker is on two sides."""
    official: bool
    """The split is a corpus's own."""
    findings: list[Finding]
    """The leaks come first."""
    checked: list[str]
    """The checks that were made in full, whatever they found."""
    not_checked: list[NotChecked]


@dataclass(frozen=True)
class Sides:
    """Clips, and the division of them that is being checked."""

    clips: Clips
    side: Coded
    remedy: str
    """The sentence that tells the user how to fix a leak between these sides."""

    def command(self, name: str, *options: str) -> str:
        """A command on the checked dataset, in backticks, as the user would type it."""
        return f"`{' '.join(['lipdata', name, quoted(self.clips.datasets[0].path), *options])}`"

    def place(self, rows: Numbers) -> str:
        return f"in {listing(self.side.among(rows))}"

    def finding(self, kind: str, leak: bool, message: str, remedy: str, rows: Numbers) -> Finding:
        return Finding(
            kind,
            leak,
            message,
            remedy,
            self.clips.values("source", rows),
            self.clips.values("id", rows),
            self.clips.speaker.among(rows),
            self.clips.label.among(rows),
            self.side.among(rows),
        )
