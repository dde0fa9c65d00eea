"""What a name shows on its own: a speaker's code, a person's name, a take, a date or a camera."""

import re
from functools import lru_cache

from lipdata.vocabulary.pinyin import is_hanzi, syllables


def _regex(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_ROLES = (
    "sp|spk|spkr|speaker|sub|subj|subject|person|participant|talker|vol|volunteer|user|id"
    "|说话人|志愿者|被试|受试者|发音人|参与者"
)
_GROUPS = "male|female|man|woman|boy|girl|student|child|男|女|男生|女生|男性|女性|学生|学员|同学"
_TAKES = "take|rep|repeat|trial|session|sess|day|part|batch|round|cam|camera"
_CAMERAS = (
    "s?img|[sl]?vid|mvi|mov|dsc[fn]?|dji|pxl|gopr|gx|win|mvimg|trim|rpreplay|wx|mmexport|inshot"
    "|screen|screenrecording|screenrecorder|obs|zoom|gmt|whatsapp|wechat|微信视频|屏幕录制|录屏"
)
_FILLERS = (
    "video|movie|clip|file|rec|record|recording|capture|webcam|output|out|sample|word|copy|new"
    "|untitled|frames?|train|val|test|run|sitting|segment|seg|utt|utterance|final|raw|cropped|mouth"
    "|视频|录像|录制|未命名"
)
_VIEWS = "front|frontal|side|profile|left|right|正面|侧面|左侧|右侧"
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"

GROUP = _regex(_GROUPS)
"""A kind of person, which takes a number to name one: `男_01`."""
SPEAKER_ID = _regex(
    rf"(?:(?:{_ROLES})[-_ ]?|[spfm](?:[- ](?=\d+_))?|{_GROUPS})"
    r"(?:\d{1,3}|\d+(?=[-_ ]))"  # `P1000123` is a camera's
    r"(?:[a-z]{0,2}(?![a-z\d])|(?=(?:(?:[trw]|take|rep|word)\d+)+(?![a-z\d])))"
    r"|(?:speaker|subject|person|说话人|志愿者)[-_ ]?[a-z甲乙丙丁](?![a-z\d])(?<!ers|cts|ons)"
)
BEFORE_SPEAKER_NUMBER = _regex(rf"(?:(?<![a-z])(?:{_ROLES}|{_GROUPS})[-_ ]?|(?<![a-z])[spfm])$")
_SPEAKER_FOLDER = _regex(
    rf"(?:{_ROLES}|{_GROUPS}|[spfm])[-_ ]?\d+(?:\w{{0,2}}|[-_ ].+)"
    r"|(?:speaker|subject|person|spk)[-_ ]\w+|(?:说话人|志愿者).+"
)
TAKE = _regex(
    rf"(?<![a-z])(?:(?:{_TAKES})[-_ ]?|t|run)\d+|(?<=[-_ .])[a-z]\d+$|第.{{1,3}}?[次遍天轮]"
)
DATE = _regex(
    r"(?<!\d)(?:(?:19|20)\d\d(?:[01]\d[0-3]\d(?:T?\d{4,9})?|[-_.年]\d\d?[-_.月]\d\d?日?(?:T\d+)?)"
    r"|\d\d?[-.]\d\d?[-.]20\d\d|\d\d?月\d\d?[日号]?)(?!\d)"
    rf"|(?<![a-z\d])\d\d?(?:{_MONTHS})(?:\d\d|\d{{4}})?(?![a-z\d])"
)
HASH = _regex(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|(?=[a-f]*\d)[\da-f]{12,}")
COPY_SUFFIX = _regex(r"(?:\s*[(（]\d+[)）]|[-_ ]+(?:copy|副本|的副本)(?: \d+)?)+$")
CAMERA = re.compile(
    rf"(?i:(?:{_CAMERAS}|movie on)(?![a-z]))"
    r"|(?:SAM|MAH|WP|G[HP]|M2U|[ACV])\d{3}|(?:SAM|WP|V)_\d{4}|[A-Z]{1,4}\d{4,}$"
)
"""How a camera starts a file's name. `Sam_01` is a person, and `SAM_0001` a camera."""
FILLER = _regex(rf"(?:{_CAMERAS}|{_FILLERS}|{_TAKES}|{_VIEWS})[-\d ]*|\d+(?:p|fps|k)")
_VIEW = _regex(_VIEWS)

_SURNAMES = (
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林高罗郑梁谢宋唐许韩邓冯曹彭曾肖田董潘袁蔡蒋余于杜叶程魏苏吕丁任卢"
    "姚沈钟姜崔谭陆范汪廖石金韦贾夏付方邹熊白孟秦邱侯江尹薛闫段雷龙黎史陶贺毛郝顾龚邵万覃武钱戴严莫孔常汤"
    "赖萧傅阎康易乔文施洪牛樊葛邢齐伍庞颜倪庄聂章鲁岳翟殷詹申耿关兰焦俞柳甘祝包尚符舒阮柯纪梅童凌毕季裴霍"
    "張劉陳楊黃趙吳孫馬羅鄭謝許韓鄧馮葉蘇呂盧鍾陸賴蕭"
)
_PINYIN_SURNAME = re.compile(
    "wang|li|zhang|liu|chen|yang|huang|zhao|wu|zhou|xu|sun|ma|zhu|hu|guo|he|lin|gao|luo|zheng|liang"
    "|xie|song|tang|han|deng|feng|cao|peng|zeng|xiao|tian|dong|pan|yuan|cai|jiang|yu|du|ye|cheng"
    "|wei|su|lv|lu|ding|ren|yao|shen|zhong|cui|tan|fan|liao|shi|jin|jia|xia|fu|fang|zou|xiong|bai"
    "|meng|qin|qiu|hou|yin|xue|yan|duan|lei|long|tao|mao|hao|gu|gong|shao|wan|qian|dai|mo|kong"
)
_HANZI_NAME = re.compile(
    rf"(?:[{_SURNAMES}]|欧阳|司马|诸葛|上官)[\u4e00-\u9fff]{{1,2}}|[小老阿][\u4e00-\u9fff]"
)
GIVEN_NAME = _regex(
    "(?:adam|alex|alice|amy|andrew|anna|ben|bob|carol|charlie|chris|daniel|dave|david|emily|emma"
    "|eve|george|hannah|james|jane|john|julia|kate|laura|lily|linda|lisa|lucy|maria|mary|michael"
    "|mike|paul|peter|robert|sam|sarah?|sophie|steve|susan|thomas|tim|tom)(?:[-_ ][a-z]+)?"
)
_EVERYDAY_WORD = _regex(
    "zero|one|two|three|four|five|six|seven|eight|nine|ten|yes|no|hello|good[-_ ]?bye|thanks?"
    "|please|up|down|stop|start|go|open|close|help|water|red|green|blue|[零一二三四五六七八九十]"
)
_SPACING = re.compile(r"[-_ .]+")


def is_speaker_id(folder: str) -> bool:
    """`s01`, `Speaker 3`, `志愿者2`, `s01_alice`."""
    return bool(_SPEAKER_FOLDER.fullmatch(folder) or SPEAKER_ID.fullmatch(folder))


def is_session(folder: str) -> bool:
    """`take2`, `day 1`, `2026-03-12`, `front`: a folder that only groups a person's takes."""
    return any(kind.fullmatch(folder) for kind in (TAKE, DATE, _VIEW))


def is_common_word(name: str) -> bool:
    """Whether it is an English word that labs often record, or in pypinyin's Chinese list."""
    if len(name) == 1 or not is_hanzi(name):
        return _EVERYDAY_WORD.fullmatch(name) is not None
    from pypinyin.constants import PHRASES_DICT  # It is slow to import.

    return name in PHRASES_DICT and not is_full_name(name)


@lru_cache(maxsize=2**14)
def is_full_name(name: str) -> bool:
    """Whether it has the form of a Chinese name: `张三`, `zhangsan`, `Li_Ming`, `Ming Li`.

    So have some words, such as 高兴, which is why this never settles a label by itself.
    """
    parts = _SPACING.split(name.casefold())
    if not name.isascii():
        return _HANZI_NAME.fullmatch("".join(parts)) is not None
    if not "".join(parts).isalpha():
        return False
    said = [syllable.letters for syllable in syllables(name)]
    return 2 <= len(said) <= 3 and any(map(_PINYIN_SURNAME.fullmatch, (said[0], parts[-1])))
