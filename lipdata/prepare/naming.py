"""Which of the dataset's words and people a source's names mean."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from lipdata.prepare.changes import Change, Kind
from lipdata.prepare.source import Source
from lipdata.sources.names import respelt
from lipdata.speakers.names import speaker_key
from lipdata.speakers.roster import Roster
from lipdata.store import index
from lipdata.store.samples import Record
from lipdata.store.transaction import Transaction
from lipdata.store.words import Word
from lipdata.vocabulary import resolve
from lipdata.vocabulary.pinyin import reading
from lipdata.vocabulary.spellings import Spellings, reconcile

logger = logging.getLogger(__name__)
_NUMBERING = re.compile(r"^\d+[\W_]+(?=\D)")


class Naming:
    """Gives the listing the dataset's spellings, and follows a word or a person who is renamed."""

    def __init__(self, transaction: Transaction, source: Source, folder: int) -> None:
        self._transaction, self._source, self._folder = transaction, source, folder
        self._listing = source.listing
        self.changes: list[Change] = []
        self.emptied_words: list[str] = []
        """Those that are renamed to what is not a spelling of them."""
        self.spellings: dict[str, str] = {}
        """The code of each speaker's name, as the source spells it."""

    def adopt_spellings(self, vocabulary: list[Word]) -> None:
        metadata, listing = self._transaction.metadata, self._listing
        if vocabulary and vocabulary != metadata.vocabulary:
            self._adopt_vocabulary(vocabulary)
        known = {name: metadata.spellings.get(name, name) for name in listing.labels()}
        if vocabulary:
            meant = resolve(known.values(), metadata.vocabulary)
        else:
            meant = _reported(respelt(known.values(), metadata.labels), "word")
        listing.adopt_labels({name: meant[label] for name, label in known.items()})
        roster, newcomers = self._transaction.roster, Roster([])
        withdrawn = self._transaction.withdrawn
        counts = Counter(filter(None, (found.speaker for found in listing.recordings)))
        for name in sorted(counts, key=lambda name: (-counts[name], name)):  # The commonest wins.
            if not roster.find(name) and (person := withdrawn.readmitted(name)):
                roster.add_alias(person, name)
            self.spellings[name] = (roster.find(name) or newcomers.enrol(name)).code
        listing.adopt_speakers(self.spellings)
        _reported(
            {name: code for name, code in self.spellings.items() if not roster.lists(name)},
            "speaker",
        )

    def follow_renames(self, pairs: dict[int, Record]) -> None:
        """Where the takes of one name now bear another, the name changed and the takes did not."""
        pairs = {position: row for position, row in pairs.items() if index.is_take(row)}
        self._learn_old_corrections(pairs)
        self._follow_words(pairs)
        self._follow_speakers(pairs)

    def _adopt_vocabulary(self, words: list[Word]) -> None:
        """Classes that the dataset has take the vocabulary's spelling, and keep their numbers."""
        transaction, in_use = self._transaction, self._transaction.distinct("label")
        labels = [label for label in transaction.metadata.labels if label in in_use]
        meant, transaction.metadata.vocabulary = reconcile(labels, words)
        for label, new in meant.items():
            if label != new:
                self._rename_word(label, new, {})

    def _learn_old_corrections(self, pairs: dict[int, Record]) -> None:
        """Format 1 recorded `relabel --speaker` by clip. The source still has the old name."""
        roster, by_clip = self._transaction.roster, set(self._transaction.edits.format1_speakers)
        meant = defaultdict(set)
        for position, row in pairs.items() if by_clip else ():
            if (name := self._listing.recordings[position].speaker) and not roster.find(name):
                meant[name].add(row["speaker"] if row["id"] in by_clip else None)
        for name, (code, *others) in meant.items():
            if code and not others:
                roster.add_alias(roster.enrol(code), name)
                self._respell_speaker(name, code)

    def _follow_words(self, pairs: dict[int, Record]) -> None:
        metadata, listing = self._transaction.metadata, self._listing
        if metadata.vocabulary:  # It has resolved every spelling already.
            return
        for old, new in sorted(self._moves(pairs, "label")):
            if new not in (*metadata.labels, *metadata.spellings) and _spells(new, old):
                metadata.spellings[new] = old
                listing.adopt_labels({name: name for name in listing.labels()} | {new: old})
        for old, new in _wholesale(self._moves(pairs, "label")):
            is_open = new not in metadata.labels and old not in listing.labels()
            if is_open and self._are_all_here(pairs, "label", old):
                if _spells(old, new):
                    metadata.spellings[old] = new
                else:
                    self.emptied_words.append(old)
                self._rename_word(old, new, pairs)

    def _follow_speakers(self, pairs: dict[int, Record]) -> None:
        transaction, roster = self._transaction, self._transaction.roster
        listed, withdrawn = self._listing.speakers(), transaction.withdrawn
        renames = {
            old: new
            for old, new in _wholesale(self._moves(pairs, "speaker"))
            if not (old in listed or roster.find(new) or withdrawn.includes(new))
        }
        for old, new in (self._renamed_back(pairs) | renames).items():
            if not self._are_all_here(pairs, "speaker", old):
                continue
            person = roster.enrol(old)
            roster.add_alias(person, new)
            if not person.is_confirmed:
                transaction.rename_speaker(person, new)
                _replace_in(pairs.values(), "speaker", old, new)
                self.changes.append(Change(Kind.SPEAKER_RENAMED, old=old, new=new))
            self._respell_speaker(new if person.is_confirmed else old, person.code)

    def _renamed_back(self, pairs: dict[int, Record]) -> dict[str, str]:
        """People whose files have moved, and now bear only an earlier name of theirs."""
        recordings = self._listing.recordings
        moved = {
            row["speaker"] for n, row in pairs.items() if row["source"] != recordings[n].source
        }
        names = defaultdict(list)
        for name, code in self.spellings.items():
            names[code].append(name)
        return {
            code: name
            for code, (name, *others) in names.items()
            if code in moved and not others and speaker_key(name) != speaker_key(code)
        }

    def _moves(self, pairs: dict[int, Record], column: str) -> Counter[tuple[str, str]]:
        """How many takes go from each name to each other one."""
        corrected = self._transaction.corrections(column)
        names = (
            (row[column], getattr(self._listing.recordings[position], column))
            for position, row in pairs.items()
            if row["id"] not in corrected
        )
        return Counter((old, new) for old, new in names if old and new and old != new)

    def _are_all_here(self, pairs: dict[int, Record], column: str, name: str) -> bool:
        """Whether most takes of that name are in this source, and the rest were deleted from it."""
        paired = [row["id"] for row in pairs.values() if row[column] == name]
        rows = self._transaction.where(
            column, [name], ["id", "folder", "source", "manifest", "crc32"]
        )
        others = rows.filter(index.IS_TAKE & ~index.is_in("id", paired))
        return len(paired) > len(others) and all(
            row["folder"] == self._folder and self._source.covers(row) for row in others.to_pylist()
        )

    def _rename_word(self, label: str, new: str, pairs: dict[int, Record]) -> None:
        self._transaction.rename_word(label, new)
        _replace_in(pairs.values(), "label", label, new)
        self.changes.append(Change(Kind.WORD_RENAMED, old=label, new=new))

    def _respell_speaker(self, old: str, code: str) -> None:
        self._listing.adopt_speakers(
            {name: name for name in self._listing.speakers()} | {old: code}
        )
        self.spellings = {name: code if was == old else was for name, was in self.spellings.items()}


def _wholesale(moves: Counter[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """The moves that make up most of what leaves one name, and most of what reaches the other."""
    leaving, arriving = Counter[str](), Counter[str]()
    for (old, new), count in moves.items():
        leaving[old] += count
        arriving[new] += count
    for (old, new), count in sorted(moves.items()):
        if 2 * count > max(leaving[old], arriving[new]):
            yield old, new


def _spells(name: str, label: str) -> bool:
    """Whether `name` is the label with a number, in pinyin, or the like."""
    bare = _NUMBERING.sub("", label)
    is_renumbered = name != bare == _NUMBERING.sub("", name)
    return is_renumbered or bool(Spellings([Word(label, reading(label))]).matches(name))


def _replace_in(rows: Iterable[Record], column: str, old: str, new: str) -> None:
    for row in rows:
        if row[column] == old:
            row[column] = new


def _reported(spellings: dict[str, str], kind: str) -> dict[str, str]:
    if changed := [
        f"{name!r} as {chosen!r}" for name, chosen in spellings.items() if name != chosen
    ]:
        logger.warning("Each %s has one spelling, so this reads %s.", kind, ", ".join(changed[:20]))
    return spellings
