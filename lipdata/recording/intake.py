"""Bringing the recorded takes into the dataset, by running `prepare` on them."""

import logging
import threading
import time
from pathlib import Path

from lipdata.errors import LipdataError
from lipdata.prepare.options import Execution, Storage
from lipdata.prepare.run import prepare_dataset
from lipdata.recording.folder import RecordingsFolder
from lipdata.recording.volunteers import withdrawn_from
from lipdata.store.metadata import read_metadata

logger = logging.getLogger(__name__)

IDLE_SECONDS = 15.0
"""With no take for this long the sitting is paused or its tab is closed, so the cores are free."""


class Intake:
    """It runs whenever the sitting is idle, and at the start for takes that a killed run left."""

    def __init__(
        self,
        dataset: Path,
        folder: RecordingsFolder,
        vocabulary: str | Path | None,
        workers: int | None,
        audio: bool | None,
    ) -> None:
        self._dataset, self._folder = dataset, folder
        self._vocabulary, self._execution = vocabulary, Execution(workers)
        self._storage = Storage(audio=audio)
        self._changes, self._changes_stored = 1, 0
        self._due = time.monotonic()
        self._running, self._closed = threading.Lock(), threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run_when_idle, daemon=True).start()

    def held(self) -> threading.Lock:
        """Hold it to write to the dataset, which takes one writer at a time."""
        return self._running

    def note_change(self) -> None:
        self._due = time.monotonic() + IDLE_SECONDS
        self._changes += 1

    def run(self) -> None:
        """Returns once the dataset agrees with the folder."""
        with self._running:
            if (changes := self._changes) == self._changes_stored:
                return
            if self._folder.write_manifest(withdrawn_from(self._dataset).includes):
                prepare_dataset(
                    self._folder.manifest,
                    self._dataset,
                    read_metadata(self._dataset).crop,
                    storage=self._storage,
                    execution=self._execution,
                    vocabulary=self._vocabulary,
                    same_speakers=True,  # They were chosen from the roster.
                )
            self._changes_stored = changes

    def close(self) -> None:
        self._closed.set()
        self.run()

    def _run_when_idle(self) -> None:
        while not self._closed.wait(0.25):
            if time.monotonic() >= self._due:
                try:
                    self.run()
                except (LipdataError, OSError) as error:
                    logger.warning("The takes are saved, but not in the dataset yet. %s", error)
                    self._due = time.monotonic() + IDLE_SECONDS
