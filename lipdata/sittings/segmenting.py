"""From one long recording to a manifest of its takes. Nothing is cut or encoded."""

from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from lipdata.errors import ClipError, LipdataError
from lipdata.faces.landmarkers import usable_landmarker
from lipdata.faces.tracker import Tracker
from lipdata.pages.writing import check_page
from lipdata.roi.synchrony import Sync
from lipdata.settings import FPS
from lipdata.sittings.lip_activity import watch
from lipdata.sittings.matching import Divergence, Matching, match
from lipdata.sittings.prompts import Prompts, read_prompts
from lipdata.sittings.review import span_seconds, write_review
from lipdata.sittings.sound_track import speakers_track
from lipdata.sittings.take_features import looks
from lipdata.sittings.takes import find_takes
from lipdata.sources.manifest import relative_source
from lipdata.tables.writing import check_output, write_table
from lipdata.video import Video, open_video


@dataclass(frozen=True)
class Take:
    start: float
    end: float
    """Of the speech, in a player's seconds. Where the sound is out of step, they are the lips'."""
    found_by: str
    """`sound`, which the lips confirmed, or `lips` alone."""
    label: str | None = None
    """Given only when takes and prompts agree."""
    guess: str | None = None
    """Its likeliest word when they do not."""


@dataclass(frozen=True)
class Sitting:
    takes: list[Take]
    prompts: list[str] = field(default_factory=list)
    divergences: list[Divergence] = field(default_factory=list)
    manifest: Path | None = None
    draft: Path | None = None
    """Written in place of the manifest if there are divergences. It has guesses, not labels."""
    review: Path | None = None
    sound_offset: float | None = None
    """Seconds by which the sound is later than the lips, if it found the takes."""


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
) -> Sitting:
    """Find the takes. With `prompts`, write `manifest`, by default `VIDEO.takes.csv`.

    `review` writes the review page even where takes and prompts agree.
    """
    path = Path(video)
    target = Path(manifest) if manifest else path.with_name(f"{path.stem}.takes.csv")
    try:
        with open_video(path) as film:
            script = _script(Path(prompts), speaker, target, overwrite) if prompts else None
            frames = _stretch(film, start, end)
            tracker = Tracker(landmarker or usable_landmarker())
            watched = watch(film, frames, tracker, script is not None)
            if not watched.lips:
                advice = tracker.fallback_error() or "It must be whole, upright and lit."
                raise LipdataError(f"{path} shows no face. {advice}")
            heard, sync = (None, Sync()) if lips_only else speakers_track(film, watched)
            spans, found_by = find_takes(watched, heard)
            takes = [Take(*span_seconds(film, span), found_by) for span in spans]
            offset = sync.offset / FPS if found_by == "sound" else None
            if script is None:
                return Sitting(takes, sound_offset=offset)
            if not takes:
                raise LipdataError(f"Nobody speaks in {path}: the lips do not move.")
            features = looks(spans, watched, heard if found_by == "sound" else None)
            matching = match(spans, features, [word.label for word in script.words])
            sitting = _labelled(path, takes, script, matching, target, overwrite)
            sitting = replace(sitting, sound_offset=offset)
            if review or matching.divergences:
                sitting = replace(sitting, review=_page(target))
                write_review(
                    _page(target), path, film, sync, watched, spans, script, matching, target
                )
            return sitting
    except ClipError as error:
        raise LipdataError(f"{path}: {error}") from error


def _script(path: Path, speaker: str | None, manifest: Path, overwrite: bool) -> Prompts:
    """Read the prompts, and refuse now what would be refused after the slow work."""
    words, listed = read_prompts(path)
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
    return Prompts(words, speaker or listed)


def _stretch(video: Video, start: float, end: float | None) -> range:
    lasts = video.length / FPS
    first, last = (min(time, lasts) for time in (start, lasts if end is None else end))
    frames = range(max(0, video.frame_at(first)), min(video.frame_at(last), video.length))
    if not frames or start < 0:
        raise LipdataError(f"Nothing lies between --start and --end. The video lasts {lasts:g} s.")
    return frames


def _page(manifest: Path) -> Path:
    return manifest.with_name(f"{manifest.stem}.review.html")


def _labelled(
    video: Path,
    takes: list[Take],
    script: Prompts,
    matching: Matching,
    manifest: Path,
    overwrite: bool,
) -> Sitting:
    labels = [word.label for word in script.words]
    said = [None if prompt is None else labels[prompt] for prompt in matching.prompts]
    source = relative_source(video.parent.resolve() / video.name, manifest.parent.resolve())
    if not matching.divergences:
        takes = [replace(take, label=word) for take, word in zip(takes, said, strict=True)]
        rows = [(source, take.label, script.speaker, take.start, take.end) for take in takes]
        write_table(manifest, ("path", "label", "speaker", "start", "end"), rows, overwrite)
        return Sitting(takes, labels, manifest=manifest)
    takes = [replace(take, guess=word) for take, word in zip(takes, said, strict=True)]
    names = (f"{manifest.stem}.draft{f'-{n}' * (n > 1)}{manifest.suffix}" for n in count(1))
    draft = next(path for path in map(manifest.with_name, names) if not path.exists())
    write_table(
        draft,
        ("take", "path", "label", "guess", "speaker", "start", "end"),
        (
            (number, source, None, take.guess, script.speaker, take.start, take.end)
            for number, take in enumerate(takes, 1)
        ),
    )
    return Sitting(takes, labels, matching.divergences, draft=draft)
