"""Progress bars. They show when the `lipdata` logger reports information, as commands do."""

import logging
import sys

from tqdm import tqdm

_LOG_FILE_SECONDS = 30


def progress_bar(total: int, title: str, unit: str, transient: bool = False) -> tqdm:
    """A `transient` bar is wiped when done. A log file gets one only if the work is slow."""
    terminal = sys.stderr.isatty()
    return tqdm(
        total=total,
        desc=title,
        unit=unit,
        disable=not (total and logging.getLogger("lipdata").isEnabledFor(logging.INFO)),
        leave=not (transient and terminal),
        delay=_LOG_FILE_SECONDS if transient and not terminal else 0,
        mininterval=0.2 if terminal else _LOG_FILE_SECONDS,
        maxinterval=2 * _LOG_FILE_SECONDS,
    )
