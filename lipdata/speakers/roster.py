"""The roster: who each spelling of a speaker's name means."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from lipdata.speakers.names import natural_order, romanised_keys, speaker_key


@dataclass
class Person:
    """`Person("s01", aliases=["张三"], attributes={"sex": "m"})`. Clips carry the code."""

    code: str
    aliases: list[str] = field(default_factory=list)
    attributes: dict[str, str] = field(default_factory=dict)
    differs_from: list[str] = field(default_factory=list)
    """The codes of people whose names sound like this one's, and who are known to be others."""
    is_confirmed: bool = False
    """A user gave this entry, so it keeps its code, and stays when it has no clips."""

    @property
    def spellings(self) -> list[str]:
        return [self.code, *self.aliases]


class Roster:
    """Looks people up in a list, and changes that list in place."""

    def __init__(self, people: list[Person]) -> None:
        self._people = people
        self._reindex()

    def __iter__(self) -> Iterator[Person]:
        return iter(sorted(self._people, key=lambda person: natural_order(person.code)))

    def __len__(self) -> int:
        return len(self._people)

    def lists(self, spelling: str) -> bool:
        """Whether someone has exactly this spelling."""
        return spelling in self._by_spelling

    def find(self, name: str) -> Person | None:
        """An exact spelling wins, so that a roster can keep `S02` and `S2` apart."""
        return self._by_spelling.get(name) or self._by_key.get(speaker_key(name))

    def code(self, name: str) -> str:
        """What clips call this person. A name that means nobody stays as it is."""
        person = self.find(name)
        return person.code if person else name

    def enrol(self, name: str) -> Person:
        """The person that `name` means, who is added if they are new."""
        if (person := self.find(name)) is None:
            return self.add(Person(name))
        if not self.lists(name):
            self.add_alias(person, name)
        return person

    def enrol_all(self, names: Iterable[str]) -> dict[str, str]:
        """Returns each name's code."""
        return {name: self.enrol(name).code for name in sorted(names)}

    def add(self, person: Person) -> Person:
        self._people.append(person)
        self._index(person)
        return person

    def add_alias(self, person: Person, name: str) -> None:
        if name not in person.spellings:
            person.aliases.append(name)
            self._index(person)

    def drop_alias(self, person: Person, name: str) -> None:
        person.aliases.remove(name)
        self._reindex()

    def rename(self, person: Person, code: str) -> None:
        """The old code becomes an alias."""
        for other in self._people:
            if person.code in other.differs_from:
                other.differs_from[other.differs_from.index(person.code)] = code
        person.code, person.aliases = code, [name for name in person.spellings if name != code]
        self._index(person)

    def join(self, person: Person, other: Person) -> None:
        """Make `other` part of `person`, whose own attributes win."""
        person.aliases += [name for name in other.spellings if name not in person.spellings]
        person.attributes = other.attributes | person.attributes
        self.drop([other])

    def drop(self, people: Iterable[Person]) -> None:
        codes = {person.code for person in people}
        self._people[:] = [person for person in self._people if person.code not in codes]
        for person in self._people:
            person.differs_from = [code for code in person.differs_from if code not in codes]
        self._reindex()

    def sound_alikes(self) -> list[tuple[Person, Person]]:
        """Pairs such as 张三 and zhangsan, which the roster has neither joined nor separated."""
        latin = defaultdict(list)
        for name, person in self._by_spelling.items():
            if not romanised_keys(name):
                latin[speaker_key(name)].append(person)
        pairs = {
            (one.code, other.code): (one, other)
            for name, one in self._by_spelling.items()
            for key in sorted(romanised_keys(name))
            for other in latin.get(key, ())
            if one is not other
            and one.code not in other.differs_from
            and other.code not in one.differs_from
        }
        return list(pairs.values())

    def side_keys(self) -> dict[str, str]:
        """For each code, one that it shares with everyone who may be the same person."""
        groups = {person.code: {person.code} for person in self._people}
        for one, other in self.sound_alikes():
            joined = groups[one.code] | groups[other.code]
            groups |= dict.fromkeys(joined, joined)
        return {code: min(group) for code, group in groups.items()}

    def attribute_names(self) -> list[str]:
        return list(dict.fromkeys(name for person in self for name in person.attributes))

    def _reindex(self) -> None:
        self._by_spelling: dict[str, Person] = {}
        self._by_key: dict[str, Person] = {}
        for person in self._people:
            self._index(person)

    def _index(self, person: Person) -> None:
        for name in person.spellings:
            self._by_spelling.setdefault(name, person)
            self._by_key.setdefault(speaker_key(name), person)
