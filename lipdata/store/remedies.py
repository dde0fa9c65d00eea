"""What to do about a damaged dataset."""

from pathlib import Path

from lipdata.disk.locations import is_remote
from lipdata.errors import quoted


def repair_remedy(dataset: Path) -> str:
    if is_remote(dataset):
        return f"Run `lipdata verify {quoted(dataset)}`, and upload the files that it names again."
    return f"Run `lipdata verify {quoted(dataset)} --repair`."
