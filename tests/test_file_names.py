"""Words and speakers in the names that labs give their files. The files are empty."""

import itertools
import re
import shlex
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lipdata
from lipdata.sources import list_source
from lipdata.vocabulary import read_vocabulary

WORDS = {"太阳": "taiyang", "飞机": "avion", "银行": "banque"}
CHINESE = ("张三", "李四", "王小明")
WESTERN = ("alice", "bob", "Zoë")
IN_WORD_FOLDERS = [
    *(
        (name, people)
        for name in (
            "{person}_{take:02}",
            "{person}{take:02}",
            "{person}-{take}",
            "{person} ({take})",
            "{person}_take{take}",
            "{person}_front_{take}",
            "{person}_v{take}",
            "{person}＿{take}",
            "{word}_{person}_{take}",
            "{word}-{person}-{take}",
            "{person}_{word}_{take}",
            "{other}_{person}_{take}",
            "{person}_{other}_{take}",
            "{person}_{number:02}_{take}",
            "{number:02}_{person}_{take}",
            "2026031{take}_{person}_1",
            "2026-03-1{number} {person} {take}",
            "{person}_2026031{take}_103000",
            "day{take}/{person}_1",
            "2026-03-1{take}/{person}_1",
        )
        for people in (CHINESE, WESTERN)
    ),
    ("{word}{person}{take}", CHINESE),
    ("{person}第{take}次", CHINESE),
    ("{person}_{take}_1", CHINESE),
    ("IMG_00{take}{number}_{person}", CHINESE),
    ("{person}_{take:02}", ("张三", "Li_Ming", "Li_Na", "Li", "Wang_Xiao_Ming", "Jean-Luc")),
    ("{person}_{take}", ("john_smith", "Mary Ann", "s01", "speaker_07", "AB12", "P-03")),
    ("{person}_{take}", ("男_01", "男_02", "女_01")),
    ("{person}-{take}", ("female-1", "male-1", "s3", "Li-Na")),
    ("{person}t{take}", ("s01", "s02")),
    ("{word}_{person}_{take}", ("s1", "F02", "志愿者3")),
    ("lab_{person}_{take}", ("s01", "s02")),
]
SCHEMES = [
    *(("{word}/" + name, people) for name, people in IN_WORD_FOLDERS),
    ("2026031{take}/{word}/{person}_1", WESTERN),
    ("{person}/{word}_{take}", ("s1", "s2")),
    ("{person}/day{take}/{word}", ("s1", "s2")),
]


def make(folder, sources):
    for source in sources:
        (folder / source).parent.mkdir(parents=True, exist_ok=True)
        (folder / source).touch()


def read(folder, words=(), speakers=(), vocabulary=(), **options):
    listing = list_source(folder, lipdata.SourceOptions(**options), vocabulary, words, speakers)
    return {found.source: (found.label, found.speaker) for found in listing.recordings}


def lab(scheme, people, words=WORDS, takes=(1, 2, 3)):
    """Each file with its word and its speaker."""
    return {
        scheme.format(word=word, other=WORDS.get(word), number=number, person=person, take=take)
        + ".mp4": (word, person)
        for (number, word), person, take in itertools.product(enumerate(words, 1), people, takes)
    }


def answers(folder):
    """What each option that the question offers makes of the folder."""
    with pytest.raises(lipdata.LipdataError) as asked:
        read(folder)
    offered = map(shlex.split, re.findall(r": add --(.*)", str(asked.value)))
    return [read(folder, **{option: value}) for option, value in offered]


@pytest.mark.parametrize(("scheme", "people"), SCHEMES)
def test_names_are_read_from_the_whole_listing(scheme, people, tmp_path):
    truth = lab(scheme, people)
    make(tmp_path, truth)
    assert read(tmp_path) == truth
    assert read(tmp_path, WORDS, people) == truth


@settings(max_examples=60)
@given(st.sampled_from(IN_WORD_FOLDERS), st.data())
def test_growth_and_a_moved_take_change_no_speaker(tmp_path_factory, scheme, data):
    folder, (name, people) = tmp_path_factory.mktemp("lab"), scheme
    everyone = data.draw(st.permutations(people))
    for count, words in ((1, list(WORDS)[:2]), (2, list(WORDS)[:2]), (len(people), WORDS)):
        truth = lab("{word}/" + name, everyone[:count], words)
        make(folder, truth)
        if count > 1 or "{person}{take" not in name:  # `alice1` and `alice2` may be two people
            assert read(folder) == truth
    source = data.draw(st.sampled_from(sorted(truth)))
    word, person = truth.pop(source)
    other = data.draw(st.sampled_from([other for other in WORDS if other != word]))
    moved = source.replace(word, other, 1)
    if moved in truth:
        moved = moved.replace(".mp4", " - Copy.mp4")
    (folder / source).rename(folder / moved)
    assert read(folder) == truth | {moved: (other, person)}


@pytest.mark.parametrize(
    "name",
    [
        "{other}_{take}",
        "{word}{take}",
        "{number}{take:03}",
        "video-{take}",
        "IMG_E00{number}{take}",
        "C000{take}",
        "P100012{take}",
        "GH01000{take}",
        "DJI_2026031210300{take}_0001_D",
        "WIN_20260312_10_30_0{take}_Pro",
        "VID-20260312-WA000{take}",
        "Screen Recording 2026-03-12 at 10.30.0{take}",
        "WhatsApp Video 2026-03-12 at 10.30.0{take} AM",
        "wx_camera_171023456789{take}",
        "f3a9c2d41b7e4f60a1b2c3d4e5f6071{take}",
        "bba{number}f{take}n",
    ],
)
def test_cameras_and_words_are_nobody(name, tmp_path):
    truth = lab("{word}/" + name, [None]) | lab("{word}/{person}_{take}", ["s1"])
    make(tmp_path, truth)
    assert read(tmp_path) == truth


@pytest.mark.parametrize(
    "scheme",
    [
        "{person}/{word}_{take}",
        "{person}/{word}{take:02}",
        "{person}/{person}_{number:02}_{word}_{take}",
        "{person}/{word}/{take}",
        "{word}/{person}/{take}",
        "{word}_{person}_{take}",
        "20260312-{person}-{word}-{take}",
    ],
)
def test_words_and_people_are_told_apart_wherever_they_stand(scheme, tmp_path):
    truth = lab(scheme, CHINESE, ["太阳", "工作", "白云"])
    make(tmp_path / "a", truth)
    assert read(tmp_path / "a") == truth
    truth = lab(scheme, WESTERN, ["飞机", "银行"])
    make(tmp_path / "b", truth)
    assert read(tmp_path / "b", words=["飞机", "银行"]) == truth


@pytest.mark.parametrize("scheme", ["{person}/{word}_{take}", "{word}/{person}_{take}"])
@pytest.mark.parametrize("words", [("yes", "no"), ("银行", "学校")])
def test_common_names_and_words_need_no_dataset(scheme, words, tmp_path):
    truth = lab(scheme, WESTERN, words)
    make(tmp_path, truth)
    assert read(tmp_path) == truth


def test_a_vocabulary_shows_words_in_another_spelling(tmp_path):
    truth = lab("{person}/{word}_{take}", WESTERN, ["tai_yang", "Gong-Zuo"])
    make(tmp_path, truth)
    assert read(tmp_path, vocabulary=read_vocabulary("databox20")) == truth


@pytest.mark.parametrize(
    ("scheme", "people", "merged"),
    [
        ("{person}_{take}", ("john_doe", "john_smith"), "john"),
        ("{person}_{take}", ("alice", "alice_glasses"), "alice"),
        ("{person}_{take}", ("kid_01", "kid_02"), "kid"),
        ("{person}_{take}", ("王伟1", "王伟2"), "王伟"),
        ("{person}-{take}", ("john-doe", "john-smith"), "john"),
        ("2026031{take}_{person}_1", ("john_doe", "john_smith"), "john"),
        ("{word}_{person}_{take}", ("john_doe", "john_smith"), "john"),
        ("{person}", ("男_01", "男_02"), "男"),
    ],
)
@pytest.mark.parametrize("company", [(), ("张三_01", "Li_Ming_01", "Li_Na_01", "s1_1", "IMG_0001")])
def test_two_readings_are_a_question_whose_answers_work(scheme, people, merged, company, tmp_path):
    others = {
        f"{word}/{name}.mp4": (word, None if "IMG" in name else name.rpartition("_")[0])
        for word in WORDS
        for name in company
    }
    apart = lab("{word}/" + scheme, people)
    make(tmp_path, apart | others)
    together = {source: (word, merged) for source, (word, _) in apart.items()}
    assert answers(tmp_path) == [together | others, apart | others]


def test_the_dataset_remembers_an_answer(tmp_path):
    make(tmp_path, lab("{word}/{person}_{take}", ("john_doe", "john_smith")))
    for known in (["john"], ["john_doe", "john_smith"]):
        assert {person for _, person in read(tmp_path, speakers=known).values()} == set(known)
    make(tmp_path, lab("{word}/john_{take}", ["john"]))
    with pytest.raises(lipdata.LipdataError, match="which part is the speaker"):
        read(tmp_path, speakers=["john"])


@pytest.mark.parametrize(
    ("scheme", "people"),
    [
        ("{person}/{word}_{take}", CHINESE),
        ("{person}/{number}_{word}{take}", CHINESE),
        ("{person}/train/{word}-{take}", CHINESE),
        ("{word}_{person}_{take}", WESTERN),
        ("{person}/{word}_{take}", ("p01", "p02")),
        ("20260312_{person}_{word}_{take}", WESTERN),
    ],
)
def test_words_that_may_be_in_the_file_names_are_a_question(scheme, people, tmp_path):
    truth = lab(scheme, people, ["avion", "banque"])
    make(tmp_path, truth)
    assert truth in answers(tmp_path)


@pytest.mark.parametrize(
    ("words", "people"),
    [
        (("ma", "wu", "li"), ("Ma_Li", "Wu_Jun", "zhangsan")),
        (("马", "高兴", "白云"), ("马云", "高峰")),
        (("good_bye", "good morning"), ("alice", "bob")),
        (("left", "right", "test"), ("alice", "s1")),
        (("S", "F"), ("s01", "F02")),
    ],
)
def test_a_name_that_resembles_a_word_stays_whole(words, people, tmp_path):
    truth = lab("{word}/{person}_{take}", people, words)
    make(tmp_path, truth)
    assert read(tmp_path) == truth


def test_numbered_classes_keep_their_speakers(tmp_path):
    truth = lab("{word}/{person}_{take}", CHINESE, ["s01", "s02"])
    make(tmp_path, truth)
    assert truth in answers(tmp_path)


def test_one_folder_of_files_named_after_words(tmp_path):
    make(tmp_path / "videos", ["太阳_1.mp4", "工作_1.mp4"])
    make(tmp_path / "s1", ["太阳_1.mp4", "工作_1.mp4"])
    assert set(read(tmp_path / "videos").values()) == {("太阳", None), ("工作", None)}
    assert set(read(tmp_path / "s1").values()) == {("太阳", "s1"), ("工作", "s1")}


def test_one_words_folder_is_read_as_that_word(tmp_path):
    truth = lab("{person}/{take}", ("s01", "s02"), ["one"])
    make(tmp_path / "one", truth)
    assert read(tmp_path / "one", words=["one", "two"]) == truth


def test_speakers_that_a_dataset_took_for_words_do_not_mislead(tmp_path):
    truth = lab("{word}/{person}/{take}", ("s1", "s2"), ["ma", "wu"])
    make(tmp_path / "a", truth)
    assert read(tmp_path / "a", words=["s1", "s2"]) == truth
    truth = lab("{person}/{word}_{take}", CHINESE, ["太阳", "工作"])
    make(tmp_path / "b", truth)
    assert read(tmp_path / "b", CHINESE, ["太阳", "工作"], read_vocabulary("databox20")) == truth


def test_decomposed_names_read_as_composed_ones(tmp_path):
    make(tmp_path, [unicodedata.normalize("NFD", f"{w}/{w}_Zoë_1.mp4") for w in ("Tür", "café")])
    assert set(read(tmp_path).values()) == {("Tür", "Zoë"), ("café", "Zoë")}
    assert set(read(tmp_path, pattern="Tür_{speaker}_*").values()) == {
        ("Tür", "Zoë"),
        ("café", None),
    }


@given(st.lists(st.text("张三太阳男sLi_ -.()01t", min_size=1, max_size=9), max_size=6))
def test_any_names_give_a_listing_or_a_question(tmp_path_factory, stems):
    folder = tmp_path_factory.mktemp("lab")
    sources = {
        f"{word}/x{stem}.mp4".replace("x", "", n % 2)
        for word in ("太阳", "b")
        for n, stem in enumerate([*stems, "1"])
        if stem[0] != "."
    }
    make(folder, sources)
    try:
        found = read(folder)
    except lipdata.LipdataError as error:
        assert ": add " in str(error)  # noqa: PT017 (either outcome is right)
    else:
        assert found.keys() == sources
        assert all(speaker is None or speaker in source for source, (_, speaker) in found.items())
