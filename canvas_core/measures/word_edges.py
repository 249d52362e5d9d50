"""Whether a stretch of Korean or Chinese is a word of its own, or only a piece of a longer one."""

from collections.abc import Iterable
from itertools import takewhile

import regex

from canvas_core.measures.normalising import Word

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
# Likewise city, province, river, mountain, colour, language and so on.
_CHINESE_KINDS = set("市省县州都府城区国岛河江湖海山峰色语文年")
_LONGEST_PIECE = 4


def stands_alone(words: list[Word], start: int, end: int) -> bool:
    """For words[start:end]. 인도 (India) does in 인도입니다, and does not in 인도네시아 (Indonesia)."""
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


def _before(words: list[Word], start: int, script: regex.Pattern[str]) -> str:
    places = range(start, max(0, start - _LONGEST_PIECE), -1)
    return "".join(reversed(_run(((words[at - 1].text, words[at].attached) for at in places), script)))


def _after(words: list[Word], end: int, script: regex.Pattern[str]) -> str:
    return "".join(_run(((word.text, word.attached) for word in words[end : end + 3 * _LONGEST_PIECE]), script))


def _run(neighbours: Iterable[tuple[str, bool]], script: regex.Pattern[str]) -> list[str]:
    return [text for text, _ in takewhile(lambda each: each[1] and script.match(each[0]), neighbours)]
