"""Reading speakers from file names, by what the whole listing shows."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from operator import attrgetter

from lipdata.sources.candidates import Candidate, Support, Tail, candidate_in
from lipdata.sources.evidence import Evidence
from lipdata.sources.lexicon import is_full_name
from lipdata.sources.names import tidy
from lipdata.sources.questions import Reading, answer, ask, counted
from lipdata.sources.records import Recording
from lipdata.sources.shapes import Shape, Shapes, read_fields
from lipdata.speakers.names import speaker_key
from lipdata.vocabulary.spellings import folded

_Choice = Callable[[Candidate], str]
_HEAD: _Choice = attrgetter("head")
_WHOLE: _Choice = attrgetter("whole")
_TAIL: _Choice = attrgetter("tail_text")
_Family = dict[Candidate, set[str]]
"""The candidates that start alike, each with the words that it is found under."""


def name_speakers(
    recordings: list[Recording], evidence: Evidence | None = None, may_ask: bool = True
) -> list[str]:
    """Fill in unknown speakers, and return notes for the user.

    Where two readings remain this raises `SourceError`, or else leaves those speakers unknown.
    """
    evidence = evidence or Evidence()
    shapes = Shapes(recordings)
    candidates = {
        shape: found
        for shape, fields in read_fields(shapes, evidence).items()
        if (found := candidate_in(shape.stem, fields, evidence))
    }
    families = _families(candidates, shapes.labels, evidence)
    heads_of = defaultdict(set)
    for candidate in candidates.values():
        heads_of[candidate.tail_text].add(folded(candidate.head))
    choices: dict[Candidate, list[_Choice]] = {}
    for family in families:
        is_tail_shared = any(found.rest and len(heads_of[found.tail_text]) > 1 for found in family)
        choices |= _choices(family, is_tail_shared, len(shapes.labels), evidence)
    named = {shape: found for shape, found in candidates.items() if found in choices}
    if may_ask and any(len(ways) > 1 for ways in choices.values()):
        raise _question(shapes, named, choices)
    shapes.assign(
        {
            shape: tidy(ways[0](found))
            for shape, found in named.items()
            if len(ways := choices[found]) == 1
        }
    )
    return _notes(shape for shape in shapes.found if shape not in named)


def _families(
    candidates: dict[Shape, Candidate], labels: set[str], evidence: Evidence
) -> list[_Family]:
    """Group the candidates by their first field, and keep the groups that are people.

    A group is a person if it looks like a name, recurs under several words, or stands under the
    same words as other people.
    """
    families: defaultdict[str, _Family] = defaultdict(lambda: defaultdict(set))
    for shape, found in candidates.items():
        families[folded(found.head)][found].update(shape.counts)
    words = set(map(folded, labels))
    said = {head: set().union(*family.values()) for head, family in families.items()}

    def is_person(head: str) -> bool:
        found = min(families[head], key=lambda found: found.support.value)
        if found.support is Support.CERTAIN or evidence.is_speaker(found.head):
            return True
        if any(other.tail is Tail.SPEAKER_ID or other.is_group for other in families[head]):
            return True
        if evidence.suggests_person(found.head) and not (head.isascii() and len(said[head]) < 2):
            return True
        if found.support is Support.BARE:
            return False
        if len(said[head]) > 1:
            return found.support is not Support.JOINED or len(families) > 1
        return found.support is Support.NUMBERED_PREFIX and not evidence.is_word(found.head)

    people = {
        head
        for head, family in families.items()
        if (head not in words or any(found.tail is Tail.TEXT for found in family))
        and is_person(head)
    }
    spoken = {word for head in people if len(said[head]) > 1 for word in said[head]}
    return [
        family
        for head, family in families.items()
        if head in people
        or (
            said[head] <= spoken
            and head not in words
            and any(f.support is not Support.BARE and not evidence.is_word(f.head) for f in family)
        )
    ]


def _choices(
    family: _Family, is_tail_shared: bool, word_count: int, evidence: Evidence
) -> dict[Candidate, list[_Choice]]:
    """For each candidate, the ways in which it may still be read."""
    by_tail: defaultdict[Tail, defaultdict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for found, words in family.items():
        by_tail[found.tail][found.whole].update(words)
    some = next(iter(family))
    ways = {Tail.NONE: [_HEAD]}
    for tail in by_tail.keys() - {Tail.NONE}:
        wholes = by_tail[tail]
        if tail is Tail.SPEAKER_ID:
            ways[tail] = [_HEAD, _WHOLE, _TAIL] if is_tail_shared else [_TAIL]
        elif tail is Tail.TEXT:
            ways[tail] = _text_ways(wholes, len(by_tail) > 1, word_count)
            ways[tail] += [_TAIL] * (is_tail_shared and len(ways[tail]) > 1)
        else:
            ways[tail] = _number_ways(
                some, tail, wholes, Tail.NONE in by_tail, word_count, evidence
            )
        # Where `john` has files of his own, knowing him says nothing about `john_doe`.
        stands_for_all = not some.is_group and not (tail is Tail.TEXT and Tail.NONE in by_tail)
        known = _known_way(some.head, wholes, evidence)
        if known is _HEAD and _may_be_someone_new(some, tail, wholes, evidence):
            ways[tail] = [_HEAD, _WHOLE]
        elif known is _WHOLE or (known and stands_for_all):
            is_open = len(ways[tail]) > 1 or (known is _HEAD and tail is not Tail.JOINED_NUMBER)
            ways[tail] = [known] if is_open else ways[tail]
    return {found: ways[found.tail] for found in family}


def _known_way(head: str, wholes: Collection[str], evidence: Evidence) -> _Choice | None:
    """How the dataset has read these names so far."""
    known = list(map(evidence.is_speaker, wholes))
    if all(known):
        return _WHOLE
    return _HEAD if evidence.is_speaker(head) and not any(known) else None


def _may_be_someone_new(
    found: Candidate, tail: Tail, wholes: Collection[str], evidence: Evidence
) -> bool:
    """A stored `kid` does not show who `kid_02` is. A full name such as 张三 is one person."""
    return (
        tail in (Tail.NUMBER, Tail.TEXT)
        and not (found.is_group or evidence.suggests_person(found.head))
        and not evidence.has_read_as(found.head, wholes)
    )


def _text_ways(wholes: dict[str, set[str]], head_occurs: bool, word_count: int) -> list[_Choice]:
    recurring = sum(len(words) > 1 for words in wholes.values())
    if word_count > 1 and len(wholes) > 1 and 2 * recurring < len(wholes):
        return [_HEAD]  # The tail varies with the word or with the take.
    is_alone = len(set(map(speaker_key, wholes))) == 1 and not head_occurs
    return [_WHOLE] if is_alone else [_HEAD, _WHOLE]


def _number_ways(
    found: Candidate,
    tail: Tail,
    wholes: dict[str, set[str]],
    head_occurs: bool,
    word_count: int,
    evidence: Evidence,
) -> list[_Choice]:
    """The readings of `kid_02_1`, whose 02 may number people, or else sittings or words."""
    if tail is not Tail.NUMBER:
        return [_HEAD, _WHOLE] if len(wholes) > 1 else [_WHOLE]
    recurring = sum(len(words) > 1 for words in wholes.values())
    words = Counter(word for said in wholes.values() for word in said)
    numbers_words = len(words) > 1 and len(wholes) > 1 and words.total() <= len(words) + 1
    if found.is_group:
        return [_HEAD, _WHOLE] if numbers_words and not recurring and len(words) > 2 else [_WHOLE]
    may_be_people = recurring + head_occurs > 1 or (
        word_count == 1 and len(wholes) + head_occurs > 1
    )
    is_open = may_be_people and not evidence.suggests_person(found.head)
    return [_HEAD, _WHOLE] if is_open else [_HEAD]


def _question(
    shapes: Shapes, named: dict[Shape, Candidate], choices: dict[Candidate, list[_Choice]]
) -> Exception:
    unclear = [shape for shape, found in named.items() if len(choices[found]) > 1]
    open_tails = {named[shape].tail for shape in unclear}

    def speaker(found: Candidate, choice: _Choice) -> str:
        """An answer also applies to names of the same form that were not in doubt."""
        is_alike = found.tail in open_tails and not is_full_name(found.head)
        return (choice if is_alike or choice in choices[found] else choices[found][-1])(found)

    def readings(choice: _Choice) -> dict[str, Reading]:
        found = {source: Reading(code) for code, source in shapes.settled.items()}
        for shape in shapes.found:
            found[shape.source] = Reading(speaker(named[shape], choice) if shape in named else None)
        return found

    offered = dict.fromkeys(way for shape in unclear for way in choices[named[shape]])
    return ask(
        f"In names such as {unclear[0].source}, which part is the speaker?",
        (answer(readings(way)) for way in offered),
    )


def _notes(unnamed: Iterable[Shape]) -> list[str]:
    """Names that recur under several words may be people's, though nothing shows it."""
    recurring = [shape for shape in unnamed if len(shape.counts) > 1]
    bare = [shape.stem for shape in recurring if shape.stem.isalpha() and len(shape.stem) > 1]
    numbers = [shape.stem.partition("_")[0] for shape in recurring if "_" in shape.stem]
    numbers = [number for number in numbers if number.isdigit() and len(number) < 6]
    return [
        f"Several words have files with the same {counted(names, noun)}. "
        f"If those are speakers, add --pattern '{pattern}'."
        for names, noun, pattern in (
            (bare, "name", "{speaker}"),
            (numbers, "number", "{speaker}_*"),
        )
        if len(set(names)) > 1
    ]
