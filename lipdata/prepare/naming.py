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
        """The words whose new name is not just another spelling of the old one."""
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

    def join_emptied_speakers(self) -> None:
        """If all of a speaker's takes have moved to one other speaker, they are one person."""
        transaction, roster = self._transaction, self._transaction.roster
        heirs = defaultdict(set)
        for change in self.changes:
            if change.kind == Kind.SPEAKER and change.old and change.new:
                heirs[change.old].add(change.new)
        in_use = transaction.distinct("speaker") | set(self.spellings.values()) if heirs else set()
        for old, (new, *others) in heirs.items():
            if old not in in_use and not others:
                roster.join(roster.enrol(new), roster.enrol(old))

    def _adopt_vocabulary(self, words: list[Word]) -> None:
        """Classes that the dataset has take the vocabulary's spelling, and keep their numbers."""
        transaction, in_use = self._transaction, self._transaction.distinct("label")
        labels = [label for label in transaction.metadata.labels if label in in_use]
        meant, transaction.metadata.vocabulary = reconcile(labels, words)
        renames = {label: new for label, new in meant.items() if label != new}
        transaction.rename_words(renames)
        self._note(Kind.WORD_RENAMED, renames)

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
        self._respell_speakers()

    def _follow_words(self, pairs: dict[int, Record]) -> None:
        metadata, listing = self._transaction.metadata, self._listing
        if metadata.vocabulary or not (moves := self._moves(pairs, "label")):
            return  # A vocabulary has resolved every spelling already.
        known = set(metadata.labels)
        spellings = {
            new: old for old, new in sorted(moves) if new not in known and _spells(new, old)
        }
        metadata.spellings |= spellings
        listing.adopt_labels({name: spellings.get(name, name) for name in listing.labels()})
        listed, moves = set(listing.labels()), self._moves(pairs, "label")
        here = {
            old: new
            for old, new in _wholesale(moves)
            if old not in listed and (new not in known or metadata.partly_renamed.get(old) == new)
        }
        renames = self._with_all_takes_here(here, pairs, "label")
        begun = (metadata.partly_renamed | here).items()
        metadata.partly_renamed = {old: new for old, new in begun if old not in renames}
        self._hand_over_numbers({old: new for old, new in renames.items() if new in known})
        self._transaction.rename_words(renames)
        _replace_in(pairs.values(), "label", renames)
        self._note(Kind.WORD_RENAMED, renames)
        for old, new in renames.items():
            if _spells(old, new):
                metadata.spellings[old] = new
            else:
                self.emptied_words.append(old)

    def _hand_over_numbers(self, renames: dict[str, str]) -> None:
        """The last folder has renamed these words, so their new names take the old numbers."""
        swapped = renames | {new: old for old, new in renames.items()}
        labels = [swapped.get(label, label) for label in self._transaction.metadata.labels]
        while labels[-1] in renames:  # Only the last class can go, or others would lose theirs.
            labels.pop()
        self._transaction.renumber(labels)

    def _follow_speakers(self, pairs: dict[int, Record]) -> None:
        roster, withdrawn = self._transaction.roster, self._transaction.withdrawn
        listed = set(self.spellings.values())
        names = self._renamed_back(pairs) | {
            old: new
            for old, new in _wholesale(self._moves(pairs, "speaker"))
            if not (old in listed or roster.find(new) or withdrawn.includes(new))
        }
        renames: dict[str, str] = {}
        for old, new in self._with_all_takes_here(names, pairs, "speaker").items():
            if (person := roster.enrol(old)).is_confirmed:
                roster.add_alias(person, new)
            else:
                roster.rename(person, renames.setdefault(old, new))
        if renames:
            self._transaction.follow_roster()
        _replace_in(pairs.values(), "speaker", renames)
        self._note(Kind.SPEAKER_RENAMED, renames)
        self._respell_speakers()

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

    def _with_all_takes_here(
        self, renames: dict[str, str], pairs: dict[int, Record], column: str
    ) -> dict[str, str]:
        """The renames for which this source has most takes, and any others were deleted here."""
        paired = {row["id"] for row in pairs.values()}
        rows = self._transaction.where(
            column, renames, [column, "id", "folder", "source", "manifest", "crc32"]
        )
        majority, elsewhere = Counter[str](), set()
        for row in rows.filter(index.IS_TAKE).to_pylist():
            majority[row[column]] += 1 if row["id"] in paired else -1
            if not (
                row["id"] in paired or (row["folder"] == self._folder and self._source.covers(row))
            ):
                elsewhere.add(row[column])
        return {
            old: new for old, new in renames.items() if majority[old] > 0 and old not in elsewhere
        }

    def _note(self, kind: Kind, renames: dict[str, str]) -> None:
        self.changes += [Change(kind, old=old, new=new) for old, new in renames.items()]

    def _respell_speakers(self) -> None:
        """Give the listing the speakers' present codes, after the roster has changed."""
        codes = {code: self._transaction.roster.code(code) for code in self.spellings.values()}
        if any(old != new for old, new in codes.items()):
            self._listing.adopt_speakers(codes)
            self.spellings = {name: codes[code] for name, code in self.spellings.items()}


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


def _replace_in(rows: Iterable[Record], column: str, renames: dict[str, str]) -> None:
    for row in rows:
        row[column] = renames.get(row[column], row[column])


def _reported(spellings: dict[str, str], kind: str) -> dict[str, str]:
    if changed := [
        f"{name!r} as {chosen!r}" for name, chosen in spellings.items() if name != chosen
    ]:
        logger.warning("Each %s has one spelling, so this reads %s.", kind, ", ".join(changed[:20]))
    return spellings
