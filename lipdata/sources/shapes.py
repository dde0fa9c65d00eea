"""File names grouped by all but their take number, and the parts of them that repeat the word."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from lipdata.sources.candidates import candidate_in
from lipdata.sources.evidence import Evidence
from lipdata.sources.lexicon import SPEAKER_ID
from lipdata.sources.names import tidy
from lipdata.sources.records import Recording
from lipdata.sources.stems import Field, Kind, fields_of, stem_of, without_take_number, words_in
from lipdata.vocabulary.spellings import folded


@dataclass(eq=False, slots=True)
class Shape:
    """The files whose names differ only in their last number."""

    stem: str
    """Their name, with zeros for that number."""
    source: str
    """One of the files."""
    recordings: list[Recording] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    """How many of the files each word has."""
    restarts: bool = False
    """Whether its first file's name occurs under two words, which misfiling cannot explain."""


class Shapes:
    """Groups the recordings without a speaker. A leading code, as in `s01_`, needs no group."""

    def __init__(self, recordings: list[Recording]) -> None:
        self.labels = {recording.label for recording in recordings if recording.label}
        self.settled: dict[str, str] = {}
        """One file for each leading code that was taken as a speaker."""
        words = set(map(folded, self.labels))
        is_code: dict[str, bool] = {}
        shapes: dict[str, Shape] = {}
        for recording in recordings:
            if recording.speaker or not (label := recording.label):
                continue
            stem = stem_of(recording.source)
            if stem.isdigit():
                continue
            if code := SPEAKER_ID.match(stem):
                if (speaker := code[0]) not in is_code:
                    is_code[speaker] = folded(speaker) not in words
                if is_code[speaker]:
                    recording.speaker = tidy(speaker)
                    self.settled[speaker] = recording.source
                    continue
            key = without_take_number(stem)
            shape = shapes.get(key) or shapes.setdefault(key, Shape(key, recording.source))
            if label not in shape.counts:
                shape.restarts |= bool(shape.counts) and stem == stem_of(shape.source)
                shape.counts[label] = 0
            shape.counts[label] += 1
            shape.recordings.append(recording)
        self.found = list(shapes.values())

    def assign(self, speakers: dict[Shape, str]) -> None:
        for shape, speaker in speakers.items():
            for recording in shape.recordings:
                recording.speaker = speaker


def read_fields(shapes: Shapes, evidence: Evidence) -> dict[Shape, list[Field]]:
    """Each shape's fields, without those that say the word again in any spelling or language."""
    worded = [shape for shape in shapes.found if any(map(str.isalpha, shape.stem))]
    spellings = _spellings(worded, shapes.labels, evidence) if worded else set()
    fields = {shape: fields_of(shape.stem, spellings) for shape in worded}
    homes = _bound_to_words(fields)

    def is_bound(part: Field) -> bool:
        return part.kind in (Kind.TEXT, Kind.CODE) and folded(part.text) in homes

    names = {}
    for shape, parts in fields.items():
        found = any(map(is_bound, parts)) and candidate_in(shape.stem, parts, evidence)
        if found and not evidence.is_speaker(found.head):
            names[shape] = found.head
    # People who have each said one word so far look like this too.
    are_people = all(map(evidence.suggests_person, names.values()))
    varies_with_word = len(set(homes.values())) > 1
    elsewhere = {part.text for shape in fields.keys() - names.keys() for part in fields[shape]}
    for shape in () if are_people else names:
        rest = [part for part in fields[shape] if not is_bound(part)]
        # Under one word alone, `john` may still be part of `john_doe` and `john_smith`.
        if varies_with_word or all(p.kind is not Kind.TEXT or p.text in elsewhere for p in rest):
            fields[shape] = rest
    return fields


def _spellings(shapes: list[Shape], labels: set[str], evidence: Evidence) -> set[str]:
    """The words' spellings, except any that occur under other words, as `ma` in `Ma_Li_1`."""
    meant = defaultdict(set)
    for label in labels:
        for spelling in evidence.spellings_of(label):
            meant[spelling].add(label)
    at_home: Counter[str] = Counter()
    elsewhere: Counter[str] = Counter()
    for shape in shapes:
        for spelling, _, _ in words_in(shape.stem, meant):
            for label, count in shape.counts.items():
                is_home = label in meant[spelling]
                (at_home if is_home else elsewhere)[spelling] += count
            elsewhere[spelling] += shape.restarts
    return {text for text in meant if elsewhere[text] < max(2, at_home[text])}


def _bound_to_words(fields: dict[Shape, list[Field]]) -> dict[str, str]:
    """The texts that all files of one word carry and no others, give or take misfiled ones."""
    carriers: defaultdict[str, Counter[str]] = defaultdict(Counter)
    files: Counter[str] = Counter()
    restarting = set()
    for shape, parts in fields.items():
        texts = {folded(part.text) for part in parts if part.kind in (Kind.TEXT, Kind.CODE)}
        if texts:
            files.update(shape.counts)
        if shape.restarts:
            restarting |= texts
        for text in texts:
            carriers[text].update(shape.counts)
    homes, strays = {}, Counter[str]()
    for text, counts in carriers.items():
        [(word, count), *others] = counts.most_common()
        if (
            text not in restarting
            and 2 * count >= files[word]
            and counts.total() - count <= max(1, count // 10)
            and all(2 * stray <= files[other] for other, stray in others)
        ):
            homes[text] = word
            strays.update(dict(others))
    return {
        text: word
        for text, word in homes.items()
        if files[word] - carriers[text][word] <= strays[word] + files[word] // 10
    }
