import base64
import csv
import json
import re
import shutil

import cv2
import numpy as np
import pyarrow as pa
import pytest
from browsing import chromium, opened, reload
from checks import all_bytes, shards
from crops import add, takes
from lab import facts, film_all, grow, table
from playwright.sync_api import expect

import lipdata
from lipdata.curate.decisions import Decision, Reviewer
from lipdata.report import gallery, overview
from lipdata.report.distributions import MEANINGS, distributions
from lipdata.report.overview import write_report
from lipdata.report.ranking import rank
from lipdata.report.sprites import sprite
from lipdata.roi.flags import CHECKS
from lipdata.store.index import SCHEMA
from lipdata.synthetic import talking_face, write_video
from lipdata.tables.writing import write_table

MARKUP = "</script><img src=x onerror=alert(1)>"
FORMULA_FILE = "=1+1, {{7}}.mp4"


@pytest.fixture(scope="module")
def troubled(shared_videos, prepare, tmp_path_factory):
    """Declared splits with a copy on two sides, a dark clip, a rejection and awkward names."""
    folder = tmp_path_factory.mktemp("troubled")
    videos = shutil.copytree(shared_videos, folder / "videos")
    words, sides = {"ma": "太阳", "wu": MARKUP}, {"s1": "train", "s2": "train", "s3": "test"}
    rows = [
        (f"{path.parent.name}/{path.name}", words[path.parent.name], path.name[:2])
        for path in sorted(videos.glob("*/*.mp4"))
    ]
    rows = [(*row, sides[row[2]]) for row in rows]
    shutil.copy(videos / "ma/s1_01.mp4", videos / FORMULA_FILE)
    write_video(videos / "dim.mp4", talking_face("ma", speaker=7) // 4)
    (videos / "empty&.mp4").touch()
    rows += [
        (FORMULA_FILE, "太阳", "s10", "test"),
        ("dim.mp4", "太阳", "<b>s7", "train"),
        ("empty&.mp4", MARKUP, "s1", "train"),
    ]
    write_table(videos / "list.csv", ["path", "label", "speaker", "split"], rows)
    prepare(videos / "list.csv", folder / "dataset")
    write_report(folder / "dataset", folder / "page.html")
    return folder


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser, troubled):
    with opened(browser, troubled / "page.html") as tab:
        yield tab


def sources(page, within="#gallery"):
    return page.locator(f"{within} .source").all_text_contents()


def script_data(path):
    return json.loads(re.search('id="data">(.*?)</script>', path.read_text(encoding="utf-8"))[1])


def decoded(uri):
    encoded = np.frombuffer(base64.b64decode(uri.partition(",")[2]), np.uint8)
    return cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE)


def test_totals_tables_and_findings(page):
    assert page.locator(".stat b").all_inner_texts() == ["14", "2", "5", "1", "1", "1"]
    table = [row.split("\t") for row in page.locator(".takes tr").all_inner_texts()]
    assert table[0] == ["Speaker", MARKUP, "太阳 tài yáng", "All"]
    assert [row[0] for row in table[1:]] == ["<b>s7", "s1", "s2", "s3", "s10", "All"]
    assert table[1][1:] == ["0", "1", "1"]
    assert table[-1][1:] == ["6", "8", "14"]
    assert set(sources(page, ".bad[data-kind=duplicate] .group")) == {"ma/s1_01.mp4", FORMULA_FILE}
    assert page.locator("[data-kind=duplicate] code", has_text="lipdata remove").count() == 1
    assert "faces" in page.locator(".checks dd").last.inner_text()
    rejection = page.locator("#rejected tbody td").all_inner_texts()
    assert rejection[:4] == ["empty&.mp4", MARKUP, "s1", "empty"]
    assert "record it again" in rejection[4]
    bars = page.locator("[data-measure=highlights] .clean title").all_text_contents()
    assert sum(int(bar.split()[0]) for bar in bars) == 14


def test_the_worst_clip_is_first_and_filters_narrow(page):
    assert (sources(page)[0], len(sources(page))) == ("dim.mp4", 14)
    page.get_by_label("Word", exact=True).select_option(MARKUP)
    page.get_by_label("Speaker", exact=True).select_option("s2")
    assert sorted(sources(page)) == ["wu/s2_01.mp4", "wu/s2_02.mp4"]
    page.get_by_text("Clear filters").click()
    assert len(sources(page)) == 14
    page.get_by_label("Flag", exact=True).select_option("dark")
    assert sources(page) == ["dim.mp4"]
    page.locator(".takes [data-speaker=s3] td").nth(1).click()
    assert sorted(sources(page)) == ["ma/s3_01.mp4", "ma/s3_02.mp4"]
    page.get_by_label("File name or id").fill("_02")
    assert sources(page) == ["ma/s3_02.mp4"]


def test_the_screen_shows_each_stored_frame_in_its_time(page, troubled):
    page.get_by_label("File name or id").fill("ma/s2_01")
    [clip] = [clip for clip in lipdata.open(troubled / "dataset") if clip.source == "ma/s2_01.mp4"]
    picture = page.locator("#gallery .clip")
    assert picture.evaluate("image => image.getAnimations()[0].playState") == "running"
    page.get_by_text("Pause").click()
    for frame in (9, 13, 19):
        picture.evaluate(
            "(image, ms) => image.getAnimations()[0].currentTime = ms", 40 * frame + 20
        )
        shot = cv2.imdecode(np.frombuffer(picture.screenshot(), np.uint8), cv2.IMREAD_GRAYSCALE)
        errors = (clip.frames - cv2.resize(shot, (88, 88)).astype(float))[:, 8:-8, 8:-8] ** 2
        assert errors.mean(axis=(1, 2)).argmin() == frame


def test_marked_clips_download_as_a_list_that_remove_takes(page, troubled, cli, tmp_path):
    page.locator("#gallery .card", has_text="dim.mp4").get_by_role("button").click()
    assert "dark" in page.locator("#numbers").inner_text()
    page.locator("#closer").get_by_role("checkbox").check()
    page.keyboard.press("Escape")
    page.locator(".group .card", has_text=FORMULA_FILE).get_by_role("checkbox").first.check()
    reload(page)
    page.get_by_label("Marked only").check()
    assert sources(page) == ["dim.mp4", FORMULA_FILE]
    with page.expect_download() as download:
        page.get_by_text("Download marked").click()
    download.value.save_as(tmp_path / "marked.csv")
    with (tmp_path / "marked.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["source"] for row in csv.DictReader(file)] == ["dim.mp4", f"'{FORMULA_FILE}"]

    dataset = shutil.copytree(troubled / "dataset", tmp_path / "dataset")
    cli("report", dataset, "--landmark-frames", 0)
    cli("remove", dataset, "--list", tmp_path / "marked.csv", "--yes")
    assert not (dataset / "report.html").exists()
    again = cli("report", dataset, "--landmark-frames", 0, "--json")
    assert (again["clips"], again["flagged"], again["leaks"]) == (12, 0, 0)


def test_two_tabs_keep_each_others_ticks(page):
    other = page.context.new_page()
    other.goto(page.url)
    other.evaluate("storageReady")
    page.locator("#gallery input").nth(0).check()
    other.locator("#gallery input").nth(1).check()
    expect(page.locator("#marked")).to_have_text("2")
    page.locator("#gallery input").nth(0).uncheck()
    expect(other.locator("#marked")).to_have_text("1")
    reload(other)
    assert [box.is_checked() for box in other.locator("#gallery input").all()[:2]] == [False, True]


def test_the_table_works_by_keyboard(page):
    page.get_by_text("Pause").focus()
    for key in ("Tab", *["ArrowDown"] * 3, "End", "ArrowLeft", "Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    assert sorted(sources(page)) == ["ma/s2_01.mp4", "ma/s2_02.mp4"]
    assert "ma/s2_0" in page.locator("#closer").inner_text()


def test_a_speakers_page_shows_no_copy_by_anyone_else(troubled, tmp_path):
    selection = lipdata.Selection(speakers=["s1"])
    write_report(troubled / "dataset", tmp_path / "s1.html", selection=selection, landmark_frames=0)
    shown = script_data(tmp_path / "s1.html")["shown"]
    assert set(lipdata.open(troubled / "dataset").take([*map(int, shown)]).column("speaker")) == {
        "s1"
    }


def test_gaps_the_roster_and_a_reviewers_decisions(browser, tmp_path):
    root = film_all(tmp_path / "videos", "{word}/{speaker}_{take}.mp4", speakers="abcde", count=1)
    (root / "yi").mkdir()
    for empty in ("yi/a_1.mp4", "ma/f_1.mp4"):
        (root / empty).touch()
    grow(
        root,
        dataset := tmp_path / "dataset",
        reading=lipdata.SourceOptions(pattern="{label}/{speaker}_*"),
    )
    people = "a,f,101", "b,女,102", "c,m,103", "d,男,104", "e,,"
    lipdata.import_speakers(dataset, table(tmp_path / "people.csv", "speaker,sex,phone", *people))
    lipdata.make_split(dataset, lipdata.SplitOptions((4, 1)))
    ids = {source: clip for clip, (source,) in facts(dataset, "source").items()}
    Reviewer(dataset).decide(ids["ma/a_1.mp4"], Decision("set_aside"))
    Reviewer(dataset).decide(ids["ma/b_1.mp4"], Decision("accepted"))
    write_report(dataset, landmark_frames=0)
    with opened(browser, dataset / "report.html") as page:
        gaps = lipdata.coverage(dataset, takes=1).gaps
        assert page.locator(".takes .none").count() == len(gaps) == 9
        assert page.locator(".takes [data-speaker=f] .none").count() == 3
        assert "1 set aside" in page.locator(".stat").all_text_contents()
        assert sources(page)[-1] == "ma/b_1.mp4"
        page.get_by_label("Flag", exact=True).select_option("accepted")
        assert sources(page) == ["ma/b_1.mp4"]

        assert page.locator(".people thead th").all_inner_texts()[2:] == ["train", "test", "All"]
        assert page.locator(".people tbody th").all_inner_texts() == [
            *("sex", "female", "male", "unknown")
        ]
        totals = page.locator(".people td:last-child").all_text_contents()
        assert totals == ["2 3 clips", "2 4 clips", "1 2 clips"]
        tested = page.locator(".people td:nth-last-child(2) b").all_inner_texts()
        assert sorted(tested) == ["0", "0", "1"]


def test_a_small_page_says_so_and_still_plays_every_group(browser, troubled, tmp_path, monkeypatch):
    monkeypatch.setattr(overview, "_ROOM", 40_000)
    monkeypatch.setattr(gallery, "MAX_LISTED", 12)
    report = write_report(troubled / "dataset", tmp_path / "small.html", landmark_frames=0)
    assert report.playing < report.listed == 12
    shown = script_data(tmp_path / "small.html")["shown"].values()
    assert sum(len(clip["sprite"]["uri"]) for clip in shown) < 42_000
    with opened(browser, tmp_path / "small.html") as page:
        notice = page.locator("#partial").inner_text()
        assert f"{report.playing} of the 14 clips play" in notice
        assert "Filters search 12" in notice
        for name in ("word", "speaker", "flag", "split"):
            menu = page.locator(f"select[name={name}]")
            for index in reversed(range(menu.locator("option").count())):
                menu.select_option(index=index)
                assert page.locator("#gallery .clip").count()


def test_clean_clips_are_taken_from_each_speaker_and_word_in_turn():
    rows = [
        {"speaker": speaker, "label": word, "flags": [], "quality": {"jitter": jitter}}
        for speaker, jitter in (("shaky", 2), ("steady", 1))
        for word in "abcd" * 3
    ]
    ranking = rank(pa.Table.from_pylist(rows, SCHEMA), range(len(rows)))
    first = [rows[position] for position in ranking.examples + ranking.others][:8]
    assert len({(row["speaker"], row["label"]) for row in first}) == 8
    turns = [rows[position]["speaker"] for position in ranking.others[3:7]]
    assert turns == ["shaky", "steady", "shaky", "steady"]


def test_a_measure_with_two_limits_is_judged_and_drawn_on_both_sides():
    rows = [{"flags": [], "quality": {"sound_offset": late}} for late in (0, 0.1, -0.15)]
    offsets = pa.Table.from_pylist(rows, SCHEMA)
    assert rank(offsets, range(3)).worst_first == [2, 1, 0]
    assert distributions(offsets)[0].limits == {-0.2: 0, 0.2: 1}


def test_a_leak_in_a_split_that_is_not_in_use_is_shown(browser, cli, troubled, tmp_path):
    dataset = shutil.copytree(troubled / "dataset", tmp_path / "dataset")
    cli("split", dataset, "--by", "clip")
    cli("report", dataset, "--split-name", "default", "--landmark-frames", 0)
    with opened(browser, dataset / "report.html") as page:
        assert page.locator(".stat").last.text_content() == "0 leaks found, speaker-dependent"
        assert FORMULA_FILE in page.locator(".split", has_text="declared").inner_text()


def test_landmarks_and_crop_lie_on_the_face(troubled):
    data = lipdata.open(troubled / "dataset")
    for position, shown in script_data(troubled / "page.html")["shown"].items():
        clip, frame = data[int(position)], shown["frame"]
        corners = np.float32(frame["crop"])[:3] - 0.5
        to_crop = cv2.getAffineTransform(corners, np.float32([[0, 0], [88, 0], [88, 88]]) - 0.5)
        outlined = cv2.warpAffine(decoded(frame["uri"]), to_crop, (88, 88))
        assert np.abs(outlined - clip.frames[14].astype(int)).mean() < 4
        mouth = to_crop @ [*np.mean(frame["landmarks"][48:], axis=0), 1]
        assert np.abs(mouth - 44).max() < 6


def test_source_frames_come_only_from_unchanged_videos(cli, prepare, videos, tmp_path):
    def frames(*options):
        return cli("report", tmp_path / "dataset", *options, "--json")["source_frames"]

    shutil.rmtree(videos / "wu")
    prepare(videos, tmp_path / "dataset")
    assert (frames("--landmark-frames", 2), frames("--landmark-frames", 0)) == (2, 0)
    moved = shutil.copytree(videos, tmp_path / "moved", copy_function=shutil.copyfile)
    shutil.rmtree(videos)
    assert frames() == 0
    shutil.copyfile(moved / "ma/s1_01.mp4", moved / "ma/s2_01.mp4")
    with (moved / "ma/s3_01.mp4").open("r+b") as file:  # the same size, and still a video
        file.seek(11)
        file.write(b"2")
    assert frames("--source", moved) == 4
    assert (
        "not a folder" in cli("report", tmp_path / "dataset", "--source", videos, status=1).stderr
    )


def test_only_the_page_is_written(cli, dataset, tmp_path):
    before = all_bytes(dataset)
    chosen = ("--speaker", "s2", "--label", "ma")
    result = cli("report", dataset, "-o", tmp_path / "new/page.html", *chosen, "--json")
    assert (result["clips"], result["listed"], result["playing"]) == (12, 2, 2)
    assert "Did you mean 's2'" in cli("report", dataset, "--speaker", "s22", status=1).stderr
    assert "not a page" in cli("report", dataset, "-o", dataset / "dataset.json", status=1).stderr
    assert "is a folder" in cli("report", dataset, "-o", tmp_path, status=1).stderr
    assert "not a dataset" in cli("report", tmp_path / "new", status=1).stderr
    assert all_bytes(dataset) == before


def test_a_lost_shard_costs_only_its_own_pictures(cli, dataset):
    shards(dataset)[0].unlink()
    result = cli("report", dataset, "--json")
    assert (result["listed"], result["playing"]) == (12, 7)
    assert "5 clips could not be read" in (dataset / "report.html").read_text(encoding="utf-8")


def test_a_dataset_with_only_rejections(browser, cli, tmp_path):
    (tmp_path / "videos/ma").mkdir(parents=True)
    (tmp_path / "videos/ma/s1_01.mp4").touch()
    cli("prepare", tmp_path / "videos", tmp_path / "dataset", "--workers", 0, status=1)
    cli("report", tmp_path / "dataset")
    with opened(browser, tmp_path / "dataset/report.html") as page:
        assert "ma/s1_01.mp4" in page.locator("#rejected").inner_text()
        assert page.locator("#matches").inner_text() == "0 clips"


@pytest.mark.parametrize(("count", "height", "kept"), [(1, 88, 1), (3000, 88, 100), (99, 480, 33)])
def test_long_clips_skip_frames_and_keep_their_duration(count, height, kept):
    made = sprite(np.zeros((count, height, 8), np.uint8))
    assert (made.frames, made.seconds) == (kept, count / 25)
    assert decoded(made.uri).shape == (kept * height, 8)


def test_every_measure_is_explained():
    assert set(MEANINGS) == {check.measure for check in CHECKS}


def test_the_manual(follow):
    assert follow("report.md")["report"].playing == 6


def test_a_page_holds_no_path_of_the_machine(tmp_path):
    rows = takes(["s1"], split="train") + takes(["s2"], split="test")
    rows += [{**rows[-1], "path": "copy.npz", "like": rows[0]["path"], "side": 48}]
    dataset = add(tmp_path / "my lab", rows)
    page = tmp_path / "page.html"
    for remedy in ("lipdata remove DATASET --clip", "lipdata verify DATASET"):
        write_report(dataset, page)
        text = page.read_text("utf-8")
        assert remedy in text
        assert tmp_path.name not in text
        for shard in shards(dataset):
            shard.unlink()
