"""Progress bars. They show when the `lipdata` logger reports information, as commands do."""

import logging
import sys

from tqdm import tqdm


def progress_bar(total: int, title: str, unit: str) -> tqdm:
    shown = total > 0 and logging.getLogger("lipdata").isEnabledFor(logging.INFO)
    interval = 0.2 if sys.stderr.isatty() else 30  # a log file needs few lines
    return tqdm(
        total=total, desc=title, unit=unit, disable=not shown, mininterval=interval, maxinterval=60
    )
