"""Noticing a source file that was edited, and yet has the size and date that it had."""

import numpy as np

from lipdata.prepare.source import Source
from lipdata.progress import progress_bar
from lipdata.store import index
from lipdata.store.transaction import Transaction

_COLUMNS = ("id", "folder", "source", "size", "modified", "content")


def forget_dates_of_edited(transaction: Transaction, source: Source, folder: int) -> None:
    """The takes of such a file lose its date, so that the comparison goes by their checksum.

    Only files whose inodes have changed since the last `prepare` are read. Copying a file or
    changing its permissions does that too.
    """
    inputs, marks = source.inputs, transaction.metadata.folders[folder].last_changed
    latest = int(inputs.changed.max(initial=0))
    mark = marks.get(source.key, latest)
    positions = np.flatnonzero(inputs.changed > mark).tolist()
    touched = {inputs.recordings[n].source: n for n in positions}
    suspects = [
        (clip_id, touched[path], content)
        for clip_id, own, path, *state, content in index.tuples(
            transaction.where("source", touched, _COLUMNS), _COLUMNS
        )
        if own == folder and content and tuple(state) == inputs.state(touched[path])
    ]
    edited = {}
    with progress_bar(len(suspects), "Checking", "clip", transient=True) as bar:
        for clip_id, position, content in suspects:
            if inputs.content(position) not in (content, None):
                edited[clip_id] = {"modified": None}
            bar.update()
    transaction.update(edited)
    if not source.subfolder:
        marks[source.key] = latest
