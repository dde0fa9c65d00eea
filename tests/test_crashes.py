"""Kill a command, or fill the disk, at each write, sync, rename and deletion."""

import errno
import io
import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from functools import partial
from itertools import product
from pathlib import Path

import psutil
import pytest
from checks import contents, shards

import lipdata
from lipdata import Selection
from lipdata.store.edits import Edits
from lipdata.store.writer import Writer


class WatchedFile(io.FileIO):
    """Reports in the middle of each write, so that a fault leaves half of it."""

    report = None

    def write(self, data):
        data = memoryview(data).cast("B")
        done = super().write(data[: len(data) // 2])
        self.report()
        return done + super().write(data[done:])


@contextmanager
def at_every_step(report):
    """Call `report` whenever the product is about to change the disk."""
    real_open, one_at_a_time = Path.open, threading.RLock()

    def step(call, *arguments, **options):
        with one_at_a_time:  # `convert` writes from two threads.
            return call(*arguments, **options)

    def watched_open(path, mode="r", buffering=-1, encoding=None, errors=None, newline=None):
        if not set(mode) & set("w+") or path.suffix == ".progress":
            return real_open(path, mode, buffering, encoding, errors, newline)
        raw = WatchedFile(path, mode.replace("b", ""))
        raw.report = partial(step, report)
        file = (io.BufferedRandom if "+" in mode else io.BufferedWriter)(raw, 2**20)
        return file if "b" in mode else io.TextIOWrapper(file, encoding, errors, newline)

    def reporting(call):
        def reported(target, *arguments, **options):
            if isinstance(target, int) or os.path.exists(target):
                report(deleting=call.__name__ == "unlink")
            return call(target, *arguments, **options)

        return partial(step, reported)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "open", watched_open)
        for name in ("fsync", "replace", "unlink"):
            patch.setattr(os, name, reporting(getattr(os, name)))
        yield


@pytest.fixture(
    params=[
        *product(["prepare", "remove"], ["webdataset", "hdf5"]),
        *product(["convert", "grow", "merge", "relabel", "repair"], ["webdataset"]),
        *product(["follow", "join", "withdraw", "roster", "split", "drop"], ["webdataset"]),
    ],
    ids="-".join,
)
def command(request, prepare, videos, tmp_path, monkeypatch):
    """The command, and the folder that it starts from (None for a new one)."""
    name, storage = request.param[0], lipdata.Storage(request.param[1])
    monkeypatch.setattr(os, "fsync", lambda _: None)  # still a step, but no wait for the disk
    for video in [*videos.glob("*/*_02.mp4"), videos / "wu/s3_01.mp4"]:
        video.unlink()
    # Tracking is not under test, and would be repeated thousands of times.
    crop_of = lipdata.Cropper(lipdata.CropSettings(frames=2))
    crops = {video.name + video.parent.name: crop_of(video) for video in videos.rglob("*.mp4")}
    monkeypatch.setattr(
        "lipdata.prepare.worker._Source._crop",
        lambda _, item, __: crops[Path(item.recording.path).name + item.recording.label],
    )
    monkeypatch.setattr("lipdata.store.receipts.SHARD_BYTES", 40_000)
    monkeypatch.setattr("lipdata.store.writer._COMMIT_SECONDS", 0)

    def run_prepare(folder, source=videos):
        prepare(source, folder, lipdata.CropSettings(frames=2), storage=storage, yes=True)

    first, second = tmp_path / "first", tmp_path / "second"
    (videos / "wu").rename(tmp_path / "wu")
    run_prepare(first)
    (tmp_path / "wu").rename(videos / "wu")
    (videos / "wu/empty.mp4").touch()
    run_prepare(second)
    if name in ("convert", "merge", "follow", "join", "drop"):
        lipdata.make_split(second, lipdata.SplitOptions((2, 1)))
    if name == "follow":
        (videos / "ma/s1_01.mp4").rename(videos / "wu/s1_02.mp4")
        for video in videos.glob("*/s2_*"):
            video.rename(video.with_name(video.name.replace("s2", "s7")))
    (tmp_path / "roster.csv").write_text("speaker,aliases,sex\nP1,s1;s2,f")
    if name == "repair":
        shards(second)[0].write_bytes(b"")
    return {
        "prepare": (run_prepare, None),
        "grow": (run_prepare, first),
        "convert": (
            lambda folder: lipdata.convert(
                second, folder, lipdata.Storage(compress=True), shard_clips=4
            ),
            None,
        ),
        "merge": (lambda folder: lipdata.merge([first, second], folder, same_speakers=True), None),
        "remove": (
            lambda folder: lipdata.remove(folder, Selection(speakers=["s1", "s3"], labels=["ma"])),
            second,
        ),
        "relabel": (
            lambda folder: lipdata.relabel(folder, Selection(clips=["ma/s1_01.mp4"]), label="new"),
            second,
        ),
        "repair": (lipdata.repair, second),
        "follow": (run_prepare, second),
        "join": (
            lambda folder: lipdata.relabel(folder, Selection(["s2", "s3"]), speaker="s1"),
            second,
        ),
        "withdraw": (lambda folder: lipdata.remove(folder, Selection(["s2"])), second),
        "roster": (lambda folder: lipdata.import_speakers(folder, tmp_path / "roster.csv"), second),
        "split": (lambda folder: lipdata.make_split(folder, lipdata.SplitOptions((2, 1))), second),
        "drop": (lambda folder: lipdata.drop_split(folder, "default"), second),
    }[name]


def fresh(start, folder):
    shutil.rmtree(folder, ignore_errors=True)
    return shutil.copytree(start, folder) if start else folder


def everything(folder):
    data, withdrawals = lipdata.open(folder), Edits.read(folder).withdrawals
    return *contents(folder), data.split_name, data.fingerprint, data.metadata.people, withdrawals


def assert_recovers(run, folder, expected):
    if (folder / "dataset.json").exists() and run is not lipdata.repair:
        data = lipdata.open(folder)
        assert len(list(data)) == len(data)
    run(folder)
    assert everything(folder) == expected
    assert lipdata.verify(folder) == []
    assert sum(shard.count for shard in lipdata.open(folder).metadata.shards) == len(expected[0])
    assert len(shards(folder)) == len(lipdata.open(folder).metadata.shards)
    assert not [*folder.glob(".work/*"), *folder.glob("*.partial")]


def without_scratch(state):
    return {path: data for path, data in state.items() if path.suffix not in (".partial", ".lease")}


def test_a_kill_at_any_step(command, tmp_path):
    """A copy of the folder at a step is what a kill at that step would leave."""
    run, start = command
    folder = fresh(start, tmp_path / "unbroken")
    states = []

    def remember(deleting=False):
        state = {
            path.relative_to(folder): path.read_bytes()
            for path in folder.rglob("*")
            if path.is_file()
        }
        # Of states that differ only in a scratch file, which nothing reads, the last will do.
        if states and without_scratch(states[-1]) == without_scratch(state):
            states.pop()
        states.append(state)

    with at_every_step(remember):
        run(folder)
    assert len(states) > 3
    expected = everything(folder)
    dead = subprocess.Popen([sys.executable, "-c", ""])
    dead.wait()
    for state in states:
        killed = fresh(None, tmp_path / "killed")
        for path, data in state.items():
            (killed / path).parent.mkdir(parents=True, exist_ok=True)
            (killed / str(path).replace(f"~{os.getpid()}~", f"~{dead.pid}~")).write_bytes(data)
        assert_recovers(run, killed, expected)


def test_a_full_disk_throughout(command, tmp_path):
    """Saving a file takes four steps, so every fifth meets each of them in turn."""
    run, start = command
    steps = 0

    def count(deleting=False):
        nonlocal steps
        steps += not deleting
        if steps > room and not deleting:
            raise OSError(errno.ENOSPC, "No space left on device")

    room = float("inf")
    with at_every_step(count):
        run(unbroken := fresh(start, tmp_path / "unbroken"))
    expected = everything(unbroken)
    for room in range(0, steps, 5):  # noqa: B007 (`count` reads it)
        folder, steps = fresh(start, tmp_path / "full"), 0
        with at_every_step(count), pytest.raises(OSError, match="No space"):
            run(folder)
        assert_recovers(run, folder, expected)


def test_a_real_kill_leaves_no_lock_and_no_worker(prepare, videos, tmp_path):
    for number in range(60):
        shutil.copy(videos / "ma/s1_01.mp4", videos / f"ma/s1_1{number}.mp4")
    folder = tmp_path / "out"
    process = psutil.Popen(
        [sys.executable, "-m", "lipcli", "prepare", videos, folder, "--workers", "2"],
        stderr=subprocess.DEVNULL,
    )
    while not list(folder.glob(".work/*.receipt")):
        assert process.poll() is None
        time.sleep(0.01)
    workers = process.children(recursive=True)
    process.kill()
    process.wait()
    time.sleep(1)
    for worker in workers:
        with suppress(psutil.NoSuchProcess):
            assert worker.status() == psutil.STATUS_ZOMBIE
    outcome = prepare(videos, folder)
    assert outcome.clips == 72
    assert outcome.unchanged > 0
    assert lipdata.verify(folder) == []


def test_a_second_writer_is_refused_but_not_a_reader(cli, videos, dataset):
    with Writer(dataset):
        assert "is writing" in cli("prepare", videos, dataset, status=1).stderr
        assert "is writing" in cli("remove", dataset, "--speaker", "s1", "--yes", status=1).stderr
        cli("verify", dataset)


def test_another_machines_lock_lapses(prepare, videos, dataset):
    lock = dataset / ".work/write~job~another-node~1~0~token.lease"
    lock.touch()
    with pytest.raises(lipdata.LipdataError, match="another-node"):
        prepare(videos, dataset)
    os.utime(lock, (time.time() - 100,) * 2)
    assert prepare(videos, dataset).unchanged == 12


def test_a_writer_that_lost_its_lock_commits_nothing(dataset):
    with Writer(dataset) as writer:
        next(dataset.glob(".work/write~*")).unlink()
        with (
            pytest.raises(lipdata.LipdataError, match="lapsed"),
            writer.transaction() as transaction,
        ):
            transaction.metadata.add_labels(["late"])
    assert "late" not in lipdata.open(dataset).labels
