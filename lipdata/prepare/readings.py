"""How a source's files become words and speakers, for a dry run to show."""

from collections import Counter
from dataclasses import dataclass

from lipdata.sources import Recording
from lipdata.speakers.names import natural_order


@dataclass(frozen=True)
class Reading:
    kind: str
    """`word` or `speaker`."""
    name: str | None
    """None gathers the inputs for which it is unknown."""
    inputs: int
    example: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name or 'unknown'}: {self.inputs} inputs, such as {self.example}"


def readings_of(recordings: list[Recording]) -> list[Reading]:
    readings = []
    for kind, column in (("word", "label"), ("speaker", "speaker")):
        counts = Counter(getattr(found, column) for found in recordings)
        examples = {getattr(found, column): found.source for found in reversed(recordings)}
        for name in sorted(counts, key=lambda name: (name is None, natural_order(name or ""))):
            readings.append(Reading(kind, name, counts[name], examples[name]))
    return readings
