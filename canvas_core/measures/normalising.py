"""An answer as the words that are compared: the paper's for F1, and more forgiving ones for whether it is correct."""

import re
import string
import unicodedata
from typing import NamedTuple

import regex

# MLQA's (Lewis et al. 2020). Every other language drops the English ones, as the paper does.
_ARTICLES = {
    "en": re.compile(r"\b(?:a|an|the)\b"),
    "es": re.compile(r"\b(?:un|una|unos|unas|el|la|los|las)\b"),
    "de": re.compile(r"\b(?:ein|eine|einen|einem|eines|einer|der|die|das|den|dem|des)\b"),
    "vi": re.compile(r"\b(?:của|là|cái|chiếc|những)\b"),
    "ar": re.compile(r"\bال"),
}
# These write 3.000 for three thousand.
_DOT_FOR_THOUSANDS = {"ca", "da", "de", "el", "es", "hr", "id", "is", "it", "nl", "pt", "ro", "sl", "sr", "tr", "vi"}

# What NFKC would run into the number or the word before it: 10² is not 102.
_RAISED = regex.compile(r"(?<=\d)(?=[⁰¹²³⁴-⁹⁻])")
_FRACTION_SIGN = regex.compile(r"(?<=\d)(?=[¼-¾⅐-⅞])")
# Normalising takes quadratic time in a stack of marks, and no script needs this many.
_STACKED = regex.compile(r"(\p{M}{30})\p{M}+")
_BEFORE_NFKC = str.maketrans({"™": None, "´": "'", "，": "、", "：": "、"})
# One letter or sign, as different keyboards type it.
_VARIANTS = str.maketrans("يىكہھۀةı’‘ʼʻ−‐⁄♯٫٬٪", "ییکههههi''''--/#.,%", "ـ")
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Variation_Selector}]|(?<=i)\u0307")
_DIGIT = regex.compile(r"[\d--[0-9]]", regex.V1)
_GROUP_SPACE = regex.compile(r"(?<=\d)[\xa0\u2009\u202f](?=\d{3}(?!\d))")
_PUNCTUATION = regex.compile(rf"[\p{{P}}{re.escape(string.punctuation)}]")
_NO_SPACES = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_CHARACTER = regex.compile(rf"[{_NO_SPACES}]\p{{M}}*")

# Marks are accents only in these scripts. Elsewhere they are vowels, but for the nukta, which many leave out.
_ACCENTS = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Cyrillic}\p{Arabic}\p{Hebrew}])\p{Mn}+|\u093c")
_STROKED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe"})
_LETTER = rf"[[\p{{L}}\p{{M}}]--[{_NO_SPACES}\p{{Hangul}}ー]]"
# After a number or a word, a dash is a range or a hyphen.
_MINUS = regex.compile(
    rf"(?<!{_LETTER}|\d[\s\p{{L}}%°]?|[\-–)])(?:[\-–]|(?:minus|negative|零下|负|負|영하|マイナス) ?)(?=\p{{Sc}}?\.?\d)",
    regex.V1,
)
_SPACED_FRACTION = regex.compile(r"(?<=\d) / (?=\d)")
_NUMBER = (
    r"(?:(?<![\d/])\d{1,3}/\d++(?!/\d)"  # a fraction, but not a date
    rf"|(?:(?<!{_LETTER}|[\d.])\.)?\d++(?:[.,:]\d++|\^[\-−]?\d++)*+)"
)
_WORD = regex.compile(
    r"(?P<minus>−)?(?P<before>[\p{Sc}<>≤≥] ?(?=\.?\d))?"
    rf"(?P<text>(?:{_LETTER}++|{_NUMBER})++"
    # One number or one borrowed name is one word. In these scripts, any other character is.
    rf"|[〇零一二三四五六七八九十百千万萬亿億]++|[\p{{Katakana}}ー]++|[{_NO_SPACES}\p{{Hangul}}]\p{{M}}*+)"
    # C++, F#, B♭, Na+, and the grade or blood group A-.
    r"(?P<sign>(?<=[a-z])(?:\+\+|[#♭]|\+(?![a-z\d]))|(?<=(?<![\w\-])(?:[a-fo]|ab))-(?![\w\-]))?"
    r"(?P<after>(?<=\d) ?(?:[\p{Sc}%‰](?!\d)|°[cf]\b))?",
    regex.V1,
)
_INSIDE_A_WORD = regex.compile(r"(?<=[\p{L}\p{M}])(?:[.'\-・·](?=\p{L})|-(?=\d))")
_NUMERAL = regex.compile(r"[\d.,]*\d")
_GROUPED = regex.compile(r"[1-9]\d{0,2}(?:(?:,\d\d)*(?:,\d{3})+(?:\.\d+)?|(?:\.\d{3}){2,}(?:,\d+)?)")
_DOT_GROUPED = regex.compile(r"[1-9]\d{0,2}\.\d{3}(?:,\d+)?")


class Word(NamedTuple):
    text: str  # with the signs that carry its value: -273, 3/4, c++
    unit: str = ""  # $, % or °c, which an answer may leave out but not change
    attached: bool = False  # nothing stands between it and the word before


def plain(text: str) -> str:
    """In lower case, and with one form for each letter, digit and sign. ASCII is only lowered."""
    if text.isascii():
        return text.lower()
    text = _STACKED.sub(r"\1", text)
    text = _GROUP_SPACE.sub("", _FRACTION_SIGN.sub(" ", _RAISED.sub("^", text))).translate(_BEFORE_NFKC)
    text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text).casefold())
    text = _DIGIT.sub(lambda digit: str(unicodedata.decimal(digit[0], 0)), text)
    return unicodedata.normalize("NFC", text).translate(_VARIANTS)


def scored_words(text: str, language: str = "en") -> list[str]:
    """The paper's words, with MLQA's rules beyond ASCII: no punctuation of any script, and Chinese by character."""
    bare = _PUNCTUATION.sub("", _ARTICLES.get(language, _ARTICLES["en"]).sub(" ", plain(text)))
    return _CHARACTER.sub(r" \g<0> ", bare).split()


def words(text: str, language: str = "en", *, joined: bool = False) -> list[Word]:
    """Without accents, and with each number in one spelling. `joined` reads D.C. as one word, and not as two."""
    text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", plain(text))))
    text = _SPACED_FRACTION.sub("/", text)
    text = _MINUS.sub("−", (_INSIDE_A_WORD.sub("", text) if joined else text).translate(_STROKED))
    found, end = [], -1
    for word in _WORD.finditer(text):
        spelled = _NUMERAL.sub(lambda numeral: _number(numeral[0], language), word["text"])
        unit = (word["before"] or word["after"] or "").strip()
        found.append(Word("-" * bool(word["minus"]) + spelled + (word["sign"] or ""), unit, word.start() == end))
        end = word.end()
    return found


def _number(numeral: str, language: str) -> str:
    if _GROUPED.fullmatch(numeral) or (language in _DOT_FOR_THOUSANDS and _DOT_GROUPED.fullmatch(numeral)):
        numeral = numeral.replace(next(sign for sign in numeral if sign in ".,"), "")
    whole, *decimals = numeral.replace(",", ".").split(".")
    return f"{whole or 0}.{decimals[0]}".rstrip("0").rstrip(".") if len(decimals) == 1 else numeral
