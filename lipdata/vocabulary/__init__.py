"""Words: reading a list of them, recognising their spellings, and showing them.

words = read_vocabulary("databox20")
resolve(["01_taiyang"], words)  # {"01_taiyang": "太阳"}
captions(["太阳"], words)  # {"太阳": "太阳 tài yáng"}
"""

from lipdata.vocabulary.lists import read_vocabulary
from lipdata.vocabulary.pinyin import captions
from lipdata.vocabulary.spellings import resolve

__all__ = ["captions", "read_vocabulary", "resolve"]
