"""Reading where each read waits, and from copies on a node's own disk."""

import shutil
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import torch

import lipdata
from lipdata.store import clip_reader, local_copies
from lipmodels import loading


def pixels(data):
    return [data.frames(position).tobytes() for position in range(len(data))]


def copies_in(scratch):
    return sorted(path.name for path in scratch.rglob("*") if path.suffix in (".tar", ".h5"))


def test_reads_that_wait_are_made_side_by_side(shared_dataset, monkeypatch):
    data = lipdata.open(shared_dataset)
    batches = np.random.default_rng(0).integers(len(data), size=(30, 4))
    loader = loading.Loader(data, data.labels, torch.device("cpu"))
    expected = list(loader.load(batches))
    read, threads = clip_reader.read_extents, set()

    def slowly(*arguments):
        threads.add(threading.get_ident())
        time.sleep(0.05)
        return read(*arguments)

    monkeypatch.setattr(clip_reader, "read_extents", slowly)
    for batch, same in zip(loader.load(batches), expected, strict=True):
        assert torch.equal(batch.frames, same.frames)
    assert len(threads) > 16

    def failing_at_last(*arguments):
        if len(threads) > 16:
            raise OSError("the network is down")
        return slowly(*arguments)

    threads.clear()
    monkeypatch.setattr(clip_reader, "read_extents", failing_at_last)
    with pytest.raises(lipdata.LipdataError, match="the network is down"):
        list(loader.load(batches))


def test_little_memory_means_fewer_batches_ahead(shared_dataset, monkeypatch):
    data = lipdata.open(shared_dataset)
    monkeypatch.setattr(loading, "available_memory", lambda: 2**20)
    batches = iter(np.zeros((10, 4), int))
    next(loading.Loader(data, data.labels, torch.device("cpu")).load(batches))
    assert len(list(batches)) == 8


def test_ranks_share_one_copy_and_the_last_deletes_it(dataset, tmp_path, monkeypatch):
    data, scratch, copied = lipdata.open(dataset), tmp_path / "scratch", []
    expected, meeting, seen = pixels(data), threading.Barrier(3, timeout=60), []
    monkeypatch.setattr(local_copies, "copy_file", lambda *f: copied.append(shutil.copyfile(*f)))

    def rank():
        with data.copied_to(scratch) as near:
            if meeting.wait() == 0:
                shutil.rmtree(dataset / "shards")
            meeting.wait()
            seen.append(pixels(near))

    ranks = [threading.Thread(target=rank) for _ in range(3)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, ranks))
    assert seen == [expected] * 3
    assert (len(copied), copies_in(scratch)) == (3, [])


def test_only_intact_shards_that_are_needed_are_copied(dataset, tmp_path):
    data, scratch = lipdata.open(dataset), tmp_path / "scratch"
    with data[:1].copied_to(scratch) as near:
        [name] = copies_in(scratch)
        next(scratch.rglob(name)).write_bytes(b"damaged")
        assert pixels(near) == pixels(data[:1])
    (dataset / "shards" / name).write_bytes(b"damaged")
    with pytest.raises(lipdata.LipdataError, match="checksum"), data.copied_to(scratch):
        pass
    assert copies_in(scratch) == []


def test_erased_clips_do_not_linger_in_a_copy(dataset, tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    monkeypatch.setattr(local_copies, "_SECONDS_BETWEEN_CHECKS", 0.02)
    with lipdata.open(dataset).copied_to(scratch) as near:
        lipdata.remove(dataset, lipdata.Selection(["s1"]))
        deadline = time.monotonic() + 60
        while set(copies_in(scratch)) - set(copies_in(dataset)):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        speakers = near.column("speaker")
        assert near[speakers.index("s2")].speaker == "s2"
        with pytest.raises(lipdata.LipdataError, match="erased"):
            near[speakers.index("s1")]


KILLED = """
import os, sys, lipdata
with lipdata.open(sys.argv[1]).copied_to(sys.argv[2]):
    os._exit(0)
"""


def test_the_next_job_deletes_what_a_killed_one_left(shared_dataset, dataset, tmp_path):
    scratch = tmp_path / "scratch"
    subprocess.run([sys.executable, "-c", KILLED, shared_dataset, scratch], check=True)
    assert len(copies_in(scratch)) == 3
    with lipdata.open(dataset)[:1].copied_to(scratch):
        assert len(copies_in(scratch)) == 1
