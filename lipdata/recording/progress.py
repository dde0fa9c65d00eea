"""How far a sitting has come, kept on disk so that it resumes after a kill."""

import json
from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path

from lipdata.disk.files import write_json


@dataclass
class Progress:
    speaker: str
    queue: list[str]
    """The words still to prompt, the next one first."""
    done: int = 0
    skipped: list[str] = field(default_factory=list)
    tolerated: list[str] = field(default_factory=list)
    """The problems with which takes are kept all the same."""
    log: str | None = None
    """Where another camera films, the path of the prompts' log in the recordings folder."""
    began: float = 0
    """The log's zero, in seconds since the epoch."""

    def catch_up(self, owed: Counter[str]) -> None:
        """The takes on disk are the truth, since a kill may come between a take and this file."""
        wanted, queued = owed - Counter(self.skipped), Counter(self.queue)
        for word in (queued - wanted).elements():
            self.queue.remove(word)
            self.done += 1
        self.queue[:0] = (wanted - queued).elements()


def save_progress(path: Path, progress: Progress | None) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_json(path, progress and asdict(progress), indent=None)


def read_progress(path: Path) -> Progress | None:
    """A damaged file costs only the order of the prompts."""
    try:
        return Progress(**json.loads(path.read_bytes()))
    except (FileNotFoundError, TypeError, ValueError):
        return None
