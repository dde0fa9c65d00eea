"""Making, growing, freezing, exchanging and copying splits."""

import csv
import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from checks import all_bytes, flip
from crops import add, sides, speakers_on, takes
from hypothesis import given
from hypothesis import strategies as st

import lipdata
from lipdata import Selection, SplitOptions, splits
from lipdata.errors import DatasetError
from lipdata.splits.balancing import deal
from lipdata.splits.grouping import connected

TEN = [f"speaker{letter}" for letter in "ABCDEFGHIJ"]


@pytest.fixture(scope="module")
def ten_speakers(tmp_path_factory):
    return add(tmp_path_factory.mktemp("ten") / "lab", takes(TEN))


@pytest.fixture
def lab(ten_speakers, tmp_path):
    return shutil.copytree(ten_speakers, tmp_path / "lab")


def sizes(dataset, split_name=None):
    return Counter(sides(dataset, split_name).values())


def kinds(dataset, **options):
    return [finding.kind for finding in lipdata.validate(dataset, **options).findings]


def test_the_default_split_is_by_speaker_and_every_reader_follows_it(cli, lab):
    assert lipdata.open(lab).split_name is None
    assert [part["clips"] for part in cli("split", lab, "--json")["parts"]] == [32, 4, 4]
    assert sorted(name for names in speakers_on(lab).values() for name in names) == TEN
    data = lipdata.open(lab)
    assert (data.split_name, data.split_names) == ("default", ["default"])
    assert {clip.split for clip in data.split("val")} == {"val"}
    assert cli("info", lab, "--json")["splits"] == {"test": 4, "train": 32, "val": 4}
    assert data.using("declared").splits == []
    assert cli("validate", lab, "--json")["findings"] == []


def test_the_seed_decides(lab):
    found = []
    for seed in (0, 1, 2, 0):
        lipdata.make_split(lab, SplitOptions(ratios=(8, 2), seed=seed), redo=True)
        assert sizes(lab) == {"train": 32, "test": 8}
        found.append(frozenset(speakers_on(lab)["test"]))
    assert found[0] == found[3]
    assert len(set(found)) == 3


@pytest.mark.parametrize(
    ("options", "name", "folds"),
    [(["--folds", 5], "folds", 5), (["--leave-one-speaker-out"], "loso", 10)],
)
def test_each_speaker_is_tested_in_one_fold(cli, lab, options, name, folds):
    cli("split", lab, *options)
    names = lipdata.open(lab).split_names
    assert names == [f"{name}.{fold + 1}" for fold in range(folds)]
    assert sorted(who for fold in names for who in speakers_on(lab, fold)["test"]) == TEN
    assert all(
        sizes(lab, fold) == {"test": 40 // folds, "train": 40 - 40 // folds} for fold in names
    )
    cli("split", lab, "--use", f"{name}.2")
    cli("split", lab)
    assert lipdata.open(lab).split_name == f"{name}.2"
    assert [found["name"] for found in cli("split", lab, "--list", "--json")] == [f"{name}.2"]
    assert f"{name}.1" in cli("validate", lab, "--split-name", f"{name}.11", status=1).stderr


@pytest.mark.parametrize(("speaker", "cause"), [("s1", "too few speakers"), ("", "unknown")])
def test_it_splits_by_clip_only_when_asked(cli, tmp_path, speaker, cause):
    dataset = add(tmp_path / "solo", takes([speaker], count=10))
    message = cli("split", dataset, status=1).stderr
    assert cause in message
    assert "--by clip" in message
    assert lipdata.open(dataset).splits == []
    cli("split", dataset, "--by", "clip")
    counts = Counter((clip.split, clip.label) for clip in lipdata.open(dataset))
    assert sorted(counts.values()) == [1, 1, 1, 1, 8, 8]
    result = cli("validate", dataset, "--json")
    assert (result["leaks"], result["speaker_dependent"]) == (False, True)


def test_what_belongs_together_stays_together_under_every_seed(tmp_path):
    word = {"path": "sitting.npz", "speaker": "s1", "frames": 60}
    rows = [
        *takes(["s1"], count=4),
        *({**word, "label": "ma", "start": n * 0.6, "end": n * 0.6 + 0.4} for n in range(4)),
        {"path": "same.npz", "label": "ma", "speaker": "s1", "like": "ma-s1-0.npz"},
        {"path": "larger.npz", "label": "wu", "speaker": "s1", "like": "wu-s1-0.npz", "side": 48},
    ]
    dataset = add(tmp_path / "solo", rows)
    for seed in range(6):
        lipdata.make_split(dataset, SplitOptions((1, 1), by="clip", seed=seed), redo=True)
        data = lipdata.open(dataset)
        placed = set(zip(data.column("source"), data.column("split"), strict=True))
        side = dict(placed)
        assert len(side) == len(placed)
        assert (side["same.npz"], side["larger.npz"]) == (side["ma-s1-0.npz"], side["wu-s1-0.npz"])


def test_one_recording_is_divided_only_by_span(cli, tmp_path):
    starts = [0, 0.2, 1, 2, 3, 4]
    word = {"path": "sitting.npz", "label": "ma", "speaker": "s1", "frames": 125}
    dataset = add(tmp_path / "solo", [{**word, "start": s + 0.1, "end": s + 0.5} for s in starts])
    assert "--by span" in cli("split", dataset, "--by", "clip", status=1).stderr
    for seed in range(4):
        cli("split", dataset, "--by", "span", "--ratios", "1:1", "--seed", seed, "--redo")
        assert kinds(dataset) == ["speaker_dependent", "shared_recording"]
    assert splits.hold_out(lipdata.open(dataset, "declared"), 0).method.startswith(
        "held out by clip"
    )


def test_new_clips_follow_their_speaker_and_old_ones_stay(lab):
    lipdata.make_split(lab, SplitOptions(leave_one_out=True))
    lipdata.make_split(lab)
    lipdata.make_split(lab, name="default")
    before, [tested] = sides(lab), speakers_on(lab)["test"]
    add(lab, takes([tested.upper()], ["yao"]) + takes([f"new{n}" for n in range(10)]))
    assert before.items() <= sides(lab).items()
    assert {clip.split for clip in lipdata.open(lab) if clip.label == "yao"} == {"test"}
    assert sizes(lab) == {"train": 64, "val": 8, "test": 10}
    assert lipdata.open(lab).split_names[-1] == "loso.20"
    assert not any(lipdata.validate(lab, split_name=name).leaks for name in ("default", "loso"))


def test_a_new_clip_that_would_leak_gets_no_side(cli, lab):
    cli("split", lab)
    before, who = sides(lab), {side: min(names) for side, names in speakers_on(lab).items()}
    copy = {"path": "copy.npz", "label": "ma", "like": f"ma-{who['test']}-0.npz", "side": 48}
    add(lab, [copy | {"speaker": who["train"]}, *takes([who["train"]], ["yao"])])
    cli("split", lab)
    assert before.items() <= sides(lab).items()
    assert sizes(lab) == {"train": 34, "val": 4, "test": 4, None: 1}
    findings = cli("validate", lab, "--json")["findings"]
    assert [f["sources"] for f in findings if f["kind"] == "unassigned"] == [["copy.npz"]]


def test_joining_speakers_gives_them_one_side_and_says_so(cli, lab):
    cli("split", lab, "--ratios", "8:2", "--name", "frozen", "--freeze")
    cli("split", lab, "--ratios", "8:2")
    who = {side: min(names) for side, names in speakers_on(lab).items()}
    message = cli("relabel", lab, "--speaker", who["test"], "--to-speaker", who["train"]).stderr
    assert "default: 4 clips left their side" in message
    assert "frozen leaks" in message
    add(lab, takes([who["test"]], ["yao"]))
    assert sizes(lab) == {"train": 38, "test": 4}
    cli("validate", lab)
    cli("validate", lab, "--split-name", "frozen", status=1)


def test_a_frozen_split_never_changes_and_says_what_it_lost(cli, lab):
    cli("split", lab)
    cli("split", lab, "--freeze")
    stored, [tested] = all_bytes(lab / "splits"), speakers_on(lab)["test"]
    add(lab, takes([tested], ["yao"]))
    cli("split", lab)
    assert "frozen" in cli("split", lab, "--redo", status=1).stderr
    assert sizes(lab)[None] == 2
    lipdata.remove(lab, Selection(speakers=[tested]))
    assert all_bytes(lab / "splits") == stored
    assert not any(tested.encode() in data for data in all_bytes(lab).values())
    findings = {f.kind: f for f in lipdata.validate(lab).findings}
    assert len(findings["lost_clips"].clips) == 4
    assert findings["empty_side"].sides == ["test"]


def test_an_existing_split_is_not_replaced_unasked(cli, lab):
    cli("split", lab, "--ratios", "8:2")
    before = sides(lab)
    cli("split", lab, "--ratios", "0.8:0.2")
    for options in (["--seed", 1], ["--by", "clip"], ["--name", "Default"], ["--name", "../out"]):
        cli("split", lab, *options, status=1)
    assert sides(lab) == before


@pytest.mark.parametrize(
    "options",
    [
        *(f"--ratios {text}" for text in ("8", "8:0", "8:x", "1:1:1:1", "nan:1", "inf:1")),
        *("--folds 1", "--folds 2 --ratios 8:2", "--leave-one-speaker-out --by clip", "--seed -1"),
    ],
)
def test_wrong_usage(cli, ten_speakers, options):
    cli("split", ten_speakers, *options.split(), status=2)


@pytest.mark.parametrize(
    ("command", "unused"),
    [
        *(("split", flag) for flag in ("--pseudonyms", "--overwrite", "--yes")),
        *(("split --list", rest) for rest in ("--freeze", "--overwrite", "--seed 0", "--use a")),
        *(("split --use a", rest) for rest in ("--name b", "--export a.csv", "--yes")),
        *(("split --drop a", rest) for rest in ("--redo", "--by clip")),
        *(("split --import a.csv", rest) for rest in ("--folds 2", "--groups b.csv")),
        ("split --leave-one-speaker-out", "--seed 0"),
        ("split --by clip", "--groups b.csv"),
        *(("validate", rest) for rest in ("--overwrite", "--groups a.csv")),
        *(("speakers", rest) for rest in ("--overwrite", "--yes", "--encoding big5")),
    ],
)
def test_an_option_that_does_not_apply_is_named(cli, ten_speakers, command, unused):
    name, *options = f"{command} {unused}".split()
    message = cli(name, ten_speakers, *options, status=2).stderr.partition("Error:")[2]
    assert unused.split()[0] in message
    assert lipdata.open(ten_speakers).split_names == []


def test_folds_of_one_speaker_are_in_natural_order(tmp_path):
    dataset = add(tmp_path / "lab", takes(["s10", "s2", "alice", "bob"], count=1))
    parts = lipdata.make_split(dataset, SplitOptions(leave_one_out=True)).parts
    assert [part.speakers for part in parts] == [["alice"], ["bob"], ["s2"], ["s10"]]


@pytest.mark.parametrize("wrong", [{"by": "day"}, {"folds": "3"}, {"ratios": [8, 0]}, {"seed": -1}])
def test_a_split_file_with_impossible_values_is_refused(cli, lab, wrong):
    lipdata.make_split(lab)
    table = pq.read_table(path := lab / "splits/default.parquet")
    notes = json.loads(table.schema.metadata[b"lipdata"]) | wrong
    pq.write_table(table.replace_schema_metadata({"lipdata": json.dumps(notes)}), path)
    assert "default.parquet is damaged" in cli("split", lab, "--list", status=1).stderr


def test_the_splits_of_release_0_2_open(tmp_path):
    fixtures = Path(__file__).parent / "fixtures"
    dataset = shutil.copytree(fixtures / "dataset-1-webdataset", tmp_path / "dataset")
    shutil.copytree(fixtures / "splits-0.2", dataset / "splits", dirs_exist_ok=True)
    found = {
        split.name: (str(split.provenance), [(part.name, part.speakers) for part in split.parts])
        for split in splits.describe_splits(lipdata.open(dataset))
    }
    assert lipdata.open(dataset).split_name == "balanced.2"
    assert found["balanced.2"] == (
        "2 folds by speaker, seed 3, balancing sex, frozen",
        [("balanced.1", ["s1"]), ("balanced.2", ["张三"])],
    )
    assert found["corrected"] == (
        "the source's own, with each person on one side",
        [("train", ["s1", "张三"])],
    )


@pytest.mark.parametrize("options", [["--seed", 1], ["--folds", 3]])
@pytest.mark.parametrize("name", ["split.csv", "split.xlsx"])
def test_an_export_imports_as_the_same_split(cli, lab, tmp_path, options, name):
    table = tmp_path / name
    made = cli("split", lab, "--name", "made", *options, "--export", table, "--json")
    assert "--overwrite" in cli("split", lab, "--export", table, status=1).stderr
    imported = cli("split", lab, "--import", table, "--json")
    assert [part["speakers"] for part in imported["parts"]] == [
        p["speakers"] for p in made["parts"]
    ]
    assert sides(lab) == sides(lab, "made")


def test_an_export_names_nobody_and_runs_no_formula(cli, lab, tmp_path):
    lipdata.relabel(lab, Selection(labels=["ma"]), label="=1+1")
    cli("split", lab, "--export", tmp_path / "split.csv", "--pseudonyms")
    lines = (tmp_path / "split.csv").read_text("utf-8-sig").splitlines()
    rows = list(csv.DictReader(lines))
    assert not any(name in line for name in TEN for line in lines)
    assert {row["label"] for row in rows} == {"'=1+1", "wu"}
    real = {clip.id: clip.speaker for clip in lipdata.open(lab)}
    assert len({(real[row["id"]], row["speaker"]) for row in rows}) == 10
    assert len({row["speaker"] for row in rows}) == 10


def test_importing_a_typed_table(cli, lab, tmp_path):
    table = tmp_path / "split.csv"
    text = "Our split\nFile;Set\nma-speakerA-0.npz;Training\n\nma-speakerB-0.npz;TEST\n"
    for more, message in (
        ("gone.npz;test\nlost.npz;train", "\n  gone.npz\n  lost.npz"),
        ("ma-speakerA-0.npz;test", "row 6"),
        ("wu-speakerA-0.npz;tset", "tset"),
    ):
        table.write_text(text + more, "utf-16")
        assert message in cli("split", lab, "--import", table, status=1).stderr
        assert lipdata.open(lab).split_names == []
    table.write_text(text, "utf-16")
    cli("split", lab, "--import", table)
    add(lab, takes(["speakerB", "newcomer"], ["yao"]))
    assert sizes(lab) == {"train": 1, "test": 3, None: 40}


def test_a_damaged_split_is_refused_and_the_others_still_open(cli, lab):
    cli("split", lab)
    flip(lab / "splits/default.parquet", 100)
    assert "default.parquet is damaged" in cli("validate", lab, status=1).stderr
    assert len(lipdata.open(lab, "declared")[0].frames) == 12
    cli("split", lab, "--drop", "default")
    assert lipdata.open(lab).split_name is None


def test_a_copy_keeps_every_split_and_its_provenance(tmp_path):
    rows = takes(["s1", "s2"], split="train") + takes(["s3"], split="test")
    dataset = add(tmp_path / "lab", rows)
    lipdata.make_split(dataset, SplitOptions(folds=3))
    lipdata.make_split(dataset, SplitOptions((1, 1), by="clip"), name="paper", freeze=True)
    copy = lipdata.convert(lipdata.convert(dataset, tmp_path / "one").path, tmp_path / "two")
    assert splits.describe_splits(copy) == splits.describe_splits(lipdata.open(dataset))
    assert all(sides(copy.path, name) == sides(dataset, name) for name in copy.split_names)
    assert [name.partition("-")[0] for name in copy.column("shard")] == copy.column("split")


@pytest.mark.parametrize("other", [SplitOptions(seed=3), SplitOptions(by="clip"), None])
def test_a_merge_leaves_each_clip_on_its_side(lab, tmp_path, other):
    second = add(tmp_path / "second", takes(["x", "y"], split="train") + takes(["z"], split="test"))
    lipdata.make_split(lab)
    if other:
        lipdata.make_split(second, other)
    merged = lipdata.merge([lab, second], tmp_path / "merged")
    assert sides(merged.path) == sides(lab) | sides(second)
    assert lipdata.validate(merged).speaker_dependent == (other == SplitOptions(by="clip"))


def test_holding_out(lab, tmp_path):
    train, validation, method, dependent = splits.hold_out(lipdata.open(lab), 0)
    assert (len(train), len(validation), method, dependent) == (36, 4, "held out by speaker", False)
    assert not {*train.column("speaker")} & {*validation.column("speaker")}
    lipdata.make_split(lab, SplitOptions((8, 2)))
    parts = splits.hold_out(lipdata.open(lab), 0)
    assert {*parts.train.column("split"), *parts.validation.column("split")} == {"train"}
    solo = splits.hold_out(lipdata.open(add(tmp_path / "solo", takes(["s1"], count=10))), 0)
    assert (sorted(solo.validation.column("label")), solo.speaker_dependent) == (["ma", "wu"], True)
    with pytest.raises(DatasetError, match="too few different clips"):
        splits.hold_out(lipdata.open(add(tmp_path / "two", takes(["s1"], count=1))), 0)


def test_a_source_that_marks_only_its_test_clips_trains_on_the_rest(tmp_path):
    dataset = add(tmp_path / "lab", takes(["s1"]) + takes(["s2"], split="test"))
    assert speakers_on(dataset) == {"train": {"s1"}, "test": {"s2"}}


def test_speaker_groups_stand_in_for_names(cli, tmp_path):
    dataset = add(tmp_path / "lab", takes([""], count=4))
    sources = lipdata.open(dataset).column("source")
    table = tmp_path / "groups.jsonl"
    table.write_text("\n".join(json.dumps({"source": s, "group": s[-5]}) for s in sources), "utf-8")
    cli("split", dataset, "--groups", table, "--ratios", "1:1")
    assert len({(clip.source[-5], clip.split) for clip in lipdata.open(dataset)}) == 4
    assert "speakers" in lipdata.validate(dataset).checked


@given(
    st.lists(st.tuples(st.integers(0, 12), st.integers(0, 3)), min_size=1, max_size=60),
    st.sampled_from([(8, 2), (8, 1, 1), (1, 1, 1, 1, 1)]),
)
def test_dealing_keeps_groups_whole_and_fills_every_part_it_can(cards, shares):
    groups, labels = np.array(cards).T
    parts = deal(groups, labels, np.full(len(cards), -1), shares, 0, first_trains=True)
    assert len(set(zip(groups, parts, strict=True))) == len(set(groups))
    assert len(set(parts) - {-1}) == min(len(shares), len(set(groups)))


@given(st.lists(st.integers(10, 60), min_size=1, max_size=8), st.integers(0, 9))
def test_dealing_single_clips_gives_each_class_its_share(counts, seed):
    labels = np.repeat(np.arange(len(counts)), counts)
    parts = deal(np.arange(len(labels)), labels, np.full(len(labels), -1), (8, 1, 1), seed, True)
    for part, share in enumerate((0.8, 0.1, 0.1)):
        assert np.abs(np.bincount(labels[parts == part]) - share * np.array(counts)).max() < 1.5


@given(st.lists(st.tuples(st.integers(0, 19), st.integers(0, 19)), max_size=25))
def test_links_join_what_they_reach(links):
    expected = [{row} for row in range(20)]
    for one, other in links:
        for row in (joined := expected[one] | expected[other]):
            expected[row] = joined
    assert connected(20, np.array(links, int).reshape(-1, 2)).tolist() == list(map(min, expected))
