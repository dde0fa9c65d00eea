"""Writing decisions into the shards while the reviewer pauses, and at the end."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from lipdata.curate.decisions import Reviewer
from lipdata.errors import LipdataError

logger = logging.getLogger(__name__)

PAUSE_SECONDS = 5.0


class Settler:
    def __init__(self, reviewer: Reviewer) -> None:
        self._reviewer = reviewer
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None
        if not reviewer.is_settled():  # An earlier review was killed.
            self._postpone()

    @contextmanager
    def deciding(self) -> Iterator[None]:
        """Even a decision that fails may have interrupted the writing of earlier ones."""
        try:
            yield
        finally:
            self._postpone()

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
            if not self._reviewer.is_settled():
                logger.info("Writing the decisions into the shards.")
            self._settle()

    def _postpone(self) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            self._timer = threading.Timer(PAUSE_SECONDS, self._settle)
            self._timer.daemon = True
            self._timer.start()

    def _settle(self) -> None:
        try:
            self._reviewer.settle()
        except (LipdataError, OSError) as error:
            logger.warning(
                "The decisions are stored, but the shards do not show them yet. The next command "
                "that changes the dataset mends that. %s",
                error,
            )
