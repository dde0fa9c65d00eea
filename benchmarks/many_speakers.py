"""`validate` and `split` on a synthetic index of LRW's size. See docs/benchmarks.md.

python benchmarks/many_speakers.py DATA [CLIPS]

CLIPS must be at least 40,000. With fewer, `split` would sort shards that lack the imitated clips.
"""

import json
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from measuring import measure, row
from validation import digits_with_copies, score

from lipdata.dedup import fingerprint
from lipdata.store import index
from lipdata.store.writer import Writer

LRW_CLIPS, WORDS, SPEAKERS_WITH_COPIES = 540_000, 500, 10
COMMAND = """
import functools, pyarrow.compute as pc
from lipcli.main import main
from lipdata.store.columns import IndexColumns
IndexColumns.ids = functools.cached_property(
    lambda self: pc.utf8_slice_codeunits(self.index.read(["id"])[0], 0, 20)
)
IndexColumns.ids.__set_name__(IndexColumns, "ids")
main()
"""
"""`lipdata`, with a reader that accepts the real clip behind an imitated one's longer id."""


def imitation(model, number, chance):
    """Another speaker, whose takes are exactly as alike as the real man's.

    His look is moved and his motion scrambled. His rows point at the real clips, so that comparing
    their frames costs and decides what it would.
    """
    offset = chance.normal(0, 12, fingerprint.HEADER["look"].shape)
    mask = np.uint32(chance.integers(2**fingerprint.BITS))
    stored = model["motion"].to_pylist()
    headers = np.frombuffer(
        b"".join(p[: fingerprint.HEADER.itemsize] for p in stored), fingerprint.HEADER
    )
    headers = headers.copy()
    headers["look"] = np.clip(headers["look"] + offset.round(), -127, 127)
    words = (np.frombuffer(p, "<u4", offset=fingerprint.HEADER.itemsize) ^ mask for p in stored)
    first_word = 10 * number % WORDS
    labels = model["label"].combine_chunks().dictionary_encode().indices.to_pylist()
    columns = {
        "id": [f"{clip}{number:04d}" for clip in model["id"].to_pylist()],
        "motion": [h.tobytes() + w.tobytes() for h, w in zip(headers, words, strict=True)],
        "speaker": [f"s{number}"] * len(model),
        "declared": [{0: "test", 1: "val"}.get(number % 10, "train")] * len(model),
        "source": [f"s{number}:{source}" for source in model["source"].to_pylist()],
        "label": [f"W{first_word + label}" for label in labels],
        "content": [chance.bytes(32).hex() for _ in stored],
        "crc32": chance.integers(0, 2**32, len(model)),
    }
    merged = {name: columns.get(name, model[name]) for name in model.column_names}
    return pa.table(merged).cast(index.SCHEMA)


def enlarge(dataset, clips):
    """Replace the digits' index with one of many speakers. Returns its sources."""
    chance = np.random.default_rng(0)
    with Writer(dataset) as writer, writer.transaction() as transaction:
        stored, metadata = transaction.read(), transaction.metadata
        originals = stored.filter(["~" not in s for s in stored["source"].to_pylist()])
        table = pa.concat_tables(
            imitation(stored if n < SPEAKERS_WITH_COPIES else originals, n, chance)
            for n in range(clips // len(originals))
        )
        transaction.replace_rows(table)
        metadata.add_labels(f"W{word}" for word in range(WORDS))
        # With their full sizes, the shards are too large for `split` to sort, as LRW's are.
        counts = Counter(table["shard"].to_pylist())
        metadata.shards = [
            replace(s, count=counts[s.name], bytes=s.bytes * counts[s.name] // s.count)
            for s in metadata.shards
        ]
    return table["source"].to_pylist()


def timed(what, limit, *arguments):
    run = measure(sys.executable, "-c", COMMAND, *arguments, "--json")
    row(what, f"{run.seconds:.0f} s, {run.megabytes:.0f} MB", f"{limit} s", run.seconds < limit)
    return json.loads(run.output)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        digits = digits_with_copies(Path(sys.argv[1]), Path(temporary)).path
        sources = enlarge(digits, int(sys.argv[2]) if sys.argv[2:] else LRW_CLIPS)
        size = f"{len(sources):,} clips"
        result = timed(f"{size}: validate", 60, "validate", digits)
        score(size, sources, result["findings"])
        row(f"{size}: not checked", ", ".join(gap["check"] for gap in result["not_checked"]))
        for by in ("speaker", "clip"):
            timed(f"{size}: split by {by}", 90, "split", digits, "--by", by, "--name", by)
