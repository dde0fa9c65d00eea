"""Stored sound: it lies under its frames, and every command keeps, drops or erases it."""

import io
import shutil
import wave
from fractions import Fraction
from pathlib import Path

import av
import h5py
import numpy as np
import pytest
import webdataset
from checks import all_bytes, contents, flip, shards
from crops import moving_texture
from lab import CROP, film, grow, table
from recordings import RATE, correlation, face, record, spoken
from servers import serving

import lipdata
from lipdata import Selection, Storage
from lipdata.curate.decisions import Decision, Reviewer
from lipdata.faces.tracker import Tracker

AUDIO = Storage(audio=True)
TEN_MILLISECONDS = RATE // 100
FLASHES = (0.2, 1.0, 1.6)
"""Seconds from the first picture, at which video of 15, 25, 30 and 60 fps all have a frame."""


def flashing(path, fps=25, codec="aac", rate=44_100, picture_start=0.0, sound_delay=0.0):
    """Two dark seconds with a flash at each of `FLASHES`, and a click at each flash."""
    with av.open(str(path), "w") as output:
        pictures = output.add_stream("libx264", fps, {"preset": "ultrafast"}, width=32, height=32)
        pictures.codec_context.time_base = Fraction(1, 600)
        voice = output.add_stream(codec, rate, layout="mono")
        clicks = np.zeros((1, 3 * rate), np.float32)
        for second in FLASHES:
            clicks[0, round((picture_start + second + sound_delay) * rate) :][: rate // 1000] = 0.7
        sound = av.AudioFrame.from_ndarray(clicks, "fltp", "mono")
        sound.sample_rate, sound.pts = rate, 0
        packets = [*voice.encode(sound), *voice.encode()]
        for number in range(2 * fps):
            grey = 250 if round(number / fps, 3) in FLASHES else 20
            frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), grey, np.uint8), "rgb24")
            frame.pts, frame.time_base = (
                round(600 * (picture_start + number / fps)),
                Fraction(1, 600),
            )
            packets += pictures.encode(frame)
        packets += pictures.encode()
        output.mux(sorted(packets, key=lambda packet: (packet.dts or 0) * packet.time_base))
    return path


def assert_clicks_at_flashes(clip, count):
    assert (clip.audio.dtype, clip.audio.shape) == (np.int16, (640 * len(clip.frames),))
    flashes = np.flatnonzero(clip.frames[: clip.length].mean(axis=(1, 2)) > 128)
    loud = np.flatnonzero(np.abs(clip.audio) > 12_000)
    clicks = loud[np.diff(loud, prepend=-RATE) > 640]
    assert len(flashes) == len(clicks) == count
    assert np.abs(clicks - 640 * flashes).max() <= TEN_MILLISECONDS


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {}),
        ("a.mp4", {"fps": 30, "codec": "libmp3lame"}),
        ("a.mp4", {"fps": 60, "picture_start": 0.815}),
        ("a.mov", {"fps": 15, "codec": "pcm_s16le", "rate": 8000}),
        ("a.mkv", {"fps": 30, "codec": "libopus", "rate": 48_000}),
        ("a.mkv", {"picture_start": 0.5}),
        ("a.ts", {"codec": "mp2", "picture_start": 0.3}),
    ],
)
def test_clicks_fall_on_their_flashes(name, options, prepare, tmp_path):
    flashing(tmp_path / name, **options)
    late = options.get("picture_start", 0)
    rows = f"{name},whole,,", f"{name},word,{late + 0.9},{late + 1.1}"
    manifest = table(tmp_path / "takes.csv", "path,label,start,end", *rows)
    for frames, counts in ((None, (3, 1)), (60, (3, 3)), (21, (None, 1))):
        out = tmp_path / str(frames)
        prepare(manifest, out, {"frames": frames, "precropped": True}, storage=AUDIO)
        clips = {clip.label: clip for clip in lipdata.open(out)}
        for clip, count in zip((clips["whole"], clips["word"]), counts, strict=True):
            if count:
                assert_clicks_at_flashes(clip, count)
            assert clip.audio is None or not clip.audio[640 * clip.length :].any()


def test_a_manifest_may_state_the_offset(prepare, tmp_path):
    flashing(tmp_path / "a.mp4", sound_delay=0.33)

    def run(offset):
        rows = "path,label,start,end,sound_offset", f"a.mp4,ma,0.9,1.1,{offset}"
        manifest = table(tmp_path / "takes.csv", *rows)
        return prepare(manifest, tmp_path / "out", {"precropped": True}, storage=AUDIO)

    assert "sound_offset is 'late'" in run("late").rejections[0].detail
    assert (run(0).stored, run(0.33).stored) == (1, 0)
    assert_clicks_at_flashes(lipdata.open(tmp_path / "out")[0], 1)


OWN = spoken(100, "mama", 50)


def under(clip):
    """The speaker's voice, as it would be under the clip's frames."""
    return OWN[640 * clip.first_frame :][: len(clip.audio)]


def loudness(samples):
    return np.reshape(samples, (-1, 640)).std(axis=1)


@pytest.mark.parametrize(
    "sound",
    [
        pytest.param(np.roll(OWN, 12 * 640), id="late"),
        pytest.param([4 * spoken(100, "ma", 38, pitch=130), OWN], id="a helper on the first track"),
        pytest.param(np.stack([np.roll(OWN, 7 * 640), OWN]), id="the left channel late"),
    ],
)
def test_the_speakers_voice_lies_under_the_lips(sound, prepare, tmp_path):
    record(tmp_path / "videos/mama/a.mp4", face(frames=100, middle=50, side=176), sound=sound)
    prepare(tmp_path / "videos", tmp_path / "out", storage=AUDIO)
    [clip] = lipdata.open(tmp_path / "out")
    Reviewer(tmp_path / "out").decide(clip.id, Decision(span=(1.9, 2.5)))
    [moved] = lipdata.open(tmp_path / "out")
    assert moved.first_frame != clip.first_frame
    Reviewer(tmp_path / "out").settle()
    silent = lipdata.convert(tmp_path / "out", tmp_path / "silent", Storage(audio=False)).path
    prepare(tmp_path / "videos", silent, storage=AUDIO)
    assert np.array_equal(lipdata.open(silent)[0].audio, moved.audio)
    for found in (clip, moved):
        assert correlation(loudness(found.audio), loudness(under(found))) > 0.95


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    """Six takes with sound, one without a sound track, and one whose track is silent."""
    root = tmp_path_factory.mktemp("voices")
    for number, name in enumerate(f"{w}/s{n}_01.mp4" for w in ("ma", "wu") for n in (1, 2, 3)):
        noise = np.random.default_rng(number).normal(0, 0.1, 6 * 640).astype(np.float32)
        record(root / name, moving_texture(name, 6), sound=noise)
    film(root / "ma/s1_02.mp4")
    record(root / "ma/s2_02.mp4", moving_texture("muted", 6), sound=np.zeros(3840, np.float32))
    return root


@pytest.fixture(scope="module")
def prepared(filmed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared")
    for kind, compress in (("webdataset", False), ("hdf5", True)):
        grow(filmed, folder / kind, storage=Storage(kind, compress, audio=True))
    return folder


@pytest.fixture
def out(request, prepared, tmp_path):
    return shutil.copytree(prepared / getattr(request, "param", "webdataset"), tmp_path / "out")


in_both_formats = pytest.mark.parametrize("out", ["webdataset", "hdf5"], indirect=True)


def sounds(dataset):
    """By source, of the clips that have any."""
    data = lipdata.open(dataset).with_set_aside()
    found = {clip.source: clip.audio.tobytes() for clip in data if clip.audio is not None}
    assert [source in found for source in data.column("source")] == data.has_audio.tolist()
    for position, source in enumerate(data.column("source")):
        audio = data.audio(position)
        assert (None if audio is None else audio.tobytes()) == found.get(source)
    return found


@pytest.mark.parametrize("compress", [False, True])
def test_stock_readers_hear_the_same(compress, out, tmp_path):
    tars, groups = (
        shards(lipdata.convert(out, tmp_path / kind, Storage(kind, compress)).path)
        for kind in ("webdataset", "hdf5")
    )
    from_tars, from_groups = {}, {}
    for sample in webdataset.WebDataset(list(map(str, tars)), shardshuffle=False).decode():
        if "wav" in sample:
            with wave.open(io.BytesIO(sample["wav"])) as file:
                assert file.getparams()[:4] == (1, 2, 16_000, 4 * 640)
                from_tars[sample["json"]["source"]] = file.readframes(4 * 640)
    sources = {clip.id: clip.source for clip in lipdata.open(out)}
    for path in groups:
        with h5py.File(path) as shard:
            for key in (key for key in shard if "audio" in shard[key]):
                assert shard[key]["audio"].dtype == np.int16
                from_groups[sources[key]] = shard[key]["audio"][()].tobytes()
    assert from_tars == from_groups == sounds(out)
    assert len(from_tars) == 6
    assert lipdata.verify(tmp_path / "webdataset") == lipdata.verify(tmp_path / "hdf5") == []


def test_a_dataset_gains_sound_and_keeps_all_else(cli, out, filmed, tmp_path):
    later, options = tmp_path / "later", ("--frames", 4, "--precropped", "--workers", 0)
    assert "again with --audio" in cli("prepare", filmed, later, *options).stderr
    assert (sounds(later), cli("info", later, "--json")["clips_with_audio"]) == ({}, 0)
    lipdata.make_split(later, lipdata.SplitOptions((2, 1)))
    lipdata.relabel(later, Selection(clips=["ma/s1_01.mp4"]), label="yao")
    reviewer, reader = Reviewer(later), lipdata.open(later)
    reviewer.decide(
        reader[int(np.flatnonzero(lipdata.open(out).has_audio)[0])].id, Decision("set_aside")
    )
    reviewer.settle()
    before, fingerprint = contents(later), lipdata.open(later).fingerprint
    assert cli("prepare", filmed, later, "--audio", "--dry-run", "--json")["to_gain_audio"] == 8
    outcome = cli("prepare", filmed, later, "--audio", "--workers", 0, "--json")
    assert (outcome["stored"], outcome["unchanged"], outcome["audio"]["added"]) == (0, 8, 6)
    assert (contents(later), lipdata.open(later).fingerprint) == (before, fingerprint)
    assert (sounds(later), lipdata.verify(later)) == (sounds(out), [])
    assert len(list(reader)) == 8
    assert "Sound       5 clips" in cli("info", later).stdout
    files = all_bytes(later)
    assert "--audio" not in cli("prepare", filmed, later, "--workers", 0).stderr
    assert all_bytes(later) == files


def test_silent_sources_get_no_advice(filmed, tmp_path):
    ignored = shutil.ignore_patterns("*_01.mp4")
    silent = shutil.copytree(filmed, tmp_path / "silent", ignore=ignored)
    assert not grow(silent, tmp_path / "out").audio.is_available


def test_gaining_sound_and_twins_track_nothing(prepare, tmp_path, monkeypatch):
    record(tmp_path / "videos/mama/a.mp4", face(side=176), sound=spoken(29, "mama", 14))
    prepare(tmp_path / "videos", tmp_path / "out")
    monkeypatch.delattr(Tracker, "tracks")
    assert prepare(tmp_path / "videos", tmp_path / "out", storage=AUDIO).audio.added == 1
    for name, audio in (("twin", None), ("silent", False)):
        options = {"storage": Storage(audio=audio), "landmarks_from": tmp_path / "out"}
        assert prepare(tmp_path / "videos", tmp_path / name, {"size": 112}, **options).stored == 1
    assert (sounds(tmp_path / "twin"), sounds(tmp_path / "silent")) == (
        sounds(tmp_path / "out"),
        {},
    )


def test_a_format_1_dataset_takes_in_clips_with_sound(prepare, tmp_path):
    fixture = Path(__file__).parent / "fixtures/dataset-1-hdf5-compressed"
    old = shutil.copytree(fixture, tmp_path / "old")
    assert sounds(old) == {}
    record(tmp_path / "videos/太阳/s9_01.mp4", face(side=176), sound=spoken(29, "mama", 14))
    prepare(tmp_path / "videos", old, storage=AUDIO)
    assert (list(sounds(old)), lipdata.verify(old)) == (["太阳/s9_01.mp4"], [])
    assert len(lipdata.open(old)) == len(lipdata.open(fixture)) + 1


def test_each_source_folder_keeps_its_own_choice(out, filmed, tmp_path):
    for name, audio in (("declined", False), ("usual", None)):
        source = tmp_path / name
        record(source / f"ma/{name}_01.mp4", moving_texture(name, 6), sound=spoken(6, "ma", 3))
        grow(source, out, storage=Storage(audio=audio))
        grow(source, out)
    assert {"ma/declined_01.mp4", "ma/usual_01.mp4"} & sounds(out).keys() == {"ma/usual_01.mp4"}


def holds_any(dataset, voices):
    everything = b"".join(all_bytes(dataset).values())
    return any(voice[1000:1032] in everything for voice in voices)


@in_both_formats
def test_removing_erases_the_voice(out, tmp_path):
    before, backup = sounds(out), shutil.copytree(out / "shards", tmp_path / "backup")
    theirs = [before.pop(source) for source in ("ma/s2_01.mp4", "wu/s2_01.mp4")]
    assert holds_any(out, theirs)
    lipdata.remove(out, Selection(speakers=["s2"]))
    assert not holds_any(out, theirs)
    shutil.copytree(backup, out / "shards", dirs_exist_ok=True)
    lipdata.repair(out)
    assert not holds_any(out, theirs)
    assert sounds(out) == before


@in_both_formats
def test_converting_can_drop_the_sound(cli, out, filmed, tmp_path):
    silent = tmp_path / "silent"
    assert cli("convert", out, silent, "--no-audio", "--json")["clips_with_audio"] == 0
    assert (contents(silent), lipdata.verify(silent)) == (contents(out), [])
    assert "another dataset" in cli("convert", out, silent, status=1).stderr
    assert "no sound" in cli("convert", silent, tmp_path / "other", "--audio", status=1).stderr
    grow(filmed, silent)
    shutil.rmtree(silent / "shards")
    shutil.copytree(out / "shards", silent / "shards")
    lipdata.repair(silent)
    assert contents(silent) == contents(out)
    assert not holds_any(silent, sounds(out).values())


@in_both_formats
def test_damaged_sound_is_found_and_made_again(out, filmed):
    before, data = sounds(out), lipdata.open(out)
    position = int(data.has_audio.argmax())
    [row] = data[position : position + 1].table("source", "shard", "audio_offset").to_pylist()
    flip(out / "shards" / row["shard"], row["audio_offset"] + 99)
    assert data.frames(position).shape == (4, 88, 88)
    with pytest.raises(lipdata.LipdataError, match=row["source"]):
        data.audio(position)
    assert [problem.sources for problem in lipdata.verify(out)] == [[row["source"]]]
    lipdata.repair(out)
    assert grow(filmed, out).stored == 1
    assert sounds(out) == before


@in_both_formats
def test_a_lost_index_loses_no_sound(out, filmed):
    before = sounds(out)
    for path in out.rglob("index*.parquet"):
        path.unlink()
    lipdata.repair(out)
    assert sounds(out) == before
    names = shards(out)
    assert grow(filmed, out).audio.added == 0
    assert shards(out) == names


def test_a_killed_run_is_finished_by_repair(out, filmed, tmp_path, monkeypatch):
    grow(filmed, later := tmp_path / "later")
    with monkeypatch.context() as patch:
        patch.setattr("lipdata.prepare.run.finish", lambda *_, **__: None)
        grow(filmed, later, storage=AUDIO)
    lipdata.repair(later)
    assert (sounds(later), lipdata.verify(later)) == (sounds(out), [])


def test_an_unreadable_source_keeps_its_clip(filmed, tmp_path, monkeypatch):
    grow(filmed, later := tmp_path / "later")
    with monkeypatch.context() as patch:
        patch.setattr(
            "lipdata.prepare.worker.open_video", lambda *_: (tmp_path / "gone").read_bytes()
        )
        outcome = grow(filmed, later, storage=AUDIO)
    assert (outcome.clips, outcome.rejected, len(outcome.audio.failed)) == (8, 0, 8)
    assert grow(filmed, later).audio.added == 6


@in_both_formats
def test_sound_is_read_from_a_server(out):
    with serving(out) as server:
        assert sounds(server.url) == sounds(out)


def test_workers_store_the_same_sound(out, filmed, tmp_path):
    grow(filmed, later := tmp_path / "later")
    lipdata.prepare_dataset(filmed, later, CROP, storage=AUDIO, execution=lipdata.Execution(1))
    assert sounds(later) == sounds(out)


def test_merging_keeps_the_sound_that_any_dataset_has(out, filmed, tmp_path):
    grow(filmed, tmp_path / "silent")
    merged = lipdata.merge([tmp_path / "silent", out], tmp_path / "both", same_speakers=True).path
    assert (sounds(merged), lipdata.verify(merged)) == (sounds(out), [])
    assert contents(merged) == contents(out)
