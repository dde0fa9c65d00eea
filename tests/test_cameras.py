"""The same scene gives the same crops, whatever recorded it."""

from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recordings import correlation, counter, face, number_on, placed, record, save_images, scaled

import lipdata
from lipdata.video import Region, open_video


def at_rate(frames, fps):
    """The scene as a camera at `fps` sees it."""
    return frames[
        np.minimum(
            np.rint(np.arange(round(len(frames) * fps / 25)) * 25 / fps), len(frames) - 1
        ).astype(int)
    ]


def tagged(**tags):
    def configure(stream):
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)

    return configure


def turned(degrees, mirrored=False):
    def write(path, frames):
        stored = np.rot90(frames[:, :, ::-1] if mirrored else frames, -degrees // 90, axes=(1, 2))
        return record(
            path,
            np.ascontiguousarray(stored),
            configure=lambda stream: stream.set_display_rotation(degrees, hflip=mirrored),
        )

    return write


def interlaced(path, frames):
    woven = frames.copy()
    woven[:-1, 1::2] = np.roll(frames[1:, 1::2], 6, axis=2)  # the later field has moved on
    return record(path, woven, options={"flags": "+ildct+ilme", "x264-params": "tff=1"})


def uneven(path, frames):
    times = np.sort(
        np.r_[np.arange(29) / 25 + 0.008 * np.sin(np.arange(29)), np.arange(0.02, 0.5, 0.04)]
    )
    return record(path, frames[np.rint(times * 25 - 1e-3).astype(int)], times=times)


def with_options(**options):
    return lambda path, frames: record(path, frames, **options)


CAMERAS = {
    **{f"turned{degrees}.mp4": turned(degrees) for degrees in (90, 180, 270)},
    **{f"mirrored{degrees}.mov": turned(degrees, mirrored=True) for degrees in (0, 90, 180, 270)},
    **{
        f"{float(fps):.0f}fps.mp4": lambda path, frames, fps=fps: record(
            path, at_rate(frames, float(fps)), fps=fps
        )
        for fps in (15, Fraction(30000, 1001), 60, 240)
    },
    "variable.mkv": uneven,
    "late.mp4": with_options(times=7.3 + np.arange(29) / 25),
    "late.ts": with_options(times=3600 + np.arange(29) / 25),
    "10bit.mkv": with_options(pixels="yuv420p10le"),
    "hevc10.mov": with_options(codec="libx265", pixels="yuv420p10le"),
    "full.mp4": with_options(configure=tagged(color_range=2)),
    "rgb.mkv": with_options(codec="ffv1", pixels="bgr0"),
    "interlaced.MTS": interlaced,
    "anamorphic.mp4": lambda path, frames: record(
        path, scaled(frames, 240, 256), configure=tagged(sample_aspect_ratio=Fraction(4, 3))
    ),
    "anamorphic-in-the-stream-only.mp4": lambda path, frames: record(
        path, scaled(frames, 240, 256), options={"x264-params": "sar=4/3"}
    ),
    "transport-stream.mp4": with_options(container="mpegts"),
    "360p.mp4": lambda path, frames: record(path, scaled(frames, 450, 360)),
    "4k.mp4": lambda path, frames: record(
        path, scaled(frames, 2700, 2160), options={"preset": "ultrafast"}
    ),
    "browser.webm": with_options(codec="libvpx", container_options={"live": "1"}),
    "vp9.webm": with_options(codec="libvpx-vp9"),
    "webcam.AVI": with_options(codec="mjpeg", pixels="yuvj422p"),
    "raw.avi": with_options(codec="rawvideo", pixels="yuyv422"),
    "reordered.avi": with_options(options={"bf": "3"}),
    "xvid.avi": with_options(codec="mpeg4", options={"bf": "2"}),
    "camcorder.mpg": with_options(codec="mpeg2video", options={"bf": "2"}),
    "take:1 太阳.v2.MP4": with_options(),
    "frames": lambda path, frames: save_images(path, frames, "第{}帧.jpg"),
}


@pytest.fixture(scope="module")
def scene():
    return placed(face(), 320, 256, 10, 0)


@pytest.fixture(scope="module")
def reference(scene, cropper, tmp_path_factory):
    return cropper(record(tmp_path_factory.mktemp("plain") / "plain.mp4", scene))


@pytest.mark.parametrize("name", CAMERAS)
def test_same_scene_same_crops(name, scene, reference, cropper, tmp_path, monkeypatch):
    CAMERAS[name](tmp_path / name, scene)
    monkeypatch.chdir(tmp_path)
    crop = cropper(name)
    assert crop.flags == ()
    assert crop.length >= 28
    assert correlation(crop.frames, reference.frames) >= 0.95
    assert abs(crop.frames.mean() - reference.frames.mean()) <= 3
    assert np.abs(crop.times - reference.times)[:-1].max() <= 0.035
    in_scene = crop.landmarks * 256 / crop.camera.height
    assert np.abs(in_scene - reference.landmarks)[:, 17:].mean() < 1.5


@pytest.mark.parametrize("transfer", [16, 18], ids=["pq", "hlg"])
def test_hdr_looks_like_the_ordinary_picture(transfer, scene, reference, cropper, tmp_path):
    nits = 203 * (scene / 255) ** 2.4
    if transfer == 16:
        light = (nits / 10_000) ** 0.1593
        signal = ((0.8359 + 18.8516 * light) / (1 + 18.6875 * light)) ** 78.8438
    else:
        light = (nits / 1000) ** (1 / 1.2)
        bright = 0.17883 * np.log(np.maximum(12 * light - 0.28467, 1e-9)) + 0.55991
        signal = np.where(light <= 1 / 12, np.sqrt(3 * light), bright)
    frames = np.rint(signal * 255).astype(np.uint8)
    crop = cropper(
        record(
            tmp_path / "hdr.mp4", frames, pixels="yuv420p10le", configure=tagged(color_trc=transfer)
        )
    )
    assert abs(crop.frames.mean() - reference.frames.mean()) < 5
    assert crop.frames.std() == pytest.approx(reference.frames.std(), rel=0.1)
    with open_video(tmp_path / "hdr.mp4") as video:
        video.keep_colour()
        [picture] = video.pictures([0])
    assert abs(picture.cut_rgb(picture.region()).mean() - scene[0].mean()) < 5


@pytest.mark.parametrize(
    "name", ["turned90.mp4", "mirrored180.mov", "10bit.mkv", "interlaced.MTS", "rgb.mkv", "frames"]
)
def test_colour_is_cut_as_grey_is(name, scene, tmp_path):
    tinted = (scene[:3, :, :, None] * [1, 0.7, 0.4]).astype(np.uint8)
    CAMERAS[name](tmp_path / name, tinted[..., ::-1] if name == "frames" else tinted)
    region = Region(30, 20, 200, 160, shrink=2)
    with open_video(tmp_path / name) as video:
        [grey] = video.pictures([0])
        video.keep_colour()
        [coloured] = video.pictures([0])
    assert (grey.cut_rgb(region) == coloured.cut(region).pixels[..., None]).all()
    expected = tinted[0, 20:180, 30:230].reshape(80, 2, 100, 2, 3).mean(axis=(1, 3))
    assert np.abs(coloured.cut_rgb(region) - expected).mean() < 4


def test_tags_that_are_not_utf8(scene, cropper, tmp_path):
    path = record(tmp_path / "a.mkv", scene, configure=lambda s: s.metadata.update(title="ABCD"))
    path.write_bytes(path.read_bytes().replace(b"ABCD", "太阳".encode("gbk")))
    assert cropper(path).flags == ()


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile real.mp4\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:1,\nreal.mp4\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_opens_no_other_file(playlist, scene, cropper, tmp_path):
    record(tmp_path / "real.mp4", scene)
    (tmp_path / "list.mp4").write_text(playlist)
    with pytest.raises(lipdata.ClipError) as caught:
        cropper(tmp_path / "list.mp4")
    assert caught.value.reason == "unreadable"


@pytest.mark.parametrize("name", ["cut.mkv", "cut.avi", "cut.mp4"])
def test_half_a_file_is_flagged(name, cropper, tmp_path):
    layout = {"movflags": "faststart"} if name.endswith("mp4") else None
    path = record(tmp_path / name, face(frames=75, middle=15), container_options=layout)
    assert "truncated" not in cropper(path).flags
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    assert "truncated" in cropper(path).flags


@given(gaps=st.lists(st.integers(4, 70), min_size=2, max_size=40), start=st.integers(0, 9000))
def test_each_frame_is_the_nearest_in_time(gaps, start, tmp_path_factory):
    times = np.cumsum([0, *gaps]) / 1000
    path = record(
        tmp_path_factory.mktemp("rate") / "a.mkv", counter(len(times)), times=times + start / 1000
    )
    with open_video(path) as video:
        assert times[-1] - 0.021 <= video.length / 25 <= times[-1] + 0.1
        for frame, picture in enumerate(video.pictures(range(video.length))):
            assert picture.time == pytest.approx(times[number_on(picture)], abs=1e-3)
            assert abs(picture.time - frame / 25) <= np.abs(times - frame / 25).min() + 1e-3


@pytest.fixture(scope="module", params=["mp4", "mkv", "ts", "avi", "mpg", "webm"])
def long_counter(request, tmp_path_factory):
    codec = {"mpg": "mpeg2video", "webm": "libvpx"}.get(request.param, "libx264")
    path = tmp_path_factory.mktemp("long") / f"a.{request.param}"
    # With grain, since FFmpeg mistimes MPG frames so small that dozens share a packet.
    grain = np.random.default_rng(0).integers(0, 255, (600, 64, 32), np.uint8)
    return record(
        path, np.hstack([counter(600), grain]), codec=codec, options={"g": "25", "bf": "2"}
    )


@given(starts=st.lists(st.integers(0, 595), min_size=1, max_size=5))
def test_jumping_about_is_exact(starts, long_counter):
    wanted = [frame for start in starts for frame in range(start, start + 5)]
    with open_video(long_counter) as video:
        assert video.length == 600
        assert [number_on(picture) for picture in video.pictures(wanted)] == wanted


def test_a_large_file_is_read_again_and_not_kept(long_counter, monkeypatch):
    monkeypatch.setattr("lipdata.video.packets._KEPT_BYTES", 20_000)
    wanted = [500, 501, 30, 599, 0, 290, 291]
    with open_video(long_counter) as video:
        assert [number_on(picture) for picture in video.pictures(wanted)] == wanted


def test_a_size_change_in_mid_stream_keeps_the_scene(scene, reference, cropper, tmp_path):
    with av.open(str(tmp_path / "call.webm"), "w") as output:
        stream = output.add_stream("libvpx", 25)
        stream.width, stream.height = 320, 256
        for first, frames in ((0, scene[:15]), (15, scaled(scene[15:], 480, 384))):
            times = (first + np.arange(len(frames))) / 25
            with av.open(
                str(record(tmp_path / "part.webm", frames, times=times, codec="libvpx"))
            ) as part:
                for packet in list(part.demux())[:-1]:
                    packet.stream = stream
                    output.mux(packet)
    assert correlation(cropper(tmp_path / "call.webm").frames, reference.frames) > 0.95


def test_a_missing_or_broken_image_shifts_nothing(tmp_path):
    folder = save_images(tmp_path / "take", counter(20))
    (folder / "5.png").unlink()
    (folder / "10.png").write_bytes(b"?")
    with open_video(folder) as video:
        pictures = list(video.pictures(range(video.length)))
    assert [number_on(picture) for picture in pictures] == [
        0,
        1,
        2,
        3,
        3,
        5,
        6,
        7,
        8,
        8,
        *range(10, 20),
    ]
    assert [picture.damaged for picture in pictures].index(True) == 9
