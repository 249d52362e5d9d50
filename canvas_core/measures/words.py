"""An answer as the words that are compared: the paper's for F1, and more forgiving ones for whether it is correct."""

import re
import string
import unicodedata
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

import regex

# These articles are MLQA's (Lewis et al. 2020). Every other language drops the English ones, as the paper does.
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

_HANGUL, _HAN = regex.compile(r"\p{Hangul}+"), regex.compile(r"\p{Han}+")
_PARTICLE = (
    "은|는|이|가|을|를|의|에|에서|에게|께서|한테|와|과|도|만|뿐|으?로[서써]?|부터|까지|보다|처럼|마다|밖에|쯤|경|이?나|이?랑"
    "|하고|이?란|이?라(?:고|는|서|면|도)?"
)
_COPULA = (
    "입니[다까]|이?(?:다|야|요|죠|지요?|고|며|므로|자|네요|지만|예요|에요|래요|랍니다|니까|군요)"
    "|(?:였|이었|이?겠)\\w+|인(?:데요?|가요?|지|것\\w*)|임|일(?:까요?|것\\w*|거\\w*)"
)
# After a name may come what it is the name of (city, Mr), then particles, then a copula.
_KOREAN_ENDING = regex.compile(rf"(?:(?:특별|광역)?시|씨|님|들)?(?:{_PARTICLE}){{0,3}}(?:{_COPULA})?")
# The same in Chinese: after a name may come city, province, river, mountain, colour, language and so on.
_CHINESE_KINDS = set("市省县州都府城区国岛河江湖海山峰色语文年")
_LONGEST_PIECE = 4
# Without its article, "The Who" would be found in "I don't know who".
_SHORTEST_WITHOUT_ARTICLE = 4


class AnswerWord(NamedTuple):
    text: str  # with the signs that carry its value: -273, 3/4, c++
    unit: str = ""  # $, % or °c, which an answer may leave out but not change
    attached: bool = False  # nothing stands between it and the word before
    start: int = 0  # in the folded text
    end: int = 0

    def same(self, other: "AnswerWord") -> bool:
        return self.text == other.text and (self.unit == other.unit or not self.unit or not other.unit)


def plain(text: str) -> str:
    """Gives the text in lower case, with one form for each letter, digit and sign."""
    if text.isascii():
        return text.lower()
    text = _STACKED.sub(r"\1", text)
    text = _GROUP_SPACE.sub("", _FRACTION_SIGN.sub(" ", _RAISED.sub("^", text))).translate(_BEFORE_NFKC)
    text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text).casefold())
    text = _DIGIT.sub(lambda digit: str(unicodedata.decimal(digit[0], 0)), text)
    return unicodedata.normalize("NFC", text).translate(_VARIANTS)


def scored_words(text: str, language: str = "en") -> list[str]:
    """Splits a text into words for F1, as the paper does.

    Beyond ASCII it follows MLQA, so Chinese goes by character.
    """
    bare = _PUNCTUATION.sub("", _ARTICLES.get(language, _ARTICLES["en"]).sub(" ", plain(text)))
    return _CHARACTER.sub(r" \g<0> ", bare).split()


def unaccented(text: str) -> str:
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", _STACKED.sub(r"\1", text))))


def folded(text: str, *, joined: bool = False) -> str:
    """Gives the `plain` text without accents. With `joined`, "D.C." becomes one word and not two."""
    text = _SPACED_FRACTION.sub("/", unaccented(plain(text)))
    return _MINUS.sub("−", (_INSIDE_A_WORD.sub("", text) if joined else text).translate(_STROKED))


def words(text: str, language: str = "en", *, joined: bool = False) -> list[AnswerWord]:
    """The words of `folded(text)`, with each number in one spelling."""
    found, end = [], -1
    for word in _WORD.finditer(folded(text, joined=joined)):
        spelled = _NUMERAL.sub(lambda numeral: _number(numeral[0], language), word["text"])
        signed = "-" * bool(word["minus"]) + spelled + (word["sign"] or "")
        found.append(
            AnswerWord(signed, (word["before"] or word["after"] or "").strip(), word.start() == end, *word.span())
        )
        end = word.end()
    return found


def occurrences(given: list[AnswerWord], wanted: list[AnswerWord]) -> list[tuple[int, int]]:
    """Where `wanted` stands in `given` as whole words, in the folded text. A leading "the" may be left out."""
    if not wanted:
        return []
    if wanted[0].text == "the" and sum(len(word.text) for word in wanted[1:]) >= _SHORTEST_WITHOUT_ARTICLE:
        wanted = wanted[1:]
    places = ((at, at + len(wanted)) for at in range(len(given) - len(wanted) + 1) if given[at].text == wanted[0].text)
    return [
        (given[start].start, given[end - 1].end)
        for start, end in places
        if all(map(AnswerWord.same, given[start:end], wanted)) and _stands_alone(given, start, end)
    ]


def _number(numeral: str, language: str) -> str:
    if _GROUPED.fullmatch(numeral) or (language in _DOT_FOR_THOUSANDS and _DOT_GROUPED.fullmatch(numeral)):
        numeral = numeral.replace(next(sign for sign in numeral if sign in ".,"), "")
    whole, *decimals = numeral.replace(",", ".").split(".")
    return f"{whole or 0}.{decimals[0]}".rstrip("0").rstrip(".") if len(decimals) == 1 else numeral


def _stands_alone(words: list[AnswerWord], start: int, end: int) -> bool:
    """Whether words[start:end] are not part of a longer word: 인도 (India) is part of 인도네시아 (Indonesia)."""
    first, last = words[start].text, words[end - 1].text
    if _HANGUL.match(first) and _before(words, start, _HANGUL):
        return False
    if _HANGUL.match(last):
        return bool(_KOREAN_ENDING.fullmatch(_after(words, end, _HANGUL)))
    found = "".join(word.text for word in words[start:end])
    if len(found) < 2 or not _HAN.fullmatch(found):
        return True
    return not _in_a_longer_word(_before(words, start, _HAN), found, _after(words, end, _HAN))


def _in_a_longer_word(before: str, found: str, after: str) -> bool:
    heads, tails = range(min(len(before), _LONGEST_PIECE) + 1), range(min(len(after), _LONGEST_PIECE) + 1)
    pieces = [(before[len(before) - head :], after[:tail]) for head in heads for tail in tails]
    longer = [
        head + found + tail for head, tail in pieces if head not in "大小" or (tail and tail not in _CHINESE_KINDS)
    ]
    if not longer:
        return False
    import wordfreq  # takes a moment, which most answers need not wait for

    return any(word in wordfreq.get_frequency_dict("zh", "small") for word in longer)


def _before(words: list[AnswerWord], start: int, script: regex.Pattern[str]) -> str:
    places = range(start, max(0, start - _LONGEST_PIECE), -1)
    return "".join(reversed(_run(((words[at - 1].text, words[at].attached) for at in places), script)))


def _after(words: list[AnswerWord], end: int, script: regex.Pattern[str]) -> str:
    return "".join(_run(((word.text, word.attached) for word in words[end : end + 3 * _LONGEST_PIECE]), script))


def _run(neighbours: Iterable[tuple[str, bool]], script: regex.Pattern[str]) -> list[str]:
    return [text for text, _ in takewhile(lambda each: each[1] and script.match(each[0]), neighbours)]
