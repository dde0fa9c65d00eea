"""Manifests as people save them."""

import csv
import datetime
import io
import json
import unicodedata
from importlib.resources import files

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recordings import face, record

import lipdata
from lipdata.sources import list_source
from lipdata.video.decoder import Decoder
from lipdata.vocabulary import read_vocabulary

CLEAN = """path,label,speaker,start,end,room
day 1/a.mp4,太阳,张三,1.5,2,A
day 1/a.mp4,工作,,61,62.25,
"""
EXPECTED = [
    ("day 1/a.mp4", "太阳", "张三", 1.5, 2, {"room": "A"}),
    ("day 1/a.mp4", "工作", None, 61, 62.25, None),
]


def read(path, **options):
    return [
        (r.source, r.label, r.speaker, r.start, r.end, r.extra)
        for r in list_source(path, lipdata.SourceOptions(**options)).recordings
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
    decoded, decode = [], Decoder._decode
    monkeypatch.setattr(
        Decoder, "_decode", lambda *given: (decoded.append(f.time) or f for f in decode(*given))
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


def save(path, words, encoding, column="label"):
    rows = ({"path": f"{n}.mp4", "label": "a", column: word} for n, word in enumerate(words))
    lines = [
        ",".join(dict.fromkeys(["path", "label", column])),
        *(",".join(r.values()) for r in rows),
    ]
    path.write_bytes("\r\n".join(lines).encode(encoding, "replace"))
    return path


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        (["Tür"], "cp1252"),
        (["Größe", "sun", "ação", "AÇÃO"], "cp1252"),
        (["café"], "cp1252"),
        (["太陽", "工作", "謝謝"], "big5"),
        (["ありがとう", "学校"], "shift_jis"),
        (["привет"], "cp1251"),
        (["네"], "cp949"),
        (["안녕", "감사"], "cp949"),
        (["하나", "둘", "셋", "넷", "다섯", "여섯", "일곱", "여덟", "아홉", "똠"], "cp949"),
        (["最早"], "big5"),
        (["توقف"], "cp1256"),
        (["Цели"], "cp1251"),
        (["Φάση"], "cp1253"),
        (["całą"], "cp1250"),
    ],
)
def test_another_encoding_is_refused_until_it_is_named(words, encoding, tmp_path):
    with pytest.raises(lipdata.LipdataError, match=r"CSV UTF-8.*--encoding"):
        read(save(tmp_path / "m.csv", words, encoding))
    for saved_as in (encoding, "utf-8", "utf-16"):
        table = save(tmp_path / "m.csv", words, saved_as)
        assert [row[1] for row in read(table, encoding=encoding)] == words


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        (["太阳"], "gbk"),
        (["工作"], "gbk"),
        (["你好", "苹果"], "gbk"),
        (["妈", "麻", "马", "骂"], "gbk"),
        (["45°", "é", "água"], "utf-8"),
        (["謝謝", "學校", "太陽"], "gbk"),
        (["王喆", "刘堃", "tàiyáng", "卡拉OK", "橄榄", "T恤"], "gbk"),
        (["钢缆", "底账"], "utf-8"),
        (["да", "Zoë"], "utf-8"),
        (["why?", "ça va ?", "你好吗?"], "utf-8"),
    ],
)
def test_chinese_excel_and_utf8_need_no_option(words, encoding, tmp_path):
    assert [row[1] for row in read(save(tmp_path / "m.csv", words, encoding))] == words


@pytest.mark.parametrize("words", [["谢谢", "学校"], ["群"], ["统一"], ["模式", "太"]])
def test_hanzi_that_pass_for_utf8_are_refused_until_they_are_named(words, tmp_path):
    table = save(tmp_path / "m.csv", words, "gbk")
    with pytest.raises(lipdata.LipdataError, match="garbled hanzi"):
        read(table)
    assert [row[1] for row in read(table, encoding="gbk")] == words


def test_a_lone_hanzi_with_two_readings_is_settled_by_its_folder(tmp_path):
    table = save(tmp_path / "m.csv", ["八"], "gbk")
    with pytest.raises(
        lipdata.LipdataError, match=r"'八' if it is gb18030, and '검' if it is cp949"
    ):
        read(table)
    (tmp_path / "八").mkdir()
    assert read(table)[0][1] == "八"


@pytest.mark.parametrize(
    ("column", "words"),
    [("label", ["太阳"]), ("label", ["妈"]), ("speaker", ["张三"]), ("path", ["妈/s1_1.mp4"])],
)
@pytest.mark.parametrize("encoding", [None, "cp1252"])
def test_hanzi_that_excel_lost_are_refused(column, words, encoding, tmp_path):
    with pytest.raises(lipdata.LipdataError, match=r"row 2, holds '\?"):
        read(save(tmp_path / "m.csv", words, "cp1252", column), encoding=encoding)


def test_a_query_among_intact_hanzi_is_one_bad_row(tmp_path):
    assert [row[1] for row in read(save(tmp_path / "m.csv", ["太阳", "??"], "gbk"))] == [
        "太阳",
        None,
    ]


@pytest.mark.parametrize(("on_disk", "in_table"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_a_path_is_found_in_either_unicode_form(on_disk, in_table, tmp_path):
    video = tmp_path / unicodedata.normalize(on_disk, "Tür/Zoë 1.mp4")
    video.parent.mkdir()
    video.touch()
    save(tmp_path / "m.csv", [unicodedata.normalize(in_table, "Tür/Zoë 1.mp4")], "utf-8", "path")
    [found] = list_source(tmp_path / "m.csv").recordings
    assert found.problem is None
    assert video.samefile(found.path)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def test_every_sheet_is_read_and_may_name_its_speaker(tmp_path):
    workbook(
        tmp_path / "m.xlsx",
        s1=[["path", "label"], ["a.mp4", "sun"], ["b.mp4"]],
        Notes=[["Filmed in March"]],
        张三=[["Title"], ["word", "file", "start", "end"], ["sun", "c.mp4", 1, 2], ["work"]],
    )
    assert [row[:4] for row in read(tmp_path / "m.xlsx")] == [
        ("a.mp4", "sun", "s1", None),
        ("m.xlsx, row 3 of the sheet 's1'", None, None, None),
        ("c.mp4", "sun", "张三", 1),
        ("m.xlsx, row 4 of the sheet '张三'", None, None, None),
    ]


def test_sheets_are_no_speakers_by_guess_and_none_is_dropped(tmp_path):
    first = [["path", "label"], ["a.mp4", "sun"]]
    workbook(tmp_path / "m.xlsx", Monday=first, Friday=[["path", "label"], ["b.mp4", "sun"]])
    listing = list_source(tmp_path / "m.xlsx")
    assert [found.speaker for found in listing.recordings] == [None, None]
    assert "speaker column" in listing.notes[0]
    workbook(tmp_path / "m.xlsx", s1=first, s2=[["b.mp4", "sun"]])
    with pytest.raises(lipdata.LipdataError, match=r"'s2'.*no header"):
        read(tmp_path / "m.xlsx")


def test_merged_cells_fill_their_rows(tmp_path):
    rows = [["Takes"], ["path", "label", "start", "end", "speaker"], ["a.mp4", "sun", 1, 2, "s1"]]
    book = workbook(
        tmp_path / "m.xlsx", takes=[*rows, [None, "work", 3, 4], ["b.mp4", "sun", 1, 2]]
    )
    for cells in ("A1:E1", "A3:A4", "E3:E4"):
        book["takes"].merge_cells(cells)
    book.save(tmp_path / "m.xlsx")
    assert [row[:3] for row in read(tmp_path / "m.xlsx")] == [
        ("a.mp4", "sun", "s1"),
        ("a.mp4", "work", "s1"),
        ("b.mp4", "sun", None),
    ]


@pytest.mark.parametrize(
    ("value", "number_format", "seconds"),
    [
        (datetime.time(0, 1), "h:mm", 1),
        (datetime.time(1, 5), "hh:mm", 65),
        (datetime.timedelta(hours=25, minutes=30), "[h]:mm:ss", 1530),
        (datetime.time(0, 1), "mm:ss", 60),
        (datetime.time(0, 1), "h:mm:ss", 60),
        (datetime.time(0, 1, 2, 500_000), "mm:ss.0", 62.5),
    ],
)
def test_a_time_is_read_as_excel_shows_it(value, number_format, seconds, tmp_path):
    book = workbook(
        tmp_path / "m.xlsx", a=[["path", "label", "start", "end"], ["a.mp4", "a", 0, value]]
    )
    book["a"]["D2"].number_format = number_format
    book.save(tmp_path / "m.xlsx")
    assert read(tmp_path / "m.xlsx")[0][4] == seconds


def test_a_time_that_is_not_used_is_named(tmp_path):
    (tmp_path / "m.csv").write_text("path,label,from,when,age,xmin,ymin\na.mp4,sun,1.5,0:02,20,3,4")
    listing = list_source(tmp_path / "m.csv")
    assert listing.recordings[0].start is None
    assert [note.split("'")[1] for note in listing.notes] == ["from", "when", "xmin"]


def test_an_old_workbook_gets_advice(tmp_path):
    (tmp_path / "m.xls").write_bytes(b"\xd0\xcf\x11\xe0")
    for reader in (read, read_vocabulary):
        with pytest.raises(lipdata.LipdataError, match=r"Save it as \.xlsx"):
            reader(tmp_path / "m.xls")


@pytest.mark.parametrize("text", ["1,234.5", "1.234,5", "1\xa0234,5", "1'234.5", "20:34.5"])
def test_a_long_time_in_any_locale(text, tmp_path):
    (tmp_path / "m.tsv").write_text(f"path\tlabel\tstart\tend\na\tsun\t0\t{text}", encoding="utf-8")
    assert read(tmp_path / "m.tsv")[0][4] == 1234.5


def test_a_control_character_makes_no_new_word(tmp_path):
    table = save(tmp_path / "m.csv", ["sun", "sun\0", "\x1b[32msun"], "utf-8")
    assert [row[1] for row in read(table)] == ["sun", None, None]
