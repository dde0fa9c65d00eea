"""The roster: aliases, attributes, and people who withdraw."""

import csv
import json
import shutil
import zlib
from collections import Counter

import pytest
from crops import add, speakers_on, takes
from hypothesis import given
from hypothesis import strategies as st
from lab import all_text, assert_stock_readers_agree, facts, film, film_all, grow, move, table

import lipdata
from lipdata import Selection, SourceOptions, SplitOptions
from lipdata.errors import DatasetError, LargeChangeError, SharedSpeakersError
from lipdata.speakers.roster import Roster
from lipdata.speakers.withdrawals import Withdrawal, Withdrawn
from lipdata.store.writer import Writer

FLAT = "{word}/{speaker}_{take:02d}.mp4"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def root(tmp_path, out):
    root = film_all(tmp_path / "videos", FLAT, speakers=("s1", "s2", "Wang Fang"))
    grow(root, out)
    lipdata.make_split(out, SplitOptions((1, 1, 1)))
    return root


def people(dataset):
    return {found.speaker: found.clips for found in lipdata.list_speakers(dataset)}


def test_later_files_follow_a_joined_speaker(root, out):
    lipdata.relabel(out, Selection(speakers=["S02"]), speaker="s1")
    film(root / "ma/s2_09.mp4")
    grow(root, out)
    assert people(out) == {"s1": 9, "Wang Fang": 4}
    assert len({clip.split for clip in lipdata.open(out) if clip.speaker == "s1"}) == 1
    assert_stock_readers_agree(out)
    with pytest.raises(DatasetError, match="alias of s1"):
        lipdata.relabel(out, Selection(speakers=["Wang Fang"]), speaker="s2")


def test_a_corrected_clip_makes_no_alias_and_goes_to_its_speakers_side(root, out):
    film(root / "ma/s9_01.mp4")
    grow(root, out)
    lipdata.relabel(out, Selection(clips=["ma/s9_01.mp4", "ma/s1_01.mp4"]), speaker="s2")
    film(root / "wu/s9_01.mp4")
    grow(root, out)
    assert people(out) == {"s1": 3, "s2": 6, "s9": 1, "Wang Fang": 4}
    assert len({clip.split for clip in lipdata.open(out) if clip.speaker == "s2"}) == 1


def test_every_command_compares_names_alike(root, out, tmp_path):
    grow(film_all(tmp_path / "other", FLAT, speakers=["S02"]), tmp_path / "b")
    with pytest.raises(SharedSpeakersError, match="S02"):
        lipdata.merge([out, tmp_path / "b"], tmp_path / "merged")
    merged = lipdata.merge([out, tmp_path / "b"], tmp_path / "merged", same_speakers=True).path
    assert people(merged)["s2"] == 8
    assert lipdata.coverage(merged, speakers=["speaker 2"], takes=5).missing == 2
    assert lipdata.remove(merged, Selection(speakers=["s_002"])).clips == 8


@pytest.mark.parametrize("name", ["roster.csv", "roster.xlsx"])
def test_the_roster_goes_to_a_table_and_back(name, cli, root, out, tmp_path):
    typed = (
        "Volunteers",
        "Speaker;Aliases;Sex;Consent",
        "P1;s1、=阿一;F;2026-03-01",
        "",
        "S02;;M;",
        "s7;;F;",
        "Total;;3;",
    )
    listed = cli("speakers", out, "--import", table(tmp_path / "t.csv", *typed), "--json")
    assert [(found["speaker"], found["aliases"], found["clips"]) for found in listed] == [
        ("P1", ["s1", "=阿一"], 4),
        ("s2", ["S02"], 4),
        ("s7", [], 0),
        ("Wang Fang", [], 4),
    ]
    assert listed[0]["attributes"] == {"Sex": "F", "Consent": "2026-03-01"}
    cli("speakers", out, "--export", tmp_path / name)
    assert cli("speakers", out, "--import", tmp_path / name, "--json") == listed
    assert grow(root, out).changes == []
    assert cli("speakers", lipdata.convert(out, tmp_path / "copy").path, "--json") == listed
    assert_stock_readers_agree(out)

    cli("split", out, "--export", tmp_path / "published/split.csv", "--pseudonyms")
    cli("convert", out, tmp_path / "published/npz", "--format", "npz")
    assert "2026-03-01" not in all_text(tmp_path / "published") + all_text(out / "shards")


def test_a_table_joins_people_at_once_and_parts_them_only_when_told(cli, root, out, tmp_path):
    cli("speakers", out, "--import", table(tmp_path / "t.csv", "speaker,aliases", "s1,s2"))
    assert (people(out), lipdata.validate(out).leaks) == ({"s1": 8, "Wang Fang": 4}, False)
    older = table(tmp_path / "t.csv", "speaker,aliases", "s1,", "s2,")
    assert "--yes" in cli("speakers", out, "--import", older, status=1).stderr
    cli("speakers", out, "--import", older, "--yes")
    grow(root, out, yes=True)
    assert people(out) == {"s1": 4, "s2": 4, "Wang Fang": 4}
    twice = table(tmp_path / "t.csv", "speaker,aliases", "s1,an", "s2,an")
    assert "rows 2 and 3" in cli("speakers", out, "--import", twice, status=1).stderr


@pytest.mark.parametrize("latin", ["zhangsan", "San Zhang"])
def test_names_that_sound_alike_share_a_side_until_the_roster_decides(latin, tmp_path):
    dataset = add(tmp_path / "lab", takes(["张三", latin, "李四"], count=1))

    def groups():
        parts = lipdata.make_split(dataset, SplitOptions(leave_one_out=True), redo=True).parts
        return sorted(len(part.speakers) for part in parts)

    assert groups() == [1, 2]
    lipdata.export_speakers(dataset, tmp_path / "t.csv")
    lipdata.import_speakers(dataset, tmp_path / "t.csv")
    assert groups() == [1, 2]
    lipdata.import_speakers(dataset, table(tmp_path / "t.csv", "speaker", "张三", latin))
    assert groups() == [1, 1, 1]


def test_a_split_balances_an_attribute(cli, tmp_path):
    sexes = {f"s{n}": "女" if n < 4 else "M" for n in range(12)}
    dataset = add(tmp_path / "lab", takes(sexes, count=1))
    assert "--import" in cli("split", dataset, "--balance", "sex", status=1).stderr
    rows = (f"{name},{sex},{20 + 3 * int(name[1:])}" for name, sex in sexes.items())
    lipdata.import_speakers(dataset, table(tmp_path / "t.csv", "speaker,Sex,age", *rows))
    for seed in range(4):
        cli("split", dataset, "--ratios", "2:1:1", "--balance", "sex", "--seed", seed, "--redo")
        mix = {side: Counter(map(sexes.get, names)) for side, names in speakers_on(dataset).items()}
        assert mix["test"] == mix["val"] == {"女": 1, "M": 2}
    cli("split", dataset, "--folds", 4, "--balance", "age")
    assert sorted(int(name[1:]) // 4 for name in speakers_on(dataset)["test"]) == [0, 1, 2]


def test_a_withdrawn_person_stays_out_under_every_spelling(cli, root, out, tmp_path):
    roster = table(tmp_path / "t.csv", "speaker,aliases,phone", "Wang Fang,王芳;s7,5550123")
    lipdata.import_speakers(out, roster)
    (root / "Wang Fang_loose.mp4").touch()
    (root / "ma/Wang Fang_08.mp4").write_text("not a video")
    old = table(
        root / "m.csv",
        "path,label,speaker,note",
        "ma/Wang Fang_01.mp4,ma,,wears glasses",
        "never/there.mp4,ma,王芳,has a cold",
        "ma/s1_01.mp4,ma,s1,",
    )
    for source in (root, old):
        grow(source, out)
    cli("remove", out, "--speaker", "S07", "--yes")

    (root / "ma/Wang Fang_01.mp4").unlink()
    for name in ("ma/wangfang_05", "wu/王芳_05", "ma/s07_01", "wu/s07_01"):
        film(root / f"{name}.mp4")
    assert grow(root, out, reading=SourceOptions(pattern="{speaker}_*")).reasons == {"withdrawn": 4}
    assert grow(old, out).removed == 2
    lipdata.import_speakers(out, roster)
    everything = all_text(out)
    for private in ("Wang", "wangfang", "王芳", "5550123", "glasses", "a cold", "never/there"):
        assert private not in everything
    with pytest.raises(DatasetError, match="--admit"):
        lipdata.relabel(out, Selection(speakers=["s1"]), speaker="王芳")
    assert lipdata.coverage(out, speakers=["s1", "王芳"]).speakers == ["s1"]

    cli("speakers", out, "--admit", "Wang Fnag", status=1)
    cli("speakers", out, "--admit", "王芳")
    assert grow(root, out).stored == 4
    assert people(out) == {"s1": 4, "s2": 4, "王芳": 4}


def test_a_withdrawn_name_is_known_when_only_a_part_of_it_is_read(root, out, tmp_path):
    lipdata.remove(out, Selection(speakers=["Wang Fang"]))
    for name in ("Wang_Fang_05", "Wang_Wei_05"):
        film(tmp_path / f"later/ma/{name}.mp4")
    outcome = grow(tmp_path / "later", out, reading=SourceOptions(pattern="{speaker}_*"))
    assert (outcome.stored, outcome.reasons) == (1, {"withdrawn": 1})


def test_a_withdrawn_persons_folder_is_known_under_a_new_name(out, tmp_path):
    root = film_all(tmp_path / "videos", "{speaker}/{word}/{take}.mp4")
    grow(root, out)
    lipdata.remove(out, Selection(speakers=["s2"]))
    film(move(root / "s2", root / "s8") / "ma/9.mp4")
    outcome = grow(root, out)
    assert (outcome.removed, outcome.reasons) == (4, {"withdrawn": 1})


def test_a_folder_named_for_a_withdrawn_person_is_forgotten(root, out, tmp_path):
    own = film_all(tmp_path / "Ottoline", FLAT, speakers=["s9"])
    grow(own, out)
    lipdata.remove(out, Selection(speakers=["s9"]))
    assert "Ottoline" not in all_text(out)
    assert grow(own, out).removed == 4
    assert "Ottoline" not in all_text(out)


def test_a_clip_that_turns_out_to_be_a_withdrawn_persons_is_erased(root, out):
    lipdata.remove(out, Selection(speakers=["s2"]))
    move(root / "ma/s1_01.mp4", root / "ma/s2_07.mp4")
    with pytest.raises(LargeChangeError, match="erase 1 clips"):
        grow(root, out)
    assert grow(root, out, yes=True).clips == 7
    assert_stock_readers_agree(out)


def test_removing_some_of_a_persons_clips_is_no_withdrawal(root, out):
    lipdata.remove(out, Selection(speakers=["s1"], labels=["ma", "wu"]))
    film(root / "ma/s1_09.mp4")
    assert grow(root, out).stored == 1


def test_a_merge_keeps_a_withdrawal_and_asks_about_the_name(root, out, tmp_path):
    other = shutil.copytree(out, tmp_path / "other")
    film(root / "ma/s2_09.mp4")
    grow(root, other)
    lipdata.remove(out, Selection(speakers=["s2"]))
    merged = lipdata.merge([other, out], tmp_path / "merged", same_speakers=True).path
    assert people(merged) == {"s1": 4, "Wang Fang": 4}
    assert grow(root, merged).reasons == {"withdrawn": 1}

    grow(film_all(tmp_path / "lab2", FLAT, speakers=["s2"]), tmp_path / "b")
    with pytest.raises(SharedSpeakersError, match="s2"):
        lipdata.merge([out, tmp_path / "b"], tmp_path / "apart")
    apart = lipdata.merge([tmp_path / "b", out], tmp_path / "apart", speaker_prefixes=["a-"]).path
    assert people(apart) == {"s2": 4, "a-s1": 4, "a-Wang Fang": 4}
    assert grow(root, apart).reasons == {"withdrawn": 1}


def test_a_merge_joins_people_whom_one_input_knows_as_one(root, out, tmp_path):
    grow(film_all(tmp_path / "later", FLAT, speakers=["s1", "s2"]), tmp_path / "b")
    lipdata.relabel(tmp_path / "b", Selection(speakers=["s2"]), speaker="s1")
    merged = lipdata.merge([out, tmp_path / "b"], tmp_path / "merged", same_speakers=True).path
    assert people(merged) == {"s1": 16, "Wang Fang": 4}
    assert len({clip.split for clip in lipdata.open(merged) if clip.speaker == "s1"}) == 1


def test_a_person_who_is_renamed_in_two_folders_keeps_their_old_name(root, out, tmp_path):
    grow(film_all(tmp_path / "later", FLAT, speakers=["s1"]), out, same_speakers=True)
    for folder in (root, tmp_path / "later"):
        for path in folder.glob("*/s1_*"):
            move(path, path.with_name(path.name.replace("s1", "s8")))
        grow(folder, out, yes=True, same_speakers=True)
    assert lipdata.remove(out, Selection(speakers=["s1"])).speakers == {"s8": 8}


def test_a_folder_that_is_named_alone_brings_no_withdrawn_person_back(root, out, tmp_path):
    lipdata.remove(out, Selection(speakers=["s2"]))
    film_all(tmp_path / "usb/s02", "{word}/{take}.mp4", speakers=["s2"])
    assert grow(tmp_path / "usb/s02", out).reasons == {"withdrawn": 4}
    assert "usb" not in all_text(out)
    film_all(tmp_path / "yao", "{speaker}/{take}.mp4", ["yao"], ["s1", "s2"])
    reading = SourceOptions(layout="word")
    with pytest.raises(LargeChangeError, match="words of the speakers s1"):
        grow(tmp_path / "yao", out, reading=reading)
    assert grow(tmp_path / "yao", out, reading=reading, yes=True).reasons == {"withdrawn": 2}


def test_a_version_1_relabel_becomes_an_alias(root, out):
    """The dataset as release 0.1 left it: the correction is in `edits.json`, and in no shard."""
    with Writer(out) as writer, writer.transaction() as transaction:
        transaction.correct(
            "speaker", transaction.where("speaker", ["s2"], ["id"])[0].to_pylist(), "s1"
        )
    metadata = json.loads((out / "dataset.json").read_bytes()) | {
        "lipdata_dataset": 1,
        "people": [],
    }
    del metadata["seal"]
    metadata["seal"] = zlib.crc32(json.dumps(metadata, sort_keys=True).encode())
    (out / "dataset.json").write_text(json.dumps(metadata))
    lipdata.remove(out, Selection(speakers=["s1"]))
    assert grow(film_all(out.parent / "later", FLAT, speakers=["s2"]), out).reasons == {
        "withdrawn": 4
    }


def test_an_exported_roster_runs_no_formula(root, out, tmp_path):
    lipdata.relabel(out, Selection(speakers=["s1"]), speaker="=1+1")
    lipdata.export_speakers(out, tmp_path / "t.csv")
    rows = csv.DictReader((tmp_path / "t.csv").read_text("utf-8-sig").splitlines())
    assert {"speaker": "'=1+1", "aliases": "s1"} in list(rows)
    assert {speaker for (speaker,) in facts(out, "speaker").values()} == {"=1+1", "s2", "Wang Fang"}


@given(st.lists(st.text("sS012 _张", min_size=1, max_size=4), min_size=1, max_size=8))
def test_a_withdrawal_covers_just_the_names_that_meant_that_person(names):
    roster = Roster([])
    codes = roster.enrol_all(names)
    person = roster.find(names[0])
    roster.drop([person])
    withdrawn = Withdrawn([Withdrawal.of(person.spellings)], roster)
    assert all(withdrawn.includes(name) == (codes[name] == person.code) for name in names)
