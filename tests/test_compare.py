import csv
import math
import shutil
from dataclasses import replace
from itertools import combinations

import openpyxl
import pytest
from browsing import chromium, opened
from scipy.stats import ttest_rel
from small_runs import SHORT, SMALL, small_run

import lipmodels
from lipmodels.intervals import sign_test
from lipmodels.results import Dropped, Group, read_history, save_evaluation, save_history
from lipmodels.runs import Run

AWKWARD = "=<b>50% & _太阳_ \\input{x}"


@pytest.fixture(scope="module")
def trained(shared_videos, prepare, tmp_path_factory):
    """A real run, and its evaluation."""
    folder = tmp_path_factory.mktemp("trained")
    prepare(shared_videos, folder / "dataset", SHORT)
    small_run(folder / "dataset", folder / "run", epochs=2)
    return folder / "run", lipmodels.evaluate(
        folder / "run", folder / "dataset", drop_frames=[0, 2]
    )


@pytest.fixture
def make_run(trained, tmp_path, monkeypatch):
    """Copies of that run with chosen scores, in `runs/`."""
    monkeypatch.chdir(tmp_path)
    original, scored = trained

    def make(name, accuracy, seed=0, scores=None, **changes):
        folder = tmp_path / "runs" / name
        shutil.copytree(original, folder, ignore=shutil.ignore_patterns("evaluations", "check*"))
        run = Run.read(folder)
        recipe = replace(run.recipe, seed=seed, **changes.pop("recipe", {}))
        replace(run, recipe=recipe, **{"split_name": "default"} | changes).save(folder)
        if accuracy is not None:
            own = {
                "accuracy": accuracy,
                "split": "test",
                "validated_on": 0,
                "words": [Group("ma", 2, accuracy), Group("wu", 2, 1.0)],
                "dropped": [Dropped(0, accuracy), Dropped(2, accuracy / 2)],
            }
            save_evaluation(folder, replace(scored, **own | (scores or {})))
        return folder

    return make


@pytest.fixture
def runs(make_run):
    for seed, accuracy in enumerate((0.7, 0.8, 0.9)):
        make_run(f"a-seed{seed}", accuracy, seed, captions={"ma": "妈 mā"})
    make_run("b-seed0", 0.5, title=AWKWARD, captions={"ma": "妈 mā"})
    return "runs"


def compared(*arguments, **options):
    return lipmodels.compare(*arguments, latency=False, **options)


def cells(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_real_run_shows_its_own_scores_and_cost(cli, trained, tmp_path):
    run, scored = trained
    [row] = cli("compare", run, "--split", "val", "-o", tmp_path / "page.html", "--json")["rows"]
    assert row["accuracy"] == {"mean": scored.accuracy, "deviation": None}
    assert row["dropped"]["2"]["mean"] == scored.dropped[1].accuracy
    model = lipmodels.create(SMALL, num_classes=2, tcn_width=16)
    assert row["parameters"] == sum(parameter.numel() for parameter in model.parameters())
    assert 0 < row["latency"] < 5
    assert "Scored on validation clips" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_seeds_make_one_row_in_every_format(cli, runs, tmp_path):
    files = ("-o", "t.csv", "-o", "t.xlsx", "-o", "t.tex")
    assert "80.00 ± 10.00" in cli("compare", runs, *files, "--no-latency").stdout
    first, second = cells("t.csv")
    assert [first[name] for name in ("Runs", "Accuracy (%)", "Accuracy (%) SD")] == [
        "3",
        "80.0",
        "10.0",
    ]
    assert (second["Model"], second["Accuracy (%) SD"]) == (f"'{AWKWARD}", "")
    sheet = openpyxl.load_workbook("t.xlsx").active
    assert (sheet["B3"].value, sheet["B3"].data_type, sheet["E2"].value) == (AWKWARD, "s", 80)
    latex = (tmp_path / "t.tex").read_text(encoding="utf-8")
    assert r"80.00 $\pm$ 10.00" in latex
    assert r"=\textless{}b\textgreater{}50\% \& \_太阳\_ \textbackslash{}input\{x\}" in latex


def test_the_tables_of_words_and_dropped_frames(runs):
    compared(runs, "words.csv", table="words")
    assert [list(row.values())[:3] for row in cells("words.csv")] == [
        ["妈 mā", "80.0", "10.0"],
        ["wu", "100.0", "0.0"],
    ]
    compared(runs, "dropped.csv", table="dropped-frames")
    assert [row["2 dropped"] for row in cells("dropped.csv")] == ["40.0", "25.0"]


@pytest.mark.parametrize(
    ("changes", "title", "caveat"),
    [
        ({"recipe": {"batch_size": 8}}, f"{SMALL} (batch_size=8)", None),
        ({"split_name": "other"}, f"{SMALL} (split=other)", None),
        ({"dataset_fingerprint": "abcdef00"}, f"{SMALL} (dataset=abcdef)", None),
        ({"recipe": {"epochs": 9}}, f"{SMALL}, unfinished", "not finished"),
        ({"scores": {"fingerprint": "other"}}, f"{SMALL} [b]", "not comparable"),
        ({"accuracy": None}, f"{SMALL} [b]", "Not evaluated"),
        ({"title": "x", "leaks": ["duplicate"]}, "x", "leaks (duplicate)"),
        ({"title": "x", "scores": {"trained_on": 1}}, "x", "were trained on"),
        ({"title": "x", "scores": {"speaker_dependent": True}}, "x", "Speaker-dependent"),
    ],
)
def test_unlike_runs_are_never_averaged(make_run, changes, title, caveat):
    make_run("a", 0.5)
    make_run("b", **{"accuracy": 0.9, "seed": 1} | changes)
    comparison = compared("runs", "t.csv")
    assert (comparison.rows[0].accuracy.mean, comparison.rows[1].title) == (0.5, title)
    notes = [row["Notes"] for row in cells("t.csv")]
    assert notes[0] == ""
    assert caveat in notes[1] if caveat else notes[1] == ""


def test_folds_are_averaged_and_a_repeated_run_counts_once(make_run, caplog):
    for name, fold, accuracy in (("a", 1, 0.6), ("b", 2, 0.8), ("copy", 2, 0.8)):
        make_run(name, accuracy, split_name=f"folds.{fold}", scores={"fingerprint": str(fold)})
    comparison = compared(["runs", "runs/a"])
    [row] = comparison.rows
    assert (len(row.runs), row.accuracy.mean) == (2, pytest.approx(0.7))
    assert "different clips" in comparison.text()
    assert "copy repeats another run" in caplog.text


@pytest.mark.parametrize(
    ("wins", "losses", "chance"),
    [(0, 0, 1), (6, 0, 2 / 64), (2, 8, 112 / 1024), (5100, 4900, 0.04659)],
)
def test_the_sign_test(wins, losses, chance):
    assert sign_test(wins, losses) == pytest.approx(chance, rel=1e-3)


def test_rows_on_the_same_clips_are_tested_clip_by_clip(cli, make_run):
    make_run("a", 0.8, title="a", scores={"marks": "1111111100"})
    make_run("b", 0.3, title="b", scores={"marks": "0000001110"})
    assert "+50.00 points; better on 6 clips and worse on 1; p = 0.12" in compared("runs").text()
    make_run("b1", 0.5, 1, title="b", scores={"marks": "1100001110"})
    make_run("elsewhere", 1.0, title="c", scores={"marks": "1" * 10, "fingerprint": "other"})
    make_run("older", 1.0, title="d", scores={"marks": ""})
    [pair] = compared("runs", "pairs.csv", table="pairs").pairs
    assert (pair.difference, pair.first_better, pair.second_better) == (pytest.approx(0.4), 6, 1)
    assert [(row["A"], row["B"], row["p"]) for row in cells("pairs.csv")] == [("a", "b", "0.125")]


def test_one_speakers_gain_is_no_proof_about_people(make_run, caplog):
    def scores(*accuracies, names="xyz"):
        marks = "".join(("1" * round(100 * share)).ljust(100, "0") for share in accuracies)
        speakers = [Group(name, 100, share) for name, share in zip(names, accuracies, strict=True)]
        return {"marks": marks, "speakers": speakers, "clips": 300}

    make_run("a", 0.6, title="a", scores=scores(0.9, 0.5, 0.4))
    make_run("b", 0.5, title="b", scores=scores(0.5, 0.5, 0.5))
    make_run("renamed", 0.5, title="c", scores=scores(0.5, 0.5, 0.5, names="uvw"))
    [pair] = compared("runs").pairs
    assert sign_test(pair.first_better, pair.second_better) < 1e-4
    assert pair.p_value == pytest.approx(ttest_rel([0.9, 0.5, 0.4], [0.5] * 3).pvalue)
    assert "over 3 speakers" in str(pair)
    assert "speakers were renamed" in caplog.text


def test_leaving_each_speaker_out_gives_one_figure_and_seeds_do_not_narrow_it(make_run):
    def row_with(seed):
        for name, share in enumerate((0.3, 0.4, 0.5, 0.6, 0.7)):
            scores = {"fingerprint": str(name), "speakers": [Group(str(name), 80, share)]}
            make_run(
                f"{name}-{seed}", share, seed, scores | {"clips": 80}, split_name=f"loso.{name}"
            )
        [row] = compared("runs", "t.csv", overwrite=True).rows
        return row

    once, twice = row_with(0), row_with(1)
    assert (twice.speakers, twice.accuracy.mean) == (5, pytest.approx(0.5))
    assert twice.speaker_interval == pytest.approx(once.speaker_interval)
    assert once.speaker_interval == pytest.approx((0.317, 0.683), abs=1e-3)
    assert float(cells("t.csv")[0]["95% from"]) == pytest.approx(31.7, abs=0.1)


def test_the_evaluation_that_the_runs_share_is_chosen(make_run, trained):
    make_run("b", 0.6, title="b")
    elsewhere = replace(trained[1], accuracy=0.1, fingerprint="other", split="test", validated_on=0)
    save_evaluation(make_run("a", 0.5), elsewhere)
    save_evaluation(make_run("c", None), replace(elsewhere, split="val"))
    scores = [row.accuracy and row.accuracy.mean for row in compared("runs").rows]
    assert scores == [0.5, 0.6, None]
    assert compared("runs/c", split="val").rows[0].accuracy.mean == 0.1


def test_runs_without_evaluations_or_epochs_still_make_a_page(cli, make_run, tmp_path):
    diverged = make_run("a", None)
    history = [replace(epoch, validation_loss=math.nan) for epoch in read_history(diverged)]
    save_history(diverged, history)
    save_history(make_run("b", None, seed=1), history)
    save_history(make_run("c", None), [])
    printed = cli("compare", "runs", "--no-latency").stdout
    assert "Validation (%)" in printed
    assert "Accuracy (%)" not in printed
    assert "Validation accuracy (%)" in (tmp_path / "comparison.html").read_text(encoding="utf-8")


def test_mistakes_are_named_and_nothing_is_overwritten(cli, make_run, tmp_path):
    run = make_run("a", 0.5, scores={"dropped": []})
    for name in ("mine.html", "mine.tex"):
        (tmp_path / name).write_bytes(b"mine")
    for arguments, message in (
        (("missing",), "missing is not a run"),
        (("mine.tex",), "None of those is a run"),
        ((run, "-o", "t.pdf"), "must end in"),
        ((run, "-o", "mine.html"), "not a page"),
        ((run, "-o", "t.csv", "-o", "mine.tex"), "--overwrite"),
        ((run, "--split", "val"), "No run has an evaluation of 'val'"),
        ((run, "--table", "dropped-frames"), "--drop-frames"),
    ):
        assert message in cli("compare", *arguments, "--no-latency", status=1).stderr
    assert {path.read_bytes() for path in tmp_path.glob("*.*")} == {b"mine"}
    cli("compare", run, "-o", "mine.tex", "--overwrite", "--no-latency")
    assert b"tabular" in (tmp_path / "mine.tex").read_bytes()


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


def test_ties_divergence_and_a_narrow_window_hide_nothing(browser, make_run, tmp_path):
    for name, losses in (("a", (0.7, 0.3)), ("b", (0.7, 0.3)), ("wild", (0.7, 1e30))):
        run = make_run(name, 0.75, title=f"{name}-shufflenet-0.5-with_a_long_unbroken_name")
        epochs = zip(read_history(run), losses, strict=True)
        save_history(run, [replace(one, validation_loss=x, train_loss=x) for one, x in epochs])
    compared("runs", "page.html")
    with opened(browser, tmp_path / "page.html") as page:
        page.set_viewport_size({"width": 360, "height": 700})
        for chart in page.locator(".chart").all():
            boxes = [key.bounding_box() for key in chart.locator("circle").all()]
            assert len(boxes) == 3
            for one, other in combinations(boxes, 2):
                assert math.hypot(one["x"] - other["x"], one["y"] - other["y"]) >= one["width"]
        loss = page.locator("#curves .chart").last
        assert loss.locator("polyline").first.bounding_box()["height"] > 100
        assert "wild" in loss.locator(".off-chart").inner_text()
        for table in ("#models", "#runs"):
            box = page.locator(f"{table} td", has_text="75.0").first.bounding_box()
            assert box["x"] + box["width"] < 350


def test_the_page_plots_each_row_at_its_accuracy(browser, runs, tmp_path):
    def middle(locator):
        box = locator.bounding_box()
        return box["y"] + box["height"] / 2

    compared(runs, "page.html")
    with opened(browser, tmp_path / "page.html") as page:
        assert page.locator("#models .name").all_inner_texts() == [SMALL, AWKWARD]
        chart = page.locator("#cost .chart").first
        for row, accuracy in enumerate(("80", "50")):
            tick = middle(chart.get_by_text(accuracy, exact=True))
            assert middle(chart.locator("circle").nth(row)) == pytest.approx(tick, abs=2)
        assert page.locator("#curves polyline").count() == 2 * 2 * 2
        page.locator("#models tbody tr").first.hover()
        assert {one.get_attribute("data-row") for one in chart.locator(".faded").all()} == {"1"}


def test_the_manual(runs, follow):
    assert len(follow("compare.md")["comparison"].rows) == 2
