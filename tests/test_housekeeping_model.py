"""Random sequences of housekeeping, checked after every step against a simple model."""

import os
import shutil
import tempfile
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from lab import all_text, assert_stock_readers_agree, film, grow, move, table

import lipdata
from lipdata import Selection, SourceOptions, SplitOptions
from lipdata.disk.files import sha256

WORDS = ("ma", "wu", "yao")
any_word, any_of = st.sampled_from(WORDS), st.integers(0, 99)


@dataclass(eq=False)
class Person:
    names: list[str]
    """The first is the one in use."""
    is_withdrawn: bool = False


@dataclass(eq=False)
class Take:
    path: Path | None
    """From the folder of videos. None once the file is deleted."""
    content: str
    word: str
    person: Person
    start: float | None = None
    is_stored: bool = True
    is_erased: bool = False
    has_fixed_word: bool = False
    has_fixed_person: bool = False
    id: str | None = None


class Lab(RuleBasedStateMachine):
    """Takes lie in `videos/WORD/SPEAKER/`, or in a sitting's video that a manifest times."""

    def __init__(self):
        super().__init__()
        self.home = Path(tempfile.mkdtemp())
        self.videos, self.dataset = self.home / "videos", self.home / "dataset"
        self.numbers, self.takes, self.people = count(1000), [], []
        self.word_folders = {word: word for word in WORDS}
        self.sides = {}

    def teardown(self):
        shutil.rmtree(self.home)

    def prepare(self, source=None):
        reading = None if source else SourceOptions(layout="word/speaker")
        return grow(
            source or self.videos, self.dataset, reading=reading, yes=True, same_speakers=True
        )

    def new_name(self):
        return f"Vol{next(self.numbers)}x"

    def add_take(self, word, person, name=None):
        path = Path(self.word_folders[word], name or person.names[0], f"{next(self.numbers)}.mp4")
        content = sha256(film(self.videos / path, path.stem))
        self.takes.append(Take(path, content, word, person, is_stored=not person.is_withdrawn))

    def add_person(self):
        self.people.append(Person([self.new_name()]))
        for word in WORDS[:2]:
            self.add_take(word, self.people[-1])

    def stored(self):
        return [take for take in self.takes if take.is_stored]

    def filed(self):
        """The stored takes that may be moved or erased: each person keeps their first."""
        first = {take.person: take for take in reversed(self.stored())}.values()
        return [t for t in self.stored() if t.path and t.start is None and t not in first]

    def present(self):
        return list(dict.fromkeys(take.person for take in self.stored()))

    def refile(self, take, word_folder=None, name=None):
        own_word, own_name, _ = take.path.parts
        new = Path(word_folder or own_word, name or own_name, f"{next(self.numbers)}.mp4")
        move(self.videos / take.path, self.videos / new)
        take.path = new

    def write_manifest(self, name):
        rows = (
            f"{take.path},{word},{self.people[0].names[-1]},{take.start:.2f},{take.start + 0.2:.2f}"
            for take, word in zip(self.sitting, WORDS, strict=False)
        )
        return table(self.home / "sittings" / name, "path,label,speaker,start,end", *rows)

    @initialize()
    def begin(self):
        for _ in range(4):
            self.add_person()
        self.prepare()
        content = sha256(film(self.home / "sittings/a.mp4", "sitting", frames=50))
        self.sitting = [
            Take(Path("a.mp4"), content, word, self.people[0], start)
            for word, start in zip(WORDS, (0.1, 0.8), strict=False)
        ]
        self.takes += self.sitting
        self.prepare(self.write_manifest("a.csv"))
        lipdata.make_split(self.dataset, SplitOptions((1, 1)))

    @rule(word=any_word, who=any_of, spelling=any_of, upper=st.booleans(), alone=st.booleans())
    def record(self, word, who, spelling, upper, alone):
        person = pick(self.people, who)
        name = pick(person.names, spelling)
        self.add_take(word, person, name.upper() if upper else name)
        self.prepare(self.videos / self.word_folders[word] if alone else None)

    @rule()
    def welcome(self):
        self.add_person()
        self.prepare()

    @precondition(filed)
    @rule(which=any_of, word=any_word)
    def move_to_word(self, which, word):
        take = pick(self.filed(), which)
        self.refile(take, self.word_folders[word])
        take.word = take.word if take.has_fixed_word else word
        assert self.prepare().stored == 0

    @precondition(filed)
    @rule(which=any_of, who=any_of)
    def move_to_person(self, which, who):
        take, person = pick(self.filed(), which), pick(self.present(), who)
        self.refile(take, name=person.names[0])
        if not take.has_fixed_person:
            take.person, self.sides = person, {}
        assert self.prepare().stored == 0

    @rule(who=any_of)
    def rename_a_persons_folders(self, who):
        person, name = pick(self.present(), who), self.new_name()
        own = [take for take in self.stored() if take.person is person]
        if all(take.start is None and take.path and not take.has_fixed_person for take in own):
            for take in self.takes:
                if (
                    take.start is None
                    and take.path
                    and take.path.parts[1].casefold() in map(str.casefold, person.names)
                ):
                    self.refile(take, name=name)
            person.names.insert(0, name)
            assert self.prepare().stored == 0

    @rule(word=any_word)
    def number_a_word_folder(self, word):
        old, new = self.word_folders[word], f"{next(self.numbers)}_{word}"
        inside = [take for take in self.takes if take.path and take.path.parts[0] == old]
        if any(take.is_stored and not take.has_fixed_word for take in inside):
            for take in inside:
                self.refile(take, new)
            self.word_folders[word] = new
            assert self.prepare().stored == 0

    @precondition(filed)
    @rule(which=any_of)
    def delete_a_file(self, which):
        take = pick(self.filed(), which)
        (self.videos / take.path).unlink()
        take.path = None
        self.prepare()

    @rule()
    def move_the_videos(self):
        self.videos = move(self.videos, self.home / f"videos{next(self.numbers)}")
        assert self.prepare().stored == 0

    @rule(name=st.sampled_from(["a.csv", "a (1).csv"]))
    def retime(self, name):
        for take in self.sitting:
            take.start = round(take.start + 0.02, 2)
        self.prepare(self.write_manifest(name))

    @rule(which=any_of, word=any_word)
    def correct_a_word(self, which, word):
        take = pick(self.stored(), which)
        lipdata.relabel(self.dataset, Selection(clips=[take.id]), label=word)
        take.word, take.has_fixed_word = word, True

    @precondition(filed)
    @rule(which=any_of, who=any_of)
    def correct_a_speaker(self, which, who):
        take, person = pick(self.filed(), which), pick(self.present(), who)
        lipdata.relabel(self.dataset, Selection(clips=[take.id]), speaker=person.names[-1])
        take.person, take.has_fixed_person, self.sides = person, True, {}

    @precondition(lambda self: len(self.present()) > 3)
    @rule(who=any_of, by_table=st.booleans())
    def join(self, who, by_table):
        person, *others = self.present()
        other = pick(others, who)
        if by_table:
            row = f"{person.names[0]},{other.names[-1]}"
            lipdata.import_speakers(
                self.dataset, table(self.home / "r.csv", "speaker,aliases", row)
            )
        else:
            code = lipdata.open(self.dataset).roster.code(person.names[0])
            lipdata.relabel(self.dataset, Selection(speakers=other.names[:1]), speaker=code)
        person.names[1:1] = other.names
        person.names.append(person.names[0])
        self.people.remove(other)
        for take in self.takes:
            take.person = person if take.person is other else take.person
        self.sides = {}

    @precondition(filed)
    @rule(which=any_of)
    def erase(self, which):
        take = pick(self.filed(), which)
        lipdata.remove(self.dataset, Selection(clips=[take.id]))
        take.is_stored, take.is_erased = False, True

    @precondition(lambda self: len(self.present()) > 3)
    @rule(who=any_of, spelling=any_of)
    def withdraw(self, who, spelling):
        person = pick(self.present(), who)
        lipdata.remove(self.dataset, Selection(speakers=[pick(person.names, spelling)]))
        person.is_withdrawn = True
        for take in self.takes:
            if take.person is person:
                take.is_stored, take.is_erased = False, True

    @precondition(lambda self: any(person.is_withdrawn for person in self.people))
    @rule(who=any_of)
    def admit(self, who):
        person = pick([person for person in self.people if person.is_withdrawn], who)
        lipdata.admit_speakers(self.dataset, person.names[:1])
        person.is_withdrawn = False
        for take in self.takes:
            take.is_stored |= take.person is person and not take.is_erased
        self.add_take("ma", person)
        self.prepare()

    @rule(seed=st.integers(0, 9))
    def split_anew(self, seed):
        lipdata.make_split(self.dataset, SplitOptions((1, 1), seed=seed), redo=True)
        self.sides = {}

    @rule(shard_format=st.sampled_from(["webdataset", "hdf5"]), twice=st.booleans())
    def copy(self, shard_format, twice):
        new, storage = self.home / f"dataset{next(self.numbers)}", lipdata.Storage(shard_format)
        self.dataset = lipdata.merge(
            [self.dataset] * (1 + twice), new, storage, same_speakers=True
        ).path

    @rule()
    def back_up(self):
        shutil.copytree(self.dataset / "shards", self.home / "backup", dirs_exist_ok=True)

    @precondition(lambda self: (self.home / "backup").exists())
    @rule()
    def put_old_shards_back(self):
        shutil.copytree(self.home / "backup", self.dataset / "shards", dirs_exist_ok=True)
        lipdata.repair(self.dataset)

    @invariant()
    def the_dataset_is_the_model(self):
        data = lipdata.open(self.dataset)
        rows = data.table("id", "content", "start", "label", "speaker", "split").to_pylist()
        by_take = {(row["content"], row["start"]): row for row in rows}
        assert len(rows) == len(self.stored())
        codes, sides = {}, {}
        for take in self.stored():
            row = by_take[take.content, take.start]
            take.id = take.id or row["id"]
            assert (row["id"], row["label"]) == (take.id, take.word)
            assert row["speaker"].casefold() in map(str.casefold, take.person.names)
            assert codes.setdefault(take.person, row["speaker"]) == row["speaker"]
            assert sides.setdefault(take.person, row["split"]) == row["split"] is not None
            assert self.sides.setdefault(take.id, row["split"]) == row["split"]
        assert_stock_readers_agree(self.dataset)
        assert lipdata.verify(self.dataset) == []

    @invariant()
    def nothing_of_the_withdrawn_remains(self):
        names = [name.casefold() for one in self.people if one.is_withdrawn for name in one.names]
        # A clip that `relabel` gave to someone else keeps its path, whoever that names.
        kept = " ".join(lipdata.open(self.dataset).column("source")).casefold() if names else ""
        text = all_text(self.dataset).casefold() if names else ""
        assert not [name for name in names if name in text and name not in kept]


def pick(choices, number):
    return choices[number % len(choices)]


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_any_sequence_of_housekeeping(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)
    run_state_machine_as_test(
        Lab,
        settings=settings(
            max_examples=int(os.environ.get("LIPDATA_TEST_SEQUENCES", 6)),
            phases=["generate"],
            stateful_step_count=20,
        ),
    )
