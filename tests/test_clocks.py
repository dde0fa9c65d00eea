"""A frame number or a time gives the picture that a player shows then."""

from dataclasses import replace
from functools import cache

import av
import numpy as np
import pytest
from crops import moving_texture
from hypothesis import example, given, settings
from hypothesis import strategies as st
from lab import grow, table
from recordings import counter, face, number_on, record, save_images, voice

import lipdata
from lipdata.roi.window import Timing
from lipdata.splits.clips import Clips
from lipdata.splits.grouping import Spans
from lipdata.store.writer import Writer
from lipdata.video import open_video

FRAMES = 90


def x264(settings):
    return "libx264", {"x264-params": f"keyint=12:min-keyint=12:scenecut=0:b-adapt=0:{settings}"}


def x265(settings):
    common = "log-level=none:pools=none:frame-threads=1:keyint=12:min-keyint=12:b-adapt=0"
    return "libx265", {"x265-params": f"{common}:{settings}"}


ENCODINGS = {
    "h264": (*x264("bframes=3"), "mp4 mkv ts avi flv"),
    "h264 without B-frames": (*x264("bframes=0"), "mov avi"),
    "h264 open": (*x264("bframes=3:open-gop=1"), "mp4 mkv ts avi"),
    "h264 refreshed": (*x264("bframes=0:intra-refresh=1"), "mp4 mkv ts avi"),
    "h264 refreshed with B-frames": (*x264("bframes=2:intra-refresh=1"), "mp4 mkv ts avi"),
    "hevc": (*x265("open-gop=0"), "mp4 ts"),
    "hevc open": (*x265("open-gop=1"), "mp4 mkv ts"),
    "hevc refreshed": (*x265("intra-refresh=1"), "mp4 mkv"),
    "mpeg2 open": ("mpeg2video", {"g": "12", "bf": "2"}, "mpg ts mkv avi"),
    "mpeg4 open": ("mpeg4", {"g": "12", "bf": "2"}, "mp4 avi"),
    "vp8": ("libvpx", {"g": "12"}, "webm"),
    "vp9": ("libvpx-vp9", {"g": "12", "auto-alt-ref": "1", "lag-in-frames": "8"}, "webm mp4"),
    "av1": ("libsvtav1", {"g": "12", "preset": "12", "svtav1-params": "lp=1"}, "mkv"),
    "mjpeg": ("mjpeg", {"strict": "unofficial"}, "avi"),
}
FILES = [
    *((name, suffix, "") for name, (*_, kinds) in ENCODINGS.items() for suffix in kinds.split()),
    *((name, "mkv", "all keys") for name in ("h264", "mpeg4 open", "vp9", "hevc")),
    *((name, "ts", "beheaded") for name in ("h264", "h264 open", "h264 refreshed", "mpeg2 open")),
    ("h264 open", "avi", "beheaded"),
]


def drifting(count):
    """Grain that slides, so that every frame is different and is predicted from the last."""
    grain = np.random.default_rng(0).integers(0, 255, (48, 96 + count), np.uint8)
    wall = grain.repeat(2, axis=0).repeat(2, axis=1)
    return np.stack([wall[:, 2 * frame :][:, :192] for frame in range(count)])


def remuxed(path, target, change):
    """A copy whose picture packets went through `change(number, packet)`; false drops one."""
    with av.open(str(path)) as source, av.open(str(target), "w") as output:
        copies = {stream: output.add_stream_from_template(stream) for stream in source.streams}
        number = -1
        for packet in (packet for packet in source.demux() if packet.size):
            is_picture = packet.stream.type == "video"
            number += is_picture
            if not is_picture or change(number, packet) is not False:
                packet.stream = copies[packet.stream]
                output.mux(packet)
    return target


@pytest.fixture(scope="module", params=FILES, ids=lambda file: " ".join(file).strip())
def encoded(request, tmp_path_factory):
    name, suffix, flaw = request.param
    codec, options, _ = ENCODINGS[name]
    folder = tmp_path_factory.mktemp("seek")
    path = record(folder / f"a.{suffix}", drifting(FRAMES), codec=codec, options=options)
    if flaw:
        path = remuxed(path, folder / f"b.{suffix}", FLAWS[flaw])
    return path


def all_keys(_, packet):
    packet.is_keyframe = True


def beheaded(number, packet):
    """It begins between two key frames, as a recording of a broadcast does."""
    packet.is_keyframe |= number == 5  # or the muxer would drop what precedes the next key
    return number >= 5


FLAWS = {"all keys": all_keys, "beheaded": beheaded}


@cache
def plain_decode(path):
    with av.open(str(path)) as container:
        return [frame.to_ndarray()[: frame.height] for frame in container.decode(video=0)]


@settings(max_examples=5)
@example(starts=[*range(FRAMES - 1, 0, -5)])
@given(starts=st.lists(st.integers(0, FRAMES - 1), min_size=2, max_size=8))
def test_seeking_gives_what_a_plain_decode_gives(encoded, starts):
    plain = plain_decode(encoded)
    with open_video(encoded) as video:
        assert video.length - video.first_frame == len(plain)
        for start in starts:
            wanted = range(len(plain))[start:][:3]
            frames = [video.first_frame + number for number in wanted]
            for number, picture in zip(wanted, video.pictures(frames), strict=True):
                assert (picture.luma == plain[number]).all()
                assert picture.time == pytest.approx(video.picture_start + number / 25, abs=2e-3)
                assert not picture.damaged


def late_picture(path, frames, sound, seconds=0.8):
    """The picture starts after the sound, as it does after a cut without encoding."""
    return record(path, frames, times=seconds + np.arange(len(frames)) / 25, sound=sound)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
@pytest.mark.parametrize("seconds", [0.8, 0.82])
def test_times_count_from_the_start_of_the_sound(name, seconds, tmp_path):
    path = late_picture(tmp_path / name, counter(50), voice(70, (40, 50)), seconds)
    with av.open(str(path)) as container:
        shown = [f.time - container.start_time / 1e6 for f in container.decode(video=0)]
    with open_video(path) as video:
        pictures = list(video.pictures(range(video.first_frame, video.length)))
        assert [number_on(picture) for picture in pictures] == list(range(50))
        assert [picture.time for picture in pictures] == pytest.approx(shown, abs=1e-3)
        [picture] = video.pictures([video.frame_at(1.6)])
        assert picture.time == pytest.approx(1.6, abs=0.021)
        assert video.samples(range(5), rate=16_000).shape == (1, 3200)
        loud = np.flatnonzero(np.abs(video.samples(range(video.length))[0]) > 0.05)
        assert loud[0] / 8000 - shown[0] == pytest.approx(1.6 - seconds, abs=0.07)


def test_a_hole_in_the_sound_moves_nothing_after_it(tmp_path):
    path = record(tmp_path / "a.mkv", counter(100), sound=voice(100, (10, 20), (70, 80)))
    with av.open(str(path)) as source, av.open(str(tmp_path / "b.mkv"), "w") as output:
        copies = {stream: output.add_stream_from_template(stream) for stream in source.streams}
        for packet in (packet for packet in source.demux() if packet.size):
            if packet.stream.type == "video" or not 1.2 < packet.pts * packet.time_base < 2:
                packet.stream = copies[packet.stream]
                output.mux(packet)
    with open_video(path) as whole, open_video(tmp_path / "b.mkv") as holed:
        for frames in (range(100), range(65, 100)):
            loud = [
                np.abs(video.samples(frames)).reshape(len(frames), -1).mean(axis=1)
                for video in (whole, holed)
            ]
            assert loud[1] == pytest.approx(loud[0], abs=0.01)
            assert loud[1][75 - frames.start] > 0.05


@pytest.mark.parametrize("reordered", ["0", "3"])
def test_a_late_picture_in_avi_is_late(reordered, tmp_path):
    path = record(tmp_path / "a.avi", counter(50), sound=voice(70), options={"bf": reordered})

    def delay(_, packet):
        packet.pts, packet.dts = (stamp + 20 for stamp in (packet.pts, packet.dts))

    with open_video(remuxed(path, tmp_path / "b.avi", delay)) as video:
        assert 20 <= video.first_frame <= 23  # each writing adds the sound codec's own delay
        assert [number_on(p) for p in video.pictures(video.stretches[0])] == list(range(50))


@pytest.fixture(scope="module")
def late(tmp_path_factory):
    """A word at 2.4 s, in a file whose picture starts at 0.8 s."""
    path = tmp_path_factory.mktemp("late") / "a.mp4"
    return late_picture(path, face(frames=70, middle=40), voice(90, (52, 68)))


@pytest.mark.parametrize("span", [(), (2.1, 2.7), (0, 3.5)])
def test_a_late_picture_keeps_the_word_at_its_time(span, late, cropper):
    crop = cropper(late, *span)
    assert crop.times[14] == pytest.approx(2.4, abs=0.05)
    assert crop.times[0] == pytest.approx(crop.first_frame / 25)
    assert crop.flags == ()


def test_a_whole_clip_begins_with_the_first_picture(late):
    crop = lipdata.Cropper(lipdata.CropSettings(frames=None))(late)
    assert (crop.first_frame, crop.length, crop.flags) == (20, 70, ())


def test_a_word_before_the_first_picture_is_rejected(late, cropper):
    with pytest.raises(lipdata.ClipError, match="pictures for 0 of the 10 frames"):
        cropper(late, 0.2, 0.6)


def test_clips_of_either_release_find_their_frames_again(late, cropper):
    new = cropper(late)
    old = replace(new, first_frame=new.first_frame - 20, times=new.times - 0.8, picture_start=0)
    with open_video(late) as video:
        for stored in (new, old):
            assert (cropper.recrop(video, stored).frames == new.frames).all()


@pytest.mark.parametrize(("start", "overlaps"), [(1.0, True), (0.2, False)])
def test_overlaps_are_found_between_clips_of_either_release(start, overlaps, tmp_path):
    """The old clip shows 1.0 to 1.2 s of the pictures, which begin 0.8 s into the file."""
    late_picture(tmp_path / "a.mp4", moving_texture("late", 70), voice(90))
    rows = f"a.mp4,new,train,{start + 0.8},{start + 1.04}", "a.mp4,old,test,1.8,2.0"
    grow(table(tmp_path / "takes.csv", "path,label,split,start,end", *rows), tmp_path / "out")
    [old] = lipdata.open(tmp_path / "out").split("test")
    as_in_0_1 = {"first_frame": old.first_frame - 20, "start": 1, "end": 1.2, "picture_start": 0}
    with Writer(tmp_path / "out") as writer, writer.transaction() as transaction:
        transaction.update({old.id: as_in_0_1})
    assert len(Spans(Clips(lipdata.open(tmp_path / "out"))).overlaps()) == overlaps


def jumping(path, at, frames=29):
    times = np.arange(frames) / 25 + 3 * 3600 * (np.arange(frames) >= at)
    return record(path, face(frames=frames), times=times, options={"bf": "0"})


@pytest.mark.parametrize(("at", "first", "length"), [(28, 0, 28), (2, 270_002, 27)])
def test_stray_frames_beyond_a_jump_of_hours_are_left_out(at, first, length, cropper, tmp_path):
    crop = cropper(jumping(tmp_path / "a.mkv", at))
    assert (crop.first_frame, crop.length, crop.camera.fps) == (first, length, 25)
    assert np.diff(crop.times[:length]) == pytest.approx(0.04)
    assert crop.flags == ("missing_frames",)


def test_a_jump_through_the_take_needs_times(cropper, tmp_path):
    path = jumping(tmp_path / "a.mkv", 30, frames=60)
    with pytest.raises(lipdata.ClipError, match=r"no pictures between 1\.20 and 10801\.20 s"):
        cropper(path)
    crop = cropper(path, 10801.2, 10801.6)
    assert (crop.first_frame, crop.word) == (270_030, (0, 10))
    assert np.diff(crop.times[: crop.length]) == pytest.approx(0.04)


def test_one_frame_stamped_hours_ahead_hides_no_other(tmp_path):
    def stray(number, packet):
        packet.pts += (number == 10) * int(3 * 3600 / packet.time_base)

    path = record(tmp_path / "a.mkv", counter(29), options={"bf": "0"})
    with open_video(remuxed(path, tmp_path / "b.ts", stray)) as video:
        shown = [number_on(picture) for picture in video.pictures(video.stretches[0])]
    assert shown == [*range(10), 9, *range(11, 29)]


@pytest.fixture
def lrw1000(prepare, tmp_path):
    """Prepares one word, and gives its clip and the numbers of the images in it."""

    def run(images, start, end):
        for number in images:
            save_images(
                tmp_path / "lrw/images/a", [np.full((32, 32), number, np.uint8)], first=number
            )
        (tmp_path / "lrw/info").mkdir()
        (tmp_path / "lrw/info/tst_1000.txt").write_text(f"a,的,de,{start},{end}", encoding="utf-8")
        prepare(tmp_path / "lrw", tmp_path / "out")
        [clip] = lipdata.open(tmp_path / "out")
        return clip, clip.frames[: clip.length, 0, 0].tolist()

    return run


@pytest.mark.parametrize(("start", "end"), [(2.4, 2.76), (2.43, 2.79), (2.41, 2.83), (2.32, 2.9)])
def test_lrw1000_numbers_its_images_as_the_published_script_does(start, end, lrw1000):
    clip, numbers = lrw1000(range(1, 120), start, end)
    assert numbers[slice(*clip.word)] == list(range(int(start * 25) + 1, int(end * 25) + 1))


def test_lrw1000_shows_no_other_words_images_for_absent_ones(lrw1000):
    clip, numbers = lrw1000([*range(40, 53), *range(58, 73), *range(75, 120)], 2.4, 2.76)
    assert numbers == list(range(58, 73))
    assert "missing_frames" not in clip.flags


def test_lrw1000_flags_a_word_that_lacks_images(lrw1000):
    clip, numbers = lrw1000([*range(20, 40), 62, 63, *range(65, 120)], 2.4, 2.76)
    assert numbers[slice(*clip.word)] == [62, 63, 63, 65, 66, 67, 68, 69]
    assert clip.quality["missing_frames"] == 2
    assert "missing_frames" in clip.flags


def test_lrw1000_rejects_a_word_without_images(cropper, tmp_path):
    folder = save_images(save_images(tmp_path, counter(20)), counter(20), first=100)
    with open_video(folder, first_image=1) as video, pytest.raises(lipdata.ClipError) as caught:
        cropper.crop(video, Timing(2.4, 2.76))
    assert "pictures for 0 of the 9 frames" in caught.value.detail
