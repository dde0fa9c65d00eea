"""From one long recording to a manifest of its takes. Nothing is cut or encoded."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from lipdata.errors import ClipError, LipdataError
from lipdata.faces.landmarkers import usable_landmarker
from lipdata.faces.tracker import Tracker
from lipdata.pages.writing import check_page
from lipdata.roi.cropper import Cropper
from lipdata.roi.synchrony import Sync
from lipdata.settings import FPS, CropSettings
from lipdata.sittings.explanations import Note, explain
from lipdata.sittings.filmed_takes import FilmedTakes
from lipdata.sittings.labelling import Labeller, Labelling, Testimony
from lipdata.sittings.lip_activity import watch
from lipdata.sittings.matching import Divergence
from lipdata.sittings.order_check import Doubt
from lipdata.sittings.prompts import Prompts, read_prompts
from lipdata.sittings.review import span_seconds, write_review
from lipdata.sittings.sound_track import speakers_voice
from lipdata.sittings.stored_takes import StoredTakes
from lipdata.sittings.take_tables import Take, TakeTable
from lipdata.sittings.takes import find_takes
from lipdata.store.metadata import is_dataset, read_metadata
from lipdata.tables.writing import check_output
from lipdata.video import Video, open_video

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sitting:
    takes: list[Take]
    prompts: list[str] = field(default_factory=list)
    divergences: list[Divergence] = field(default_factory=list)
    manifest: Path | None = None
    draft: Path | None = None
    """Written in place of the manifest if the words are not sure. It has guesses, not labels."""
    review: Path | None = None
    sound_offset: float | None = None
    """Seconds by which the sound is later than the lips, if it found the takes."""
    doubts: list[Doubt] = field(default_factory=list)
    """The takes that were not confirmed. The manifest, if there is one, leaves them out."""
    notes: list[Note] = field(default_factory=list)
    """The divergences, the doubts, and the logged prompts that have no take, in words."""


def segment(
    video: str | Path,
    prompts: str | Path | None = None,
    speaker: str | None = None,
    manifest: str | Path | None = None,
    *,
    start: float = 0,
    end: float | None = None,
    lips_only: bool = False,
    landmarker: str | None = None,
    review: bool = False,
    overwrite: bool = False,
    dataset: str | Path | None = None,
    repeated: Sequence[int] = (),
    skipped: Sequence[int] = (),
    in_order: bool = False,
) -> Sitting:
    """Find the takes. With `prompts`, a list or a log, write `manifest` if the words are sure.

    It is `VIDEO.takes.csv` by default. `review` writes the review page in any case.
    `dataset` has takes to compare with. `repeated` and `skipped` are the numbers of prompts
    that slipped, and `in_order` vouches that no other did.
    """
    path, testimony = Path(video), Testimony(repeated, skipped, in_order)
    target = Path(manifest) if manifest else path.with_name(f"{path.stem}.takes.csv")
    try:
        with open_video(path) as film:
            script = _script(Path(prompts), speaker, target, overwrite) if prompts else None
            script = script and _completed(script, dataset, testimony)
            frames = _stretch(film, start, end)
            landmarker = landmarker or usable_landmarker()
            tracker = Tracker(landmarker)
            watched = watch(film, frames, tracker, script is not None)
            if (watched.face < 0).all():
                advice = tracker.fallback_error() or "It must be whole, upright and lit."
                raise LipdataError(f"{path} shows no face. {advice}")
            voice = None if lips_only else speakers_voice(film, watched)
            heard, sync = (voice.heard, voice.sync) if voice else (None, Sync())
            spans, found_by = find_takes(watched, heard)
            takes = [Take(*span_seconds(film, span), found_by) for span in spans]
            offset = sync.offset / FPS if found_by == "sound" else None
            if script is None:
                return Sitting(takes, sound_offset=offset)
            if not takes:
                raise LipdataError(f"Nobody speaks in {path}: the lips do not move.")
            labels, starts = [word.label for word in script.words], [t.start for t in takes]
            voice = voice if found_by == "sound" else None
            cropper = Cropper(CropSettings(landmarker=landmarker))
            labeller = Labeller(
                FilmedTakes(film, spans, voice, cropper, _stored(script, path)), labels
            )
            if script.showings:
                labelling = labeller.by_log(starts, script.showings)
            else:
                labelling = labeller.by_order(testimony)
            notes = explain(labelling, starts, script, testimony, found_by == "sound")
            table = TakeTable(target, path, script.speaker, sync.shift / FPS)
            sitting = _written(table, takes, labels, labelling, overwrite)
            sitting = replace(sitting, sound_offset=offset, notes=notes)
            if review or labelling.doubts or not labelling.is_sure:
                page, guesses = _page(target), labelling.guesses
                write_review(page, path, film, sync, watched, spans, script, guesses, notes, target)
                sitting = replace(sitting, review=page)
            return sitting
    except ClipError as error:
        raise LipdataError(f"{path}: {error}") from error


def _script(path: Path, speaker: str | None, manifest: Path, overwrite: bool) -> Prompts:
    """Read the prompts, and refuse now what would be refused after the slow work."""
    script = read_prompts(path)
    listed = script.speaker
    if not (speaker or listed):
        raise LipdataError(f"{path} does not say who speaks. Add --speaker NAME.")
    if speaker and listed and speaker != listed:
        raise LipdataError(
            f"{path} is {listed}'s list, not {speaker}'s. Name the list that was read, "
            "or correct its speaker column."
        )
    if manifest.suffix.lower() not in (".csv", ".xlsx") or manifest.resolve() == path.resolve():
        raise LipdataError(f"The manifest cannot be {manifest}. Name a new .csv or .xlsx file.")
    check_output(manifest, overwrite)
    check_page(_page(manifest))
    return script._replace(speaker=speaker or listed)


def _completed(script: Prompts, dataset: str | Path | None, testimony: Testimony) -> Prompts:
    """Check what the staff say against the prompts, and settle which dataset is used."""
    if script.showings and testimony:
        raise LipdataError(
            "--repeated, --skipped and --in-order do not apply to a log. "
            "Correct its outcome column instead."
        )
    if not any(prompt is not None for prompt in testimony.expected(len(script.words))):
        raise LipdataError("Every prompt is skipped, so there is no word to give a take.")
    if dataset:
        read_metadata(Path(dataset))
        return script._replace(dataset=Path(dataset))
    if script.dataset and not is_dataset(script.dataset):
        logger.warning(
            "The list's dataset %s is not there. Name it with --dataset.", script.dataset
        )
        return script._replace(dataset=None)
    return script


def _stored(script: Prompts, video: Path) -> StoredTakes | None:
    if not (script.dataset and script.speaker):
        return None
    words = {word.label for word in script.words}
    return StoredTakes(script.dataset, script.speaker, words, video)


def _stretch(video: Video, start: float, end: float | None) -> range:
    lasts = video.length / FPS
    first, last = (min(time, lasts) for time in (start, lasts if end is None else end))
    frames = range(max(0, video.frame_at(first)), min(video.frame_at(last), video.length))
    if not frames or start < 0:
        raise LipdataError(f"Nothing lies between --start and --end. The video lasts {lasts:g} s.")
    return frames


def _page(manifest: Path) -> Path:
    return manifest.with_name(f"{manifest.stem}.review.html")


def _written(
    table: TakeTable, takes: list[Take], labels: list[str], labelling: Labelling, overwrite: bool
) -> Sitting:
    said, guessed = (
        [None if prompt is None else labels[prompt] for prompt in prompts]
        for prompts in (labelling.prompts, labelling.guesses)
    )
    takes = [
        replace(take, label=word, guess=None if word else guess)
        for take, word, guess in zip(takes, said, guessed, strict=True)
    ]
    if not labelling.is_sure:
        draft = table.write_draft(takes)
        return Sitting(takes, labels, labelling.divergences, draft=draft, doubts=labelling.doubts)
    table.write_manifest(takes, labels[0], overwrite)
    return Sitting(takes, labels, manifest=table.manifest, doubts=labelling.doubts)
