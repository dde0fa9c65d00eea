"""A sitting under way: what to prompt next, and what became of each prompt so far."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from lipdata.pages.server import PageError
from lipdata.recording.folder import RecordingsFolder
from lipdata.recording.judging import Verdict
from lipdata.recording.misreadings import SpokenTake, misread
from lipdata.recording.progress import Progress
from lipdata.sittings.prompt_log import KEPT, REDONE, SKIPPED, Showing, read_log, write_log
from lipdata.sittings.stored_takes import StoredTakes

DOUBTFUL, REJECTED = "doubtful", "rejected"
_MISREAD = "sitting.misread"


@dataclass
class Attempt:
    word: str
    outcome: str
    path: Path | None = None
    verdict: Verdict | None = None


class LiveSitting:
    """A subclass stores what it is told before the queue moves, so a failed write loses nothing."""

    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.attempts: list[Attempt] = []

    @property
    def word(self) -> str:
        if not self.progress.queue:
            raise PageError("refused.stale")
        return self.progress.queue[0]

    def skip(self) -> None:
        """The word stays owed, for another sitting."""
        self.progress.skipped.append(self.word)
        del self.progress.queue[0]

    def redo(self, number: int) -> None:
        attempt = self._attempt(number, KEPT)
        self._disown(number)
        attempt.outcome = REDONE
        self.progress.queue.insert(0, attempt.word)
        self.progress.done -= 1

    def _disown(self, number: int) -> None:
        raise NotImplementedError

    def _count(self, attempt: Attempt) -> None:
        attempt.outcome = KEPT
        self.progress.queue.remove(attempt.word)
        self.progress.done += 1

    def _attempt(self, number: int, outcome: str) -> Attempt:
        if not 0 <= number < len(self.attempts) or self.attempts[number].outcome != outcome:
            raise PageError("refused.stale")
        return self.attempts[number]


class CameraSitting(LiveSitting):
    """The browser films each take."""

    def __init__(self, progress: Progress, folder: RecordingsFolder, stored: StoredTakes) -> None:
        """`stored` must be from before the sitting, or its takes would confirm themselves."""
        super().__init__(progress)
        self._folder, self._stored = folder, stored

    def add_take(self, video: bytes, judge: Callable[[Path], Verdict]) -> None:
        """A take that is not kept leaves its word at the head of the queue."""
        path = self._folder.save(self.progress.speaker, self.word, video)
        verdict = judge(path)
        attempt = Attempt(self.word, DOUBTFUL if verdict.crop else REJECTED, path, verdict)
        if verdict.crop and set(verdict.problems) <= set(self.progress.tolerated):
            attempt.path = self._folder.keep(path)
            self._count(attempt)
        self.attempts.append(attempt)

    def check_words(self) -> None:
        """Prompt again each take that sounds like another word, or unlike its own."""
        if _MISREAD in self.progress.tolerated:
            return
        kept = {
            number: SpokenTake(one.word, one.path, range(*one.verdict.spoken))
            for number, one in enumerate(self.attempts)
            if one.outcome == KEPT and one.path and one.verdict
        }
        for number in misread(kept, self._stored):
            self.redo(number)
            redone = self.attempts[number]
            verdict = redone.verdict and replace(redone.verdict, problems=[_MISREAD])
            self.attempts.append(replace(redone, outcome=DOUBTFUL, verdict=verdict))

    def tolerate(self, number: int) -> None:
        """Keep a doubtful take, and later ones like it. Some flags cannot be mended in the room."""
        attempt = self._attempt(number, DOUBTFUL)
        if not (attempt.path and attempt.verdict and attempt.word in self.progress.queue):
            raise PageError("refused.stale")
        attempt.path = self._folder.keep(attempt.path)
        self.progress.tolerated += attempt.verdict.problems
        self._count(attempt)

    def _disown(self, number: int) -> None:
        if path := self.attempts[number].path:
            self.attempts[number].path = self._folder.discard(path)


class LoggedSitting(LiveSitting):
    """Another camera films the whole sitting, and `segment` finds the takes from this log."""

    def __init__(self, progress: Progress, log: Path) -> None:
        super().__init__(progress)
        self.log = log
        self._showings = (read_log(log) if log.exists() else None) or []
        self.attempts = [Attempt(showing.word, showing.outcome) for showing in self._showings]

    @property
    def answered(self) -> Counter[str]:
        return Counter(showing.word for showing in self._showings if showing.outcome == KEPT)

    def add_showing(self, shown: float, hidden: float, outcome: str) -> None:
        """The times are the browser's, in seconds since the epoch."""
        times = (round(time - self.progress.began, 3) for time in (shown, hidden))
        self._write([*self._showings, Showing(self.word, next(times), next(times), outcome)])
        self.attempts.append(attempt := Attempt(self.word, outcome))
        if outcome == KEPT:
            self._count(attempt)
        elif outcome == SKIPPED:
            self.skip()

    def _disown(self, number: int) -> None:
        showings = self._showings.copy()
        showings[number] = replace(showings[number], outcome=REDONE)
        self._write(showings)

    def _write(self, showings: list[Showing]) -> None:
        write_log(self.log, self.progress.speaker, showings)
        self._showings = showings
