"""`split`: making a named split, bringing it up to date, freezing it and choosing it."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from lipdata.curate.finishing import finish
from lipdata.disk.files import delete
from lipdata.errors import (
    DatasetError,
    LargeChangeError,
    LipdataError,
    OptionError,
    listing,
    quoted,
)
from lipdata.speakers.attributes import check_attribute
from lipdata.splits.assign import Placer, gather_people
from lipdata.splits.assignment import Assignment, expected_parts
from lipdata.splits.clips import NONE, Clips
from lipdata.splits.exchange import read_groups, read_split
from lipdata.splits.grouping import people
from lipdata.splits.options import DEFAULT_RATIOS, SplitOptions
from lipdata.splits.overview import Overview, describe_split
from lipdata.store import split_files
from lipdata.store.dataset import Dataset
from lipdata.store.edits import Edits, request_digest
from lipdata.store.split_files import DECLARED, MAX_FOLDS, Provenance, SplitChoice, SplitFile, Way
from lipdata.store.writer import Writer

_DEFAULT_NAMES = {"ratios": "default", "folds": "folds", "leave_one_out": "loso"}


def make_split(
    dataset: str | Path,
    options: SplitOptions | None = None,
    *,
    name: str | None = None,
    groups: str | Path | None = None,
    freeze: bool = False,
    redo: bool = False,
) -> Overview:
    """Make a split, or bring an existing one up to date, and make it the current one.

    `groups` is a table of clips that count as one speaker's. `redo` starts an existing split anew.
    """
    folder, options = Path(dataset), options or SplitOptions()
    with Writer(folder) as writer:
        clips = _clips(writer)
        name = name or _default_name(folder, options, freeze)
        file = _existing(folder, name, redo)
        if file:
            split = Assignment.read(file, clips)
            if options.applied_to(split.provenance) != split.provenance:
                raise _taken(folder, file)
        else:
            provenance = options.applied_to(Provenance("ratios", ratios=DEFAULT_RATIOS))
            split = Assignment.blank(provenance, len(clips))
        if file and file.provenance.frozen:
            if groups:
                raise _taken(folder, file)
            return _chosen(writer, name)
        if groups and split.provenance.by != "speaker":
            raise OptionError("--groups applies only to a split by speaker.")
        if groups:
            split.groups = read_groups(Path(groups), clips)
        notes = _update(clips, split) if file else _make(clips, split)
        return _saved(writer, clips, split, name, freeze, notes)


def import_split(
    dataset: str | Path,
    table: str | Path,
    *,
    name: str | None = None,
    by: Way | None = None,
    freeze: bool = False,
    redo: bool = False,
) -> Overview:
    """Take a split from a table of clips and sides. `by="clip"` accepts shared speakers."""
    folder, name = Path(dataset), name or "imported"
    provenance = SplitOptions(by=by).applied_to(Provenance("imported"))
    with Writer(folder) as writer:
        clips = _clips(writer)
        split = read_split(Path(table), clips, provenance)
        if file := _existing(folder, name, redo):
            stored = Assignment.read(file, clips)
            is_alike = replace(stored.provenance, frozen=False) == split.provenance
            if not (is_alike and np.array_equal(stored.parts, split.parts)):
                raise _taken(folder, file)
            split = stored
        advice = f"Check it with `lipdata validate {quoted(folder)}`."
        return _saved(writer, clips, split, name, freeze, [advice])


def use_split(dataset: str | Path, name: str) -> Overview:
    """Make a split, or one fold, the one that is used when none is named."""
    with Writer(Path(dataset)) as writer:
        overview = describe_split(Dataset(dataset, name, warn=False))
        split_files.make_current(writer.folder, name)
        finish(writer, for_new_split=True)
        return replace(overview, is_current=True)


def drop_split(dataset: str | Path, name: str, *, yes: bool = False) -> str | None:
    """Delete a split. If it was current, `declared` becomes so. Returns the one now in use.

    `yes` agrees to delete a frozen one.
    """
    folder = Path(dataset)
    with Writer(folder) as writer:
        is_current = split_files.current_name(folder).partition(".")[0] == name
        known = split_files.stored_names(folder)
        request = request_digest("drop", name)
        if name == DECLARED or not (
            name in known or is_current or request in Edits.read(folder).requests
        ):
            raise DatasetError(
                f"{folder} has no split {name!r} to drop. It has: {listing(known) or 'none'}."
            )
        with suppress(OSError, DatasetError):  # It may be missing or damaged.
            if SplitFile(folder, name).provenance.frozen and not yes:
                raise LargeChangeError([f"delete the frozen split {name}, which may be published"])
        with writer.transaction() as transaction:  # A rerun after a kill is then no error.
            transaction.edits.requests = list(dict.fromkeys([*transaction.edits.requests, request]))
        if is_current:
            split_files.make_current(folder, DECLARED)
        delete(split_files.split_path(folder, name), missing_ok=True)
        finish(writer, for_new_split=True)
    return Dataset(folder).split_name


def _clips(writer: Writer) -> Clips:
    writer.commit()
    folder = writer.folder
    data = Dataset(folder, DECLARED)
    if not len(data):
        raise DatasetError(f"{folder} has no clips to split. Add some with `lipdata prepare`.")
    return Clips(data)


def _default_name(folder: Path, options: SplitOptions, freeze: bool) -> str:
    """Without options, the command is about the current split."""
    if options != SplitOptions():
        return _DEFAULT_NAMES[options.scheme or "ratios"]
    file = SplitChoice(folder, None).file
    if file and (freeze or not file.provenance.is_given):
        return file.name
    if freeze and Dataset(folder).split_name == DECLARED:
        raise DatasetError(
            f"The current split of {folder} is the source's own. To freeze that, --export it, then "
            "--import the table with --freeze. For a new split, give --name or --ratios."
        )
    return _DEFAULT_NAMES["ratios"]


def _existing(folder: Path, name: str, redo: bool) -> SplitFile | None:
    if not split_files.NAME.fullmatch(name) or name.casefold() == DECLARED:
        raise LipdataError(
            f"A split cannot be called {name!r}. Use up to 64 letters, digits, - and _, "
            f"and not `{DECLARED}`, which is the source's own."
        )
    for stored in split_files.stored_names(folder):
        if stored.casefold() == name.casefold():
            file = SplitFile(folder, stored)
            if stored != name or (redo and file.provenance.frozen):
                raise _taken(folder, file)
            return None if redo else file
    return None


def _taken(folder: Path, file: SplitFile) -> DatasetError:
    redo = "" if file.provenance.frozen else ", or add --redo to replace it"
    return DatasetError(
        f"{folder} has a split named {file.name!r} already ({file.provenance}). "
        f"Give the new one a name with --name{redo}."
    )


def _make(clips: Clips, split: Assignment) -> list[str]:
    provenance = split.provenance
    speakers = people(clips, split.groups)
    unknown = np.count_nonzero(speakers == NONE)
    if provenance.by == "speaker" and 2 * unknown > len(clips):
        raise DatasetError(
            f"The speakers of {unknown} of the {len(clips)} clips are unknown, so they cannot be "
            "kept apart. Name them with `lipdata relabel`, or group the faces with `lipdata "
            "validate --faces --groups FILE`, or add --by clip for a speaker-dependent split."
        )
    if provenance.balance:
        check_attribute(clips.roster, provenance.balance)
    Placer(clips, split).place()
    filled, needed = (
        len(np.setdiff1d(split.parts, NONE)),
        max(2, len(expected_parts(split.provenance))),
    )
    if filled < needed:
        raise _too_few(provenance.by, len({*speakers} - {NONE}), filled, needed)
    if split.provenance.folds > MAX_FOLDS:
        raise DatasetError(f"That would make over {MAX_FOLDS} folds. Use --folds.")
    return []


def _too_few(by: str, speakers: int, groups: int, needed: int) -> DatasetError:
    fewer = "Ask for fewer parts with --ratios 8:2 or --folds, or " if groups > 1 else ""
    if by == "speaker":
        cause = f"There are too few speakers ({speakers})"
        if speakers > groups:
            cause = f"Shared clips tie the {speakers} speakers into too few groups ({groups})"
        remedy = "add --by clip for a speaker-dependent split"
    elif by == "clip":
        cause = f"There are too few different recordings ({groups})"
        remedy = "add --by span, which may divide one recording's clips"
    else:
        cause, remedy = f"There are too few clips that share no frames ({groups})", "record more"
    advice = fewer + remedy
    return DatasetError(f"{cause} to fill {needed} parts. {advice[0].upper()}{advice[1:]}.")


def _update(clips: Clips, split: Assignment) -> list[str]:
    before = split.parts
    if not split.is_fixed:
        gather_people(clips, split)
    placer = Placer(clips, split)
    if not split.is_fixed:
        placer.mend()
    placer.place()
    placed = np.count_nonzero((before == NONE) & (split.parts != NONE))
    moved = np.count_nonzero((before != NONE) & (split.parts != before))
    notes = [f"{placed} clips that had no side now have one."] if placed else []
    if moved:
        notes.append(
            f"{moved} clips changed sides to end a leak. Earlier scores on this split are void."
        )
    return notes or ["It was up to date."]


def _saved(
    writer: Writer, clips: Clips, split: Assignment, name: str, freeze: bool, notes: list[str]
) -> Overview:
    if freeze and not split.provenance.frozen:
        split.provenance = replace(split.provenance, frozen=True)
        split.absent = split.absent[:0]  # Clips that were gone already are not part of it.
    split_files.write_split(writer.folder, name, split.provenance, split.table(clips))
    overview = _chosen(writer, name)
    return replace(overview, notes=notes + overview.notes)


def _chosen(writer: Writer, name: str) -> Overview:
    folder = writer.folder
    current = split_files.current_name(folder)
    if current not in SplitFile(folder, name).names:
        split_files.make_current(folder, name)
    finish(writer, for_new_split=True)
    return describe_split(Dataset(folder, warn=False))
