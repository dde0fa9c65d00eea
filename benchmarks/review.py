"""How long the review page's server takes to answer, on the report's 16,000 clips.

python benchmarks/review.py DATA [SPEAKERS]

Figures are CPU seconds of this process, which is both the server and its client. Before the
decisions are timed, a fifth of the clips are given an earlier one.
"""

import copy
import json
import statistics
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

from measuring import row
from report import SPEAKERS, build

import lipdata
from lipdata.curate.decisions import Decision, Reviewer
from lipdata.review import settling
from lipdata.review.server import ReviewServer
from lipdata.store.writer import Writer

CLIPS_TIMED = 9


def timed(what, work, cases=(None,), target=None):
    times = []
    for case in cases:
        started = time.process_time()
        work(case)
        times.append(time.process_time() - started)
    seconds = statistics.median(times)
    row(what, f"{seconds:.2f} s", *([f"{target} s", seconds < target] if target else []))


def accept_many(dataset, ids):
    Reviewer(dataset).decide(ids[0], Decision("accepted"))
    with Writer(dataset) as writer, writer.transaction() as transaction:
        reviews = transaction.edits.reviews
        reviews.update({key: copy.deepcopy(reviews[ids[0]]) for key in ids})
        transaction.apply_edits()


def figures(dataset):
    settling.PAUSE_SECONDS = 3600
    data = lipdata.open(dataset)
    ids = data.column("id")
    accept_many(dataset, ids[::5])
    clips, server = ids[1::5][:CLIPS_TIMED], ReviewServer(dataset)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def call(path, body=None):
        sent = body and json.dumps(body).encode()
        headers = {"Content-Type": "application/json"}
        return json.load(opener.open(urllib.request.Request(server.address + path, sent, headers)))

    def decide(**decision):
        def work(clip):
            call(f"clips/{clip}/decide", decision | {"version": call(f"clips/{clip}")["version"]})

        return work

    def preview(clip):
        call(f"clips/{clip}/preview", {"span": [1, 1.4]})

    def find_copies(_):
        while call("lists/copies")["clips"] is None:
            pass

    timed(f"list {len(ids):,} clips", lambda _: call("lists/all"), target=1)
    timed("show a clip", lambda clip: call(f"clips/{clip}"), clips, target=0.2)
    timed("its source, 360x288", lambda clip: call(f"clips/{clip}/excerpt"), clips, target=1)
    timed("crop a moved window", preview, clips, target=0.5)
    timed("accept, and show a clip", decide(verdict="accepted"), clips, target=0.5)
    timed("correct a speaker, and show a clip", decide(speaker="s1"), clips, target=1)
    timed("set aside, and show a clip", decide(verdict="set_aside"), clips, target=0.5)
    timed(f"write {CLIPS_TIMED} clips' decisions into the shards", lambda _: server.close())
    server = ReviewServer(dataset)
    timed("first list of copies", find_copies)
    server.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        count = int(sys.argv[2]) if sys.argv[2:] else SPEAKERS
        dataset = build(Path(sys.argv[1]) / "grid", Path(temporary), count)
        lipdata.make_split(dataset)
        figures(dataset)
