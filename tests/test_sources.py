"""Recognising layouts. Listing opens no video, so most files here are empty."""

import os
import sys
import tracemalloc

import pytest
from recordings import face, record, save_images, stranger

import lipdata
from lipdata.sources import list_source


@pytest.fixture
def listed(tmp_path):
    def run(*names, **options):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        listing = list_source(tmp_path, lipdata.SourceOptions(**options))
        return {r.source: (r.label, r.speaker, r.split) for r in listing.recordings}

    return run


@pytest.mark.parametrize(
    "layout",
    [
        {
            "太阳/s01_1.MP4": ("太阳", "s01", None),
            "good bye/s02_1.v2.mov": ("good bye", "s02", None),
        },
        {"sun/s1/1.mp4": ("sun", "s1", None), "work/志愿者2/IMG_1.MOV": ("work", "志愿者2", None)},
        {"s1/sun/1.mp4": ("sun", "s1", None), "Speaker 2/work/1.mp4": ("work", "Speaker 2", None)},
        {"sun/take1/a.mp4": ("sun", None, None), "sun/take2/a.mp4": ("sun", None, None)},
        {"Train/sun/a.mp4": ("sun", None, "train"), "validation/sun/a.mp4": ("sun", None, "val")},
        {"test/s1/sun/a.mp4": ("sun", "s1", "test"), "train/s2/sun/a.mp4": ("sun", "s2", "train")},
        {"sun/train/s1_a.mp4": ("sun", "s1", "train"), "sun/test/s2_a.mp4": ("sun", "s2", "test")},
        {
            "test/a.mp4": ("test", None, None),
            "train/a.mp4": ("train", None, None),
            "bus/a.mp4": ("bus", None, None),
        },
        {f"s1/{word}/a.mp4": (word, "s1", None) for word in ("train", "test", "bus", "car")},
        {
            "train/sun/a.mp4": ("sun", None, "train"),
            "test/sun/a.mp4": ("sun", None, "test"),
            "unused/sun/a.mp4": (None, None, None),
        },
        {"sun/a.mp4": ("sun", None, None), "stray.mp4": (None, None, None)},
        {
            "ABOUT/test/ABOUT_00001.mp4": ("ABOUT", None, "test"),
            "ABOUT/val/ABOUT_00001.mp4": ("ABOUT", None, "val"),
        },
    ],
)
def test_layouts(layout, listed):
    assert listed(*layout) == layout


@pytest.mark.parametrize(
    ("name", "speaker"),
    [
        ("s01_3", "s01"),
        *((f"{name}_01", name) for name in ("alice", "A", "Sam", "T")),
        *((f"{name}_0001", None) for name in ("SAM", "trial", "session", "InShot", "Untitled")),
        ("张三_01", "张三"),
        ("speaker_07_2", "speaker_07"),
        *(
            (name, None)
            for name in (
                "IMG_0042",
                "VID_20240101_1200",
                "PXL_2024",
                "MVI_1",
                "DSC_1",
                "WIN_2024_Pro",
            )
        ),
        *(
            (name, None)
            for name in (
                "01_a",
                "take1_a",
                "take_1",
                "20240101_1200",
                "2024-01-01_12",
                "cam2_1",
                "plain",
            )
        ),
        *((name, None) for name in ("{word}_1", "{WORD}_1", "{word}1_a", "x{word}ese_1")),
    ],
)
def test_only_a_person_is_a_speaker(name, speaker, listed):
    names = [f"{word}/{name.format(word=word, WORD=word.upper())}.mp4" for word in ("sun", "work")]
    assert [found for _, found, _ in listed(*names).values()] == [speaker, speaker]


@pytest.mark.parametrize(
    "pattern",
    ["{word}-{speaker}-*", r"^(?P<label>\w+)-(?P<speaker>\w+)", "all/{label}-{speaker}-{take}.mp4"],
)
def test_pattern(pattern, listed):
    assert listed("all/sun-ann-1.mp4", "all/odd.mp4", pattern=pattern) == {
        "all/sun-ann-1.mp4": ("sun", "ann", None),
        "all/odd.mp4": (None, None, None),
    }


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("{speaker}+*", "matches no file"), ("x", "names nothing"), ("(?P<speaker>", "malformed")],
)
def test_a_useless_pattern_is_refused(pattern, message, listed):
    with pytest.raises(lipdata.LipdataError, match=message):
        listed("sun/a.mp4", pattern=pattern)


def test_a_pattern_keeps_the_split_folders(listed):
    found = listed("train/sun-1.mp4", "test/sun-2.mp4", pattern="{label}-*")
    assert sorted(found.values()) == [("sun", None, "test"), ("sun", None, "train")]


def test_a_lab_that_numbers_its_takes_is_not_lrw(listed, tmp_path):
    listed("sun/train/sun_1.mp4", "sun/test/sun_2.mp4")
    assert not list_source(tmp_path).conventions.lrw_box


def test_an_unclear_order_is_a_question_with_its_answers(listed):
    with pytest.raises(lipdata.LipdataError, match="--layout speaker/word"):
        listed("ann/sun/1.mp4", "bo/work/1.mp4")
    assert listed(layout="speaker/word")["ann/sun/1.mp4"] == ("sun", "ann", None)
    assert listed(layout="word/speaker")["ann/sun/1.mp4"] == ("ann", "sun", None)


@pytest.mark.parametrize(
    "order",
    [
        "{person}/{word}/1.mp4",
        "{word}/{person}/1.mp4",
        "{person}/{word}_1.mp4",
        "{word}/{person}_1.mp4",
    ],
)
def test_faces_settle_an_unclear_order(order, listed, tmp_path):
    for person, looks in (("ann", face), ("bo", stranger)):
        for word in ("ma", "wu"):
            record(tmp_path / order.format(person=person, word=word), looks(word, frames=2))
    assert listed()[order.format(person="bo", word="wu")] == ("wu", "bo", None)


def test_litter_and_link_loops_are_ignored(listed, tmp_path):
    (tmp_path / "loop").symlink_to(tmp_path)
    litter = (
        "sun/._a.mp4",
        "sun/.DS_Store",
        "sun/Thumbs.db",
        "__MACOSX/sun/a.mp4",
        "sun/1.jpg",
        "sun/2.jpg",
    )
    assert list(listed("sun/a.mp4", *litter)) == ["sun/a.mp4"]


@pytest.mark.parametrize("link", ["sun/b.mp4", "sun/more", "work"])
def test_a_link_to_itself_is_one_rejected_input(link, prepare, tmp_path):
    record(tmp_path / "in/sun/a.mp4", face())
    (tmp_path / "in" / link).symlink_to(tmp_path / "in" / link)
    outcome = prepare(tmp_path / "in", tmp_path / "out")
    assert (outcome.stored, outcome.reasons) == (1, {"inaccessible": 1})


def test_a_listing_takes_little_memory(listed, tmp_path):
    listed(*(f"WORD{n % 4}/train/WORD{n % 4}_{n:05}.mp4" for n in range(4000)))
    tracemalloc.start()
    recordings = list_source(tmp_path).recordings
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept / len(recordings) < 220
    assert recordings[0].path == str(tmp_path / "WORD0/train/WORD0_00000.mp4")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_file_name_that_is_not_utf8(prepare, tmp_path):
    video = record(tmp_path / "in/sun/a.mp4", face())
    video.rename(video.with_name(os.fsdecode("太阳.mp4".encode("gbk"))))
    assert prepare(tmp_path / "in", tmp_path / "out").stored == 1
    assert prepare(tmp_path / "in", tmp_path / "out").unchanged == 1


def test_lrw_keeps_splits_boundaries_and_faceless_clips(prepare, tmp_path):
    record(tmp_path / "lrw/ABOUT/train/ABOUT_00001.mp4", face()).with_suffix(".txt").write_text(
        "Channel: x\r\nDuration: 0.43 seconds\r\n"
    )
    upside_down = face()[:, ::-1]
    record(tmp_path / "lrw/ABOUT/test/ABOUT_00001.mp4", upside_down, options={"crf": "0"})
    assert prepare(tmp_path / "lrw", tmp_path / "out", lipdata.CropSettings(margin=4)).stored == 2
    data = lipdata.open(tmp_path / "out")
    [timed], [boxed] = data.split("train"), data.split("test")
    assert (timed.word, timed.flags, timed.speaker) == ((9, 19), (), None)
    assert boxed.word is None
    assert "fixed_box" in boxed.flags
    assert abs(boxed.frames.astype(int) - upside_down[:, 115:211, 79:175]).max() <= 2


def test_grid_gives_a_clip_for_each_word(prepare, tmp_path):
    for speaker, middle in (("s1", 30), ("s2", 40)):
        record(
            tmp_path / f"grid/video/{speaker}/bbaf2n.mpg",
            face(frames=75, middle=middle),
            codec="mpeg1video",
        )
        (tmp_path / f"grid/align/{speaker}").mkdir(parents=True)
        lines = (
            f"0 9000 sil\n9000 14000 bin\n14000 15000 sp\n{middle - 5}000 {middle + 5}000 blue\n"
        )
        (tmp_path / f"grid/align/{speaker}/bbaf2n.align").write_text(lines)
    record(tmp_path / "grid/video/s1/other.mpg", face(), codec="mpeg1video")
    assert prepare(tmp_path / "grid", tmp_path / "out").reasons == {"no_label": 1}
    found = {(c.speaker, c.label): (c.first_frame, c.word) for c in lipdata.open(tmp_path / "out")}
    assert found == {
        ("s1", "bin"): (0, (9, 14)),
        ("s2", "bin"): (0, (9, 14)),
        ("s1", "blue"): (15, (10, 20)),
        ("s2", "blue"): (25, (10, 20)),
    }


def test_miracl_reads_colour_and_not_depth(prepare, tmp_path):
    take = tmp_path / "miracl/F01/words/09/01"
    save_images(take, face(frames=12), "color_{:03d}.jpg")
    save_images(take, face(frames=12) * 0, "depth_{:03d}.png")
    prepare(tmp_path / "miracl", tmp_path / "out")
    [clip] = lipdata.open(tmp_path / "out")
    assert (clip.label, clip.speaker, clip.length, clip.flags) == ("Hello", "F01", 20, ())


def test_lrw1000_counts_frames_from_its_file_numbers(prepare, cropper, tmp_path):
    mouths = cropper(record(tmp_path / "a.mp4", face())).frames
    save_images(tmp_path / "lrw/images/abc", mouths, "{}.jpg", first=51)
    (tmp_path / "lrw/info").mkdir()
    (tmp_path / "lrw/info/tst_1000.txt").write_text(
        "abc,太阳,tai yang,2.4,2.76\nbroken\nxyz,的,de,0,1\n", encoding="utf-8"
    )
    assert prepare(tmp_path / "lrw", tmp_path / "out").reasons == {"bad_row": 1, "missing": 1}
    [clip] = lipdata.open(tmp_path / "out").split("test")
    assert (clip.label, clip.extra, clip.word) == ("tai yang", {"hanzi": "太阳"}, (10, 19))
    assert abs(clip.frames.astype(int) - mouths).mean() < 1.5


def test_mouth_crops_are_suggested_and_then_taken(cli, cropper, tmp_path):
    mouths = cropper(record(tmp_path / "a.mp4", face())).frames
    record(tmp_path / "crops/ma/1.mp4", mouths)
    command = ("prepare", tmp_path / "crops", tmp_path / "out", "--workers", 0)
    assert "--precropped" in cli(*command, status=1).stderr
    cli(*command, "--precropped")
    [clip] = lipdata.open(tmp_path / "out")
    assert abs(clip.frames.astype(int) - mouths).mean() < 2
    assert clip.flags == ()
