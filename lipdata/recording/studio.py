"""One run of `record`: a dataset, its recordings, and one sitting at a time."""

import secrets
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lipdata.errors import DatasetError, LipdataError, quoted
from lipdata.pages.server import PageError
from lipdata.recording.folder import RecordingsFolder
from lipdata.recording.intake import Intake
from lipdata.recording.judging import Judge
from lipdata.recording.progress import Progress, read_progress, save_progress
from lipdata.recording.sitting import CameraSitting, LiveSitting, LoggedSitting
from lipdata.recording.volunteers import enrol_volunteer, withdrawn_from
from lipdata.settings import EXTERNAL, CropSettings
from lipdata.sittings.coverage import Coverage, coverage
from lipdata.sittings.prompts import prompt_order
from lipdata.sittings.stored_takes import StoredTakes
from lipdata.store.metadata import DatasetMetadata, is_dataset, read_metadata
from lipdata.store.words import Word
from lipdata.store.writer import Writer, check_can_create
from lipdata.vocabulary import read_vocabulary


class Studio:
    """Requests come on several threads, so those that change the sitting hold `lock`."""

    def __init__(
        self,
        dataset: Path,
        recordings: Path,
        vocabulary: str | Path | None,
        takes: int,
        workers: int | None,
        audio: bool | None,
    ) -> None:
        self.dataset, self.folder = dataset, RecordingsFolder(recordings)
        self._vocabulary, self._takes = vocabulary, takes
        words = _words(dataset, vocabulary)
        self.words: dict[str, Word] = {}
        """Read for each sitting, as the plan is, since the vocabulary may grow meanwhile."""
        self.crop = _crop_settings(dataset)
        self.folder.check(dataset, not is_dataset(dataset))
        self.judge = Judge(self.crop)
        if not is_dataset(dataset):
            labels = [word.label for word in words if not word.optional]
            new = DatasetMetadata(self.crop, labels=labels, vocabulary=words)
            with Writer(dataset, new) as writer:
                writer.commit()
        if not self.folder.progress.exists():
            save_progress(self.folder.progress, None)
        self.unfinished = read_progress(self.folder.progress)
        self.sitting: LiveSitting | None = None
        self.turn = ""
        """Changes with the sitting. A page sends it back, so a take meets the word it saw."""
        self.lock = threading.RLock()
        self.stores_audio = audio
        self.intake = Intake(dataset, self.folder, vocabulary, workers, audio)

    def plan(self, speakers: list[str]) -> Coverage:
        self.intake.run()
        return coverage(self.dataset, self._vocabulary, speakers, self._takes)

    def begin(self, name: str, is_new: bool, has_camera: bool) -> None:
        """Resumes the unfinished sitting, if it is this volunteer's and is filmed the same way."""
        with self.lock:
            with self.intake.held():
                speaker = enrol_volunteer(self.dataset, name, is_new)
            progress = self.unfinished
            if progress and (progress.speaker, progress.log is None) != (speaker, has_camera):
                progress = None
            if not (progress and self.sitting):
                self.sitting = self._new_sitting(speaker, has_camera, progress)
            self._note_change()

    @contextmanager
    def changing(self, turn: str) -> Iterator[LiveSitting]:
        with self.lock:
            if self.sitting is None or turn != self.turn:
                raise PageError("refused.stale")
            if withdrawn_from(self.dataset).includes(speaker := self.sitting.progress.speaker):
                raise PageError("refused.withdrawn", name=speaker)
            yield self.sitting
            self.intake.note_change()
            self._note_change()

    def end(self, turn: str) -> None:
        """Returns when every take is in the dataset. A take may still be redone after it."""
        with self.lock:
            if turn != self.turn:
                raise PageError("refused.stale")
            self.intake.run()
            save_progress(self.folder.progress, None)
            self.unfinished = None

    def _new_sitting(
        self, speaker: str, has_camera: bool, progress: Progress | None
    ) -> LiveSitting:
        plan = self.plan([speaker])
        self.words |= {word.label: word for word in _words(self.dataset, self._vocabulary)}
        owed = Counter({gap.word: gap.missing for gap in plan.gaps})
        if progress is None:
            if not owed:
                raise PageError("refused.nothing_owed", name=speaker)
            progress = Progress(speaker, prompt_order(plan, secrets.randbits(32)))
            if not has_camera:
                log = self.folder.new_log(speaker).relative_to(self.folder.root)
                progress.log, progress.began = log.as_posix(), time.time()
        if progress.log is None:
            progress.catch_up(owed)
            stored = StoredTakes(self.dataset, speaker, set(progress.queue))
            return CameraSitting(progress, self.folder, stored)
        sitting = LoggedSitting(progress, self.folder.root / progress.log)
        progress.catch_up(owed - sitting.answered)
        return sitting

    def _note_change(self) -> None:
        self.turn = secrets.token_hex(8)
        self.unfinished = self.sitting.progress if self.sitting else None
        with suppress(OSError):  # The take itself is saved, and `catch_up` will count it.
            save_progress(self.folder.progress, self.unfinished)


def _words(dataset: Path, vocabulary: str | Path | None) -> list[Word]:
    check_can_create(dataset)
    origin = vocabulary or (dataset if is_dataset(dataset) else None)
    if not (words := read_vocabulary(origin) if origin else []):
        raise LipdataError(
            f"{dataset} has no words yet. Give them with --vocab FILE, or try the built-in ones: "
            f"`lipdata record {quoted(dataset)} --vocab databox20`."
        )
    return words


def _crop_settings(dataset: Path) -> CropSettings:
    crop = read_metadata(dataset).crop if is_dataset(dataset) else CropSettings()
    if crop.precropped or crop.landmarker == EXTERNAL:
        raise DatasetError(
            f"{dataset} holds crops that another tool made, which new takes would not match. "
            "Record into a new dataset."
        )
    return crop
