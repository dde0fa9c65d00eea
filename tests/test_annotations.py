"""What Praat, ELAN and Audacity write. The files are written here in their documented forms."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from praatio import textgrid
from recordings import face, record

import lipdata
from lipdata.sources import list_source

WORDS = [(0.5, 1.0, "太阳"), (61.25, 62.0, "工作")]
PHONES = [(0.5, 0.7, "t"), (0.7, 1.0, "ai")]
EXPECTED = [("s1_a.mp4", text, "s1", start, end) for start, end, text in WORDS]
ELAN_TIMES = "Begin Time - {0}\tEnd Time - {0}\tDuration - {0}"


def read(path, **options):
    found = list_source(path, lipdata.SourceOptions(**options)).recordings
    return [(r.source, r.label, r.speaker, r.start, r.end) for r in found]


def annotate(video, tiers, form="long_textgrid", encoding="utf-8"):
    video.parent.mkdir(parents=True, exist_ok=True)
    video.touch()
    grid, path = textgrid.Textgrid(), video.with_suffix(".TextGrid")
    for name, intervals in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, intervals, 0, 62))
    grid.save(str(path), form, includeBlankSpaces=True)
    path.write_bytes(path.read_text(encoding="utf-8").strip().encode(encoding))
    return path


@pytest.mark.parametrize(
    "text",
    [
        "tmin\ttext\ttmax\n0\t?\t0.5\n0.5\t太阳\t1\n1\tsil\t61.25\n61.25\t工作\t62",
        "line,tmin,tier,text,tmax\n1,.5,word,太阳,1\n2,.5,phone,t,.7\n3,61.25,word,工作,62",
        "file,tmin,tmax,text,speaker\ns1_a.TextGrid,0.5,1,太阳,s1\ns1_a.wav,61.25,62,工作,s1",
        "text,word,start,end\nthe sun,太阳,0.5,1\nat work,工作,61.25,62",
        ELAN_TIMES.format("ss.msec") + "\tdefault\n0.5\t1.0\t0.5\t太阳\n61.25\t62.0\t0.75\t工作",
        ELAN_TIMES.format("msec") + "\tnotes\tWords\tFile\tParticipant\n"
        "500\t1000\t500\t\t太阳\ts1_a.eaf\ts1\n900\t950\t50\tcough\t\ts1_a.eaf\ts1\n"
        "61250\t62000\t750\t\t工作\ts1_a.eaf\ts1",
        '"#file:///C:/s1_a.mp4 -- offset: 0"\n\n'
        "Begin Time - hh:mm:ss.ms\tDuration - ss.msec\tword\n"
        "00:00:00.500\t0.5\t太阳\n00:01:01.250\t0.75\t工作",
        "words\ts1\t00:00:00.500\t0.5\t00:00:01.000\t1.0\t00:00:00.500\t0.5\t太阳\n"
        "notes\t\t00:00:00.900\t0.9\t00:00:00.950\t0.95\t00:00:00.050\t0.05\tcough\n"
        "words\ts1\t00:01:01.250\t61.25\t00:01:02.000\t62.0\t00:00:00.750\t0.75\t工作",
        "0.500000\t1.000000\t太阳\n61.250000\t62.000000\t工作\n",
    ],
)
def test_exported_tables(text, tmp_path):
    (tmp_path / "s1_a.txt").write_text(text, encoding="utf-8")
    (tmp_path / "s1_a.mp4").touch()
    assert read(tmp_path / "s1_a.txt") == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tmin,tmax,text\n0,1,sun", "no path column"),
        ("tmin,tmax,tier,text\n0,1,A,sun\n0,1,B,loud", "tiers A, B"),
        ("Begin Time - PAL,End Time - PAL,path,word\n0:0:1:05,0:0:2:00,a.mp4,sun", "in seconds"),
    ],
)
def test_an_unclear_export_names_the_cause(text, message, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(lipdata.LipdataError, match=message):
        read(tmp_path / "a.csv")


@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_textgrid_gives_a_clip_for_each_word(form, encoding, tmp_path):
    path = annotate(tmp_path / "s1_a.mp4", {"phones": PHONES, "words": WORDS}, form, encoding)
    assert read(tmp_path) == read(path) == EXPECTED


def test_speakers_come_from_tiers_or_folders_and_no_video_vanishes(tmp_path):
    annotate(tmp_path / "a.mp4", {"ann - words": WORDS[:1], "bo - words": WORDS[1:]})
    annotate(tmp_path / "s2/b.mp4", {"Mary": WORDS[:1], "John": []})
    annotate(tmp_path / "s2/c.mp4", {"Mary": WORDS, "John": PHONES})
    annotate(tmp_path / "s2/d.mp4", {"words": WORDS}).write_bytes(b"ooBinaryFile")
    (tmp_path / "s2/e.mp4").touch()
    found = list_source(tmp_path).recordings
    assert [(r.label, r.speaker) for r in found[:3]] == [
        ("太阳", "ann"),
        ("工作", "bo"),
        ("太阳", "s2"),
    ]
    causes = ("tiers Mary, John", "not a TextGrid", "no e.TextGrid")
    assert all(cause in r.problem.detail for cause, r in zip(causes, found[3:], strict=True))


def test_in_class_folders_a_textgrid_only_times_the_word(tmp_path):
    annotate(tmp_path / "太阳/s1_1.mp4", {"a": [(0.5, 0.7, "tai"), (0.7, 1, "yang")]})
    annotate(tmp_path / "工作/s1_1.mp4", {"a": [(2, 3, "工作")]})
    assert read(tmp_path) == [
        ("太阳/s1_1.mp4", "太阳", "s1", 0.5, 1),
        ("工作/s1_1.mp4", "工作", "s1", 2, 3),
    ]
    assert [row[3] for row in read(tmp_path, layout="word")] == [None, None]
    assert [row[1] for row in read(tmp_path, layout="textgrid")] == ["tai", "yang", "工作"]


@given(data=st.data(), form=st.sampled_from(["long_textgrid", "short_textgrid"]))
def test_a_damaged_textgrid_gives_clips_or_a_reason(data, form, tmp_path_factory):
    path = annotate(tmp_path_factory.mktemp("grid") / "a.mp4", {"words": WORDS}, form)
    text = path.read_text(encoding="utf-8")
    at = data.draw(st.integers(0, len(text)))
    path.write_text(text[:at] + text[at + data.draw(st.integers(1, 400)) :], encoding="utf-8")
    found = list_source(path).recordings
    assert found
    assert all(r.problem or (r.label and r.start < r.end) for r in found)


def test_a_sitting_is_prepared_from_its_textgrid(prepare, tmp_path):
    annotate(tmp_path / "in/s1_a.mp4", {"words": [(1.0, 1.4, "ma"), (2.0, 2.4, "wu")]})
    record(tmp_path / "in/s1_a.mp4", face(frames=80))
    prepare(tmp_path / "in", tmp_path / "out")
    clips = lipdata.open(tmp_path / "out")
    assert {(c.label, c.speaker, c.first_frame) for c in clips} == {
        ("ma", "s1", 15),
        ("wu", "s1", 40),
    }
