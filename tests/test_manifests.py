"""Manifests as people save them."""

import csv
import datetime
import io
import json
from importlib.resources import files

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recordings import face, record

import lipdata
from lipdata.sources import list_source
from lipdata.video.container import VideoFile

CLEAN = """path,label,speaker,start,end,room
day 1/a.mp4,太阳,张三,1.5,2,A
day 1/a.mp4,工作,,61,62.25,
"""
EXPECTED = [
    ("day 1/a.mp4", "太阳", "张三", 1.5, 2, {"room": "A"}),
    ("day 1/a.mp4", "工作", None, 61, 62.25, None),
]


def read(path):
    return [
        (r.source, r.label, r.speaker, r.start, r.end, r.extra)
        for r in list_source(path).recordings
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gb18030", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t").replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace("1.5", "1,5").replace("62.25", "62,25"),
        "sep=,\n录音记录, 2024,,\n\n" + CLEAN.replace("A\n", "A\n,,,,,\n\n"),
        CLEAN.replace("/", "\\").replace(",", " , "),
        CLEAN.replace("path,label,speaker,start,end", "File Name,WORD,说话人,Start (s),End time"),
        CLEAN.replace(",,61,62.25", ",N/A,1:01,0:01:02.25"),
    ],
)
def test_text_tables(text, encoding, tmp_path):
    (tmp_path / "takes.CSV").write_bytes(text.encode(encoding))
    assert read(tmp_path / "takes.CSV") == EXPECTED


def test_excel_and_json_lines(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes only"])
    sheet = book.create_sheet()
    for row in (
        ["Takes"],
        [],
        CLEAN.partition("\n")[0].split(","),
        ["day 1\\a.mp4", "太阳", "张三", 1.5, 2.0, "A"],
    ):
        sheet.append(row)
    sheet.append(
        ["day 1/a.mp4", "工作", None, datetime.time(0, 1, 1), datetime.timedelta(seconds=62.25)]
    )
    book.save(tmp_path / "takes.xlsx")
    (tmp_path / "takes.jsonl").write_text(
        "\n\n".join(map(json.dumps, csv.DictReader(io.StringIO(CLEAN))))
    )
    assert read(tmp_path / "takes.xlsx") == read(tmp_path / "takes.jsonl") == EXPECTED


@given(
    labels=st.lists(
        st.text("太阳工作对不起ab ,;\"'=é", min_size=1).map(str.strip).filter(bool),
        min_size=1,
        max_size=6,
    ),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_label_survives(labels, delimiter, encoding, tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "takes.csv"
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(
            [("label", "path"), *((label, f"{n}.mp4") for n, label in enumerate(labels))]
        )
    assert [row[1] for row in read(path)] == labels


@given(
    data=st.binary(max_size=200),
    suffix=st.sampled_from([".csv", ".xlsx", ".jsonl"]),
    header=st.booleans(),
)
def test_any_bytes_give_rows_or_a_message(data, suffix, header, tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / f"takes{suffix}"
    path.write_bytes(b"path,label,start\n" * header + data)
    try:
        outcome = all(row.label or row.problem for row in list_source(path).recordings)
    except lipdata.LipdataError as error:
        outcome = path.name in str(error)
    assert outcome


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.mp4,sun\n", "no header row"),
        ("path,label\n", "no rows"),
        ("path,label,Label\na,b,c\n", "two columns"),
        ("path,label,start_ms,end_ms\na.mp4,sun,100,900\n", "seconds"),
        ('path,label\na.mp4,"sun\nb.mp4,work\n', "Close its quote"),
    ],
)
def test_an_unclear_table_names_the_cause(text, message, tmp_path):
    (tmp_path / "takes.csv").write_text(text)
    with pytest.raises(lipdata.LipdataError, match=message):
        read(tmp_path / "takes.csv")


def test_bad_rows_are_reported_by_number_until_mended(prepare, tmp_path):
    record(tmp_path / "a.mp4", face())
    rows = [
        "Title",
        "path,label,start,end",
        "a.mp4,sun,,",
        "a.mp4,,0,1",
        "",
        "a.mp4,sun,x,1",
        "a.mp4,sun,2,1",
        "a.mp4,sun",
        "b.mp4,sun",
        "a.mp4,sun,,1",
    ]
    (tmp_path / "takes.csv").write_text("\n".join(rows))
    outcome = prepare(tmp_path / "takes.csv", tmp_path / "out")
    assert outcome.stored == 1
    assert sorted(rejection.detail.split()[1] for rejection in outcome.rejections) == [
        "10",
        *"46789",
    ]
    (tmp_path / "takes.csv").write_text("\n".join(rows[:3]))
    prepare(tmp_path / "takes.csv", tmp_path / "out")
    assert lipdata.open(tmp_path / "out").rejected == []


def test_many_rows_decode_a_video_once(prepare, tmp_path, monkeypatch):
    record(tmp_path / "a.mp4", face(frames=100))
    (tmp_path / "takes.csv").write_text(
        "path,label,start,end,note\n"
        + "".join(f"a.mp4,w{n},{n / 2},{n / 2 + 0.4},n{n}\n" for n in (5, 1, 3, 2, 4))
    )
    decoded, decode = [], VideoFile._decode
    monkeypatch.setattr(
        VideoFile, "_decode", lambda self: (decoded.append(f.time) or f for f in decode(self))
    )
    assert prepare(tmp_path / "takes.csv", tmp_path / "out").stored == 5
    assert len(decoded) == len(set(decoded)) < 85
    assert [clip.extra["note"] for clip in lipdata.open(tmp_path / "out")] == [
        "n1",
        "n2",
        "n3",
        "n4",
        "n5",
    ]


def test_the_shipped_example_reads():
    assert [row[1:4] for row in read(files("lipdata.manifests") / "example.csv")][2] == (
        "对不起",
        "s01",
        8.4,
    )


@pytest.mark.parametrize(
    ("header", "rows", "spans"),
    [
        ("start,Duration (s)", ["1,0.5", "2,0.5"], [(1, 1.5), (2, 2.5)]),
        ("offset,duration", ["1,0.5", "2,0.5"], [(1, 1.5), (2, 2.5)]),
        ("onset,offset", ["1,1.5", "2,2.5"], [(1, 1.5), (2, 2.5)]),
        ("duration", ["3"], [(None, None)]),
        ("start", ["1", "2"], []),
        ("from,until", ["1,1.5", "2,2.5"], []),
    ],
)
def test_rows_of_one_video_never_share_a_window(header, rows, spans, tmp_path):
    (tmp_path / "a.mp4").touch()
    lines = [f"path,label,{header}", *(f"a.mp4,word{n},{row}" for n, row in enumerate(rows))]
    (tmp_path / "m.csv").write_text("\n".join(lines))
    recordings = list_source(tmp_path / "m.csv").recordings
    assert len(recordings) == len(rows)
    assert [(found.start, found.end) for found in recordings if not found.problem] == spans
