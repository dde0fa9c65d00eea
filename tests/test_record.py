"""`record`'s server: what is prompted, what is kept, and what survives."""

import errno
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack
from datetime import date
from pathlib import Path

import av
import numpy as np
import pytest
from recordings import face, placed, spoken
from studio import FRAMES, MIDDLE, Page, RefusedError, dark, faceless, good, pictures, webm

import lipdata
from lipdata.recording import intake, record
from lipdata.sittings.prompt_log import read_log


@pytest.fixture
def serve(tmp_path):
    """Starts a server on an empty folder. Any earlier one stops as on Ctrl+C."""
    with ExitStack() as running:

        def start(words=("太阳", "飞机"), takes=1, **options):
            running.close()
            (tmp_path / "words.txt").write_text("\n".join(words), encoding="utf-8")
            server = record(tmp_path / "data", tmp_path / "words.txt", takes, workers=0, **options)
            return Page(running.enter_context(server).address)

        yield start


def stored(dataset):
    return Counter((clip.speaker, clip.label) for clip in lipdata.open(dataset))


def test_only_good_takes_enter_the_dataset_now_or_later(serve, prepare, cli, tmp_path):
    page = serve().begin("s1", is_new=True)
    first = page.word
    assert page.state["prompt"]["pinyin"] in ("tài yáng", "fēi jī")
    assert page.change("take", faceless())["verdict"]["problems"] == ["reason.no_face"]
    doubtful = page.change("take", dark())
    assert (doubtful["outcome"], page.word) == ("doubtful", first)
    assert "flag.dark" in doubtful["verdict"]["problems"]
    flubbed = page.change("take", good(0))
    assert (flubbed["outcome"], flubbed["verdict"]["crop"]["frames"]) == ("kept", 29)
    page.change("redo", attempt=flubbed["number"])
    assert page.word == first
    page.change("take", good(1))
    page.change("take", good(2))
    assert page.word is None
    page.change("end")

    data, folder = lipdata.open(tmp_path / "data"), tmp_path / "data-recordings"
    assert stored(data.path) == {("s1", "太阳"): 1, ("s1", "飞机"): 1}
    assert not data.rejected
    assert data.roster.find("s1").attributes == {"consent": date.today().isoformat()}
    assert cli("coverage", data.path, "--takes", 1, "--json")["missing"] == 0
    with av.open(str(folder / data[0].source)) as source:
        assert (source.streams.video[0].width, len(source.streams.audio)) == (176, 1)
        assert source.duration > 1e6
    for number, source in enumerate((folder, folder / "takes.csv")):
        prepare(source, tmp_path / f"again{number}")
        prepare(source, data.path)
        for again in map(lipdata.open, (tmp_path / f"again{number}", data.path)):
            assert {(c.label, c.speaker, c.frames.tobytes()) for c in again} == {
                (c.label, c.speaker, c.frames.tobytes()) for c in data
            }


def test_a_take_that_is_redone_after_it_was_stored_is_set_aside(serve, tmp_path):
    page = serve(["太阳"]).begin("s1", is_new=True)
    page.change("take", good(0))
    page.change("end")
    [first] = lipdata.open(tmp_path / "data")
    page.change("redo", attempt=0)
    page.change("take", good(1))
    serve(["太阳"])
    [second] = lipdata.open(tmp_path / "data")
    assert second.id != first.id


def test_a_flag_can_be_tolerated_and_a_word_skipped(serve, tmp_path):
    page = serve(takes=2).begin("s1", is_new=True)
    skipped = page.word
    page.change("skip")
    page.change("keep", attempt=page.change("take", dark())["number"])
    assert page.change("take", faceless())["outcome"] == "rejected"
    assert page.change("take", webm(pictures(1) // 4))["outcome"] == "kept"
    page.change("take", good())
    page.change("end")
    assert sum("dark" in clip.flags for clip in lipdata.open(tmp_path / "data")) == 2
    assert (page.begin("s1").word, page.state["total"]) == (skipped, 1)


def test_a_misread_word_is_prompted_again_and_the_sound_can_be_stored(serve, tmp_path):
    def say(word, take):
        page.change("take", webm(pictures(take, word), spoken(FRAMES, word, MIDDLE, pitches[word])))

    pitches = {"ma": 130, "wu": 260}
    page = serve(list(pitches), takes=4, audio=True).begin("s1", is_new=True)
    first = page.word
    say(*pitches.keys() - {first}, 0)
    for take in range(1, 8):
        say(page.word, take)
    assert page.change("check")["verdict"]["problems"] == ["sitting.misread"]
    assert (page.word, page.state["done"]) == (first, 7)
    say(first, 8)
    page.change("check")
    assert page.word is None
    page.change("end")
    assert stored(tmp_path / "data") == {("s1", "ma"): 4, ("s1", "wu"): 4}
    assert all(clip.audio.any() for clip in lipdata.open(tmp_path / "data"))


def test_any_word_and_code_is_stored_as_it_is(serve, tmp_path):
    words = ["test", "../50%:", "=1+1"]
    page = serve(words).begin("../train", is_new=True)
    for take in range(3):
        page.change("take", good(take))
    page.change("end")
    data = lipdata.open(tmp_path / "data")
    assert {(c.speaker, c.label, c.split) for c in data} == {("../train", w, None) for w in words}
    assert {path.name for path in tmp_path.iterdir()} == {"data", "data-recordings", "words.txt"}


def test_who_may_be_recorded(serve, tmp_path):
    page = serve().begin("张三", is_new=True)
    page.change("take", good())
    other = Page(page.address)
    other.begin("s2", is_new=True).change("take", good(1))
    other.change("end")
    page.begin("张三")
    lipdata.remove(tmp_path / "data", lipdata.Selection(speakers=["张三"]))
    with pytest.raises(RefusedError, match="withdrawn"):
        page.change("take", good(2))
    roster = page.call("roster")
    assert [(one["code"], one["owed"]) for one in roster["volunteers"]] == [("s2", 1)]
    assert roster["unfinished"] is None
    for name, options, refusal in [
        ("张三", {}, "withdrawn"),
        ("Zhang San", {"is_new": True}, "withdrawn"),
        ("S02", {"is_new": True}, "listed"),
        ("s3", {}, "not_listed"),
        (" ..", {"is_new": True}, "bad_code"),
        ("s3", {"is_new": True, "consent": False}, "no_consent"),
    ]:
        with pytest.raises(RefusedError, match=rf"refused\.{refusal}"):
            page.begin(name, **options)
    serve().call("roster")
    assert {speaker for speaker, _ in stored(tmp_path / "data")} == {"s2"}
    for path in (*(tmp_path / "data").rglob("*.*"), tmp_path / "data-recordings/takes.csv"):
        assert path.is_dir() or "张三".encode() not in path.read_bytes()


def test_a_second_tab_takes_over_and_the_first_cannot_mislabel(serve):
    first = serve().begin("s1", is_new=True)
    second = Page(first.address).begin("s1")
    second.change("take", good())
    with pytest.raises(RefusedError, match="stale"):
        first.change("take", good(1))
    assert first.begin("s1").state["done"] == 1


def test_a_full_disk_or_a_broken_video_costs_only_that_take(serve, monkeypatch, tmp_path):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    page = serve().begin("s1", is_new=True)
    page.change("take", good())
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        for action in (("take", good(1)), ("end",)):
            with pytest.raises(RefusedError, match="full_disk"):
                page.change(*action)
    for broken in (b"not a video", good(1)[:40]):
        with pytest.raises(RefusedError, match="no_video"):
            page.change("take", broken)
    page.change("take", good(1))
    page.change("end")
    assert stored(tmp_path / "data") == {("s1", "太阳"): 1, ("s1", "飞机"): 1}


def test_takes_enter_the_dataset_when_the_tab_is_closed(serve, monkeypatch, tmp_path):
    monkeypatch.setattr(intake, "IDLE_SECONDS", 0)
    serve().begin("s1", is_new=True).change("take", good())
    deadline = time.monotonic() + 120
    while not len(lipdata.Dataset(tmp_path / "data", warn=False)):
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_a_killed_server_resumes_where_it_was(serve, tmp_path):
    (tmp_path / "words.txt").write_text("太阳\n飞机", encoding="utf-8")
    program = Path(sys.executable).with_name("lipdata")
    command = [program, "record", "data", "--vocab", "words.txt", "--takes", "2", "--no-browser"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            before = Page(process.stdout.readline().strip()).begin("s1", is_new=True)
            said = before.word
            before.change("take", good())
            before.change("skip")
        finally:
            process.kill()
    page = serve(takes=2)
    unfinished = page.call("roster")["unfinished"]
    assert unfinished == {"speaker": "s1", "camera": True, "done": 1, "total": 3}
    assert stored(tmp_path / "data") == {("s1", said): 1}
    assert (page.begin("s1").word, page.state["done"], page.state["total"]) == (before.word, 1, 3)


def test_the_log_has_every_showing_across_a_restart(serve, tmp_path):
    page, now = serve(takes=2).begin("s1", is_new=True, camera=False), time.time()
    words = []

    def show(second, outcome="kept"):
        words.append(page.word)
        page.change("shown", shown=now + second, hidden=now + second + 2, outcome=outcome)

    show(0)
    show(3, "interrupted")
    page.change("redo", attempt=0)
    show(6)
    page = serve(takes=2).begin("s1", camera=False)
    assert (page.state["done"], page.state["total"]) == (1, 4)
    for second, outcome in ((60, "skipped"), (63, "kept"), (66, "kept")):
        show(second, outcome)
    assert page.word is None
    [path] = (tmp_path / "data-recordings/s1").glob("*.csv")
    assert str(path) in page.state["commands"]
    log = read_log(path)
    outcomes = ["redone", "interrupted", "kept", "skipped", "kept", "kept"]
    assert [(one.word, one.outcome) for one in log] == list(zip(words, outcomes, strict=True))
    assert words[:2] == words[2:4]
    assert [one.shown - log[0].shown for one in log] == pytest.approx([0, 3, 6, 60, 63, 66])


def test_the_live_view_says_what_to_mend(serve):
    page, still = serve(), face(None, frames=20, side=176)
    two = placed(still[:, :, ::-1], 400, 176, 200, 0, placed(still, 400, 176, 0, 0))
    for video, expected in [
        (webm(still), []),
        (webm(still // 4), ["dark"]),
        (webm(np.zeros_like(still)), ["dark"]),
        (webm(np.full_like(still, 120)), ["no_face"]),
        (webm(placed(face(None, frames=20, side=120), 240, 176, 60, 30)), ["small_mouth"]),
        (webm(two), ["several_faces"]),
        (webm(still[::2], fps=12), ["few_frames"]),
    ]:
        assert page.call("advice", video) == [f"advice.{name}" for name in expected]


def test_mistakes_are_explained(serve, cli, videos, tmp_path):
    page = serve().begin("s1", is_new=True)
    page.change("take", good())
    new, words = tmp_path / "new", ("--vocab", "databox20")
    for arguments, expected in [
        ((new,), "--vocab databox20"),
        ((videos, *words), "is not a dataset"),
        ((new, *words, "--recordings", videos), "holds other files"),
        ((new, *words, "--recordings", new / "videos"), "inside the dataset"),
        ((new, *words, "--recordings", tmp_path / "data-recordings"), "holds takes"),
    ]:
        assert expected in cli("record", *arguments, status=1).stderr
    assert not new.exists()
