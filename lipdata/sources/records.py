"""What every layout yields: one record for each clip to be made."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from lipdata.errors import ClipError
from lipdata.settings import FPS


@dataclass(slots=True)
class Recording:
    """A word in a video: `Recording("/data/sun/s1_01.mp4", "sun/s1_01.mp4", "sun", "s1")`."""

    location: str
    """Its `path`. Or, so that millions of recordings can share the string, the folder that holds
    the last name in `source`, with a separator at its end."""
    source: str
    """Its path, relative to the source folder and with `/`."""
    label: str | None
    speaker: str | None = None
    split: str | None = None
    start: float | None = None
    """With `end`, the seconds of the video that hold the word."""
    end: float | None = None
    extra: dict[str, str] | None = None
    problem: ClipError | None = None
    """Set when listing already shows that no clip can be made."""

    @property
    def path(self) -> str:
        """The video, or a folder of its frames."""
        if self.location.endswith(os.sep):
            return self.location + self.source.rpartition("/")[2]
        return self.location

    @property
    def slot(self) -> tuple[str, float | None, float | None]:
        """The path and span, which tell it from the other recordings of its source folder."""
        return self.source, self.start, self.end


@dataclass(frozen=True)
class Conventions:
    """What a corpus implies about all of its recordings."""

    image_fps: float = FPS
    first_image: int | None = None
    """The number of the image at time zero, where the corpus fixes it."""
    word_durations: bool = False
    """The word is centred, and a `.txt` beside the video may give its duration."""
    lrw_box: bool = False
    """A clip without a usable face gets LRW's fixed box."""
    mouth_crops: bool = False
    """The files are aligned crops, so no face model is needed."""


@dataclass
class Listing:
    root: Path
    """The folder that each `source` is relative to."""
    layout: str
    """The layout's description, as the user is shown it."""
    recordings: list[Recording]
    conventions: Conventions = field(default_factory=Conventions)
    manifest: str | None = None
    corpus: str | None = None
    """The name of the public corpus, if the splits are that corpus's own."""
    precropped: bool = False
    """The corpus ships mouth crops."""
    label_order: list[str] = field(default_factory=list)
    """The corpus's own class order. Other labels follow, sorted."""
    notes: list[str] = field(default_factory=list)

    def labels(self) -> list[str]:
        found = {recording.label for recording in self.recordings if recording.label}
        return list(dict.fromkeys([*self.label_order, *sorted(found)]))

    def adopt_labels(self, spellings: dict[str, str]) -> None:
        self.label_order = [spellings[label] for label in self.label_order]
        for recording in self.recordings:
            recording.label = recording.label and spellings[recording.label]

    def adopt_speakers(self, spellings: dict[str, str]) -> None:
        for recording in self.recordings:
            recording.speaker = recording.speaker and spellings[recording.speaker]

    def speakers(self) -> set[str]:
        return {recording.speaker for recording in self.recordings if recording.speaker}

    def describe(self) -> str:
        unknown = sum(recording.speaker is None for recording in self.recordings)
        speakers = f"{len(self.speakers())} speakers" if self.speakers() else "speakers unknown"
        if self.speakers() and unknown:
            speakers += f" (unknown for {unknown})"
        splits = sorted({recording.split for recording in self.recordings if recording.split})
        return (
            f"Recognised {self.layout}: {len(self.recordings)} inputs, {len(self.labels())} words, "
            + speakers
            + (f", splits {', '.join(splits)}." if splits else ".")
        )
