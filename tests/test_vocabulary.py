import itertools
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pypinyin.pinyin_dict import pinyin_dict

from lipdata.errors import LipdataError, SourceError
from lipdata.store.words import Word
from lipdata.tables.writing import write_table
from lipdata.vocabulary import captions, read_vocabulary, resolve
from lipdata.vocabulary.lists import make_word
from lipdata.vocabulary.lookalikes import check_words
from lipdata.vocabulary.pinyin import Syllable, reading, spell, syllables
from lipdata.vocabulary.spellings import Spellings
from lipdata.vocabulary.visemes import viseme

DATABOX = read_vocabulary("databox20")
READINGS = sorted(
    {way for code in range(0x4E00, 0x9FA6) for way in pinyin_dict.get(code, "a").split(",")}
)
HUMMED = ("m", "n", "ng", "hm", "hng", "e", "bong", "wong")
"""Interjections and dialect, which are not syllables of standard Mandarin."""
STANDARD = [way for way in READINGS if spell(way).letters not in HUMMED]


def test_databox_has_twenty_words_and_one_optional():
    assert "".join(word.label for word in DATABOX if not word.optional) == (
        "太阳工作对不起睡觉吃饭白云顺利中国键盘谢谢再见学校白纸书本钢笔手机电脑苹果香蕉葡萄"
    )
    assert DATABOX[20:] == [Word("玩耍", "wán shuǎ", "play", optional=True)]
    assert all(spell(w.pinyin).letters == spell(reading(w.label)).letters for w in DATABOX)


@pytest.mark.parametrize(
    ("label", "names"),
    [
        ("太阳", ["太阳", "Tai-Yang", "tai_yang", "tàiyáng", "01_taiyang", "tai4yang2", "Sun"]),
        ("太阳", [unicodedata.normalize("NFD", "tài yáng"), "ｔａｉｙａｎｇ", "太 阳", "1.太阳"]),
        ("太阳", ["太阳 tài yáng", "03-太阳_sun", "taiyang_01"]),
        ("谢谢", ["xiexie", "xièxiè", "xie4xie5"]),
        ("对不起", ["Dui Bu Qi", "duìbùqǐ"]),
        ("玩耍", ["wanshua", "play"]),
    ],
)
def test_spellings_of_one_word(label, names):
    assert resolve(names, DATABOX) == dict.fromkeys(names, label)


def test_every_unknown_name_is_listed_with_its_nearest():
    with pytest.raises(SourceError) as raised:
        resolve(["太阳", "taiyan", "學校", "tāiyáng", "太阳_gongzuo", "07"], DATABOX)
    lines = str(raised.value).splitlines()[1:-1]
    assert [line.split("'")[1] for line in lines] == [
        "taiyan",
        "學校",
        "tāiyáng",
        "太阳_gongzuo",
        "07",
    ]
    assert "nearest: 太阳 tài yáng" in lines[0]
    assert "nearest: 学校 xué xiào" in lines[1]


def test_tones_and_umlauts_part_words_and_their_absence_is_ambiguous():
    readings = {"妈": "mā", "马": "mǎ", "吗": "ma", "路": "lù", "绿": "lǜ", "喷": "pēn"}
    words = [*itertools.starmap(Word, readings.items()), Word("钢笔", "gāng bǐ", "pen")]
    names = {"mā": "妈", "ma3": "马", "ma5": "吗", "lu": "路", "lv": "绿", "lü4": "绿", "pēn": "喷"}
    assert resolve(names, words) == names
    for name in ("ma", "pen"):
        with pytest.raises(SourceError, match="ambiguous"):
            resolve([name], words)


@given(st.text(max_size=30))
def test_any_name_is_a_word_or_an_error(name):
    try:
        assert resolve([name], DATABOX)[name] in {word.label for word in DATABOX}
    except SourceError as error:
        assert repr(name) in str(error)  # noqa: PT017 (either outcome is right)


def test_every_standard_reading_is_parsed_spelt_back_and_has_a_viseme():
    for way in STANDARD:
        [syllable] = syllables(way, 1)
        assert str(syllable) == way
        assert viseme(syllable)


@given(st.lists(st.sampled_from(STANDARD), min_size=1, max_size=4), st.sampled_from(" -_'"))
def test_separated_pinyin_reads_back(parts, separator):
    assert list(map(str, syllables(separator.join(parts).upper(), len(parts)))) == parts


def test_joined_pinyin_is_cut_by_its_rules_and_its_hanzi():
    assert syllables("xian") == (Syllable("xian"),)
    assert syllables("xian", 2) == (Syllable("xi"), Syllable("an"))
    assert [part.letters for part in syllables("fangan", 2)] == ["fan", "gan"]
    assert syllables("hello") == ()


@pytest.mark.parametrize(
    ("name", "content", "encoding"),
    [
        ("plain.txt", "太阳\r\n\r\n银行\r\n", "gb18030"),
        ("headed.csv", "汉字\n太阳\n银行", "utf-16"),
        ("titled.csv", "Our words\n\n拼音;词语\nTai4-Yang2;太阳\n;\n;银行\n", "utf-8-sig"),
    ],
)
def test_own_lists(tmp_path, name, content, encoding):
    (tmp_path / name).write_bytes(content.encode(encoding))
    assert read_vocabulary(tmp_path / name) == [Word("太阳", "tài yáng"), Word("银行", "yín háng")]


def test_a_word_that_could_be_a_heading_loses_no_words(tmp_path):
    labels = ["about", "after", "again", "agree", "word", "world"]
    (tmp_path / "words.txt").write_text("\n".join(labels), encoding="utf-8")
    assert [word.label for word in read_vocabulary(tmp_path / "words.txt")] == labels


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("word\n", "lists 0 words"),
        ("Sun\nsun", "row 2: Sun is listed already"),
        ("Our list\nword\n太阳", "row 2 may be a header"),
        ("太阳,tai yang\n", "no header"),
        ("word,pinyin\n太阳,sunny", "row 2: 'sunny' is not pinyin"),
        ("word,pinyin\n太阳,ta", "2 characters"),
        ("word,pinyin\n,tai", "its word is empty"),
        ("```\n太阳\n```", "row 1: '```' is only punctuation"),
        ("word,optional\n太阳,maybe", "not yes or no"),
    ],
)
def test_bad_lists_name_their_fault(tmp_path, content, message):
    (tmp_path / "words.csv").write_text(content, encoding="utf-8")
    with pytest.raises(SourceError, match=message):
        read_vocabulary(tmp_path / "words.csv")


def test_captions():
    shown = captions(["长", "银行", "sun"], [Word("长", "cháng")])
    assert shown == {"长": "长 cháng", "银行": "银行 yín háng", "sun": "sun"}


def test_adding_and_correcting_keep_class_numbers(cli, tmp_path):
    path = tmp_path / "words.csv"
    added = cli("vocab", "add", path, "长", "爸爸=ba4ba=dad", "妈妈=māma", "--from", "databox20")
    assert "cháng" in added.stderr
    assert "爸爸 and 妈妈 are identical" in added.stderr
    cli("vocab", "add", path, "长=chang2", "飞机")
    cli("vocab", "add", path, "长==long")
    listed = cli("vocab", "list", path, "--json")
    assert listed[:21] == cli("vocab", "--json")
    assert [(w["class_number"], w["label"], w["pinyin"], w["english"]) for w in listed[21:]] == [
        (20, "长", "cháng", "long"),
        (21, "爸爸", "bà ba", "dad"),
        (22, "妈妈", "mā ma", ""),
        (23, "飞机", "fēi jī", ""),
    ]


def test_adding_keeps_the_users_columns_and_changes_nothing_on_a_mistake(cli, tmp_path):
    path = tmp_path / "words.csv"
    write_table(path, ["note", "word"], [["=first", "太阳"]])
    cli("vocab", "add", path, "飞机")
    before = path.read_text(encoding="utf-8-sig")
    assert before.splitlines()[1:] == ["太阳,tài yáng,,,'=first", "飞机,fēi jī,,,"]
    for mistake in (["书", "Tai_Yang"], ["书=book"], ["书", "--from", "databox20"], [""]):
        cli("vocab", "add", path, *mistake, status=1)
    assert path.read_text(encoding="utf-8-sig") == before
    assert "--from databox20" in cli("vocab", "add", "databox20", "书", status=1).stderr


@pytest.mark.parametrize("group", ["ba pa ma", "da ta na", "ga ka ha", "zha cha sha", "mā mǎ"])
def test_the_papers_groups_and_tones_look_identical(group):
    pairs = check_words(group.split(), None)
    assert pairs
    assert {(pair.distance, pair.verdict) for pair in pairs} == {(0, "identical")}


def test_ranking_gives_reasons(cli):
    [same, other] = cli("vocab", "check", "爸爸", "妈妈", "--top", 2, "--json", status=1)
    assert (same["first"], same["second"], same["verdict"]) == ("爸爸", "妈妈", "identical")
    assert "b and m look the same" in same["reason"]
    assert other["verdict"] == "distinct"
    pairs = cli("vocab", "check", "--top", 1000, "--json")
    assert len(pairs) == 21 * 20 / 2
    assert (pairs[0]["first"], pairs[0]["second"], pairs[0]["verdict"]) == ("睡觉", "学校", "near")
    assert pairs == sorted(pairs, key=lambda pair: pair["distance"])


def test_an_extra_syllable_costs_the_same_wherever_it_is():
    distances = {
        p.second: p.distance
        for p in check_words(["ba", "bawu", "wuba", "wupawu"], None)[:9]
        if p.first == "ba"
    }
    assert distances == {"bawu": 1, "wuba": 1, "wupawu": 2}


def test_only_mandarin_is_checked():
    with pytest.raises(LipdataError, match="hello: only Mandarin"):
        check_words(["hello"])


@pytest.mark.parametrize(
    ("label", "pinyins", "names", "others"),
    [
        ("不要", ["", "bù yào", "bú yào"], ["bu4yao4", "bu2yao4", "buyao"], ["bu1yao4", "bu4yao1"]),
        ("一起", ["", "yī qǐ", "yì qǐ"], ["yi1qi3", "yi4qi3", "yìqǐ"], ["yi3qi3"]),
        ("你好", [""], ["ni3hao3", "ni2hao3"], ["ni3hao2"]),
        (
            "哪儿",
            ["", "nar3", "nǎ ér", "na3 r"],
            ["nar", "nǎr", "nar3", "na3r", "na3er2"],
            ["nar4", "na"],
        ),
        ("一点儿", ["", "yi4dianr3"], ["yi1dianr3", "yidianer"], ["yidian"]),
    ],
)
def test_sandhi_and_erhua_are_spellings(label, pinyins, names, others):
    for pinyin in pinyins:
        spellings = Spellings([make_word(label, pinyin)])
        assert [name for name in names + others if spellings.matches(name)] == names


def test_erhua_is_one_syllable():
    readings = {"哪儿": "nǎr", "玩儿": "wánr", "女儿": "nǚ ér", "儿子": "ér zi", "哪儿去": "nǎr qù"}
    assert {label: reading(label) for label in readings} == readings
    assert syllables("nar") == syllables("nar", 2) == (Syllable("na", erhua=True),)
    assert len(syllables("nver", 2)) == 2
    assert check_words(["哪儿", "大"], None)[0].distance < 1


def test_a_list_in_another_encoding(tmp_path):
    (tmp_path / "words.txt").write_bytes("Tür\nschön\n".encode("cp1252"))
    with pytest.raises(SourceError, match="CSV UTF-8"):
        read_vocabulary(tmp_path / "words.txt")
    assert read_vocabulary(tmp_path / "words.txt", "cp1252") == [Word("Tür"), Word("schön")]
    (tmp_path / "words.txt").write_bytes("太阳\n对不起\n".encode("cp1252", "replace"))
    with pytest.raises(SourceError, match="Restore"):
        read_vocabulary(tmp_path / "words.txt")
