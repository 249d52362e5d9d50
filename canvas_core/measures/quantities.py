"""The number or the date that a reply gives as its answer, among those that it only passes on the way."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import regex
from babel import Locale, UnknownLocaleError
from babel.units import format_unit
from text_to_num import alpha2digit

from canvas_core.measures.statements import (
    SENTENCE_END,
    AnswerPhrases,
    ValueMention,
    any_of,
    final_part,
    is_denied,
    is_guess,
    sentence_around,
)
from canvas_core.measures.words import folded, plain, words

# The languages whose number words text2num reads.
_SPELLED = ("da", "de", "en", "es", "fr", "it", "nl", "pt")
# Two of these are never the same answer. An unknown word after a number, such as "legs", is not compared.
_UNITS = {
    "length": ("kilometer", "meter", "centimeter", "millimeter", "mile", "yard", "foot"),
    "mass": ("kilogram", "gram", "milligram", "pound", "ounce"),
    "duration": ("year", "month", "week", "day", "hour", "minute", "second"),
    "volume": ("liter", "milliliter", "gallon"),
}
_GROUPED = regex.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:(?:[ '’]|\{,\}|\\,)\d{3})++(?![\d/])")
_LATEX_FRACTION = regex.compile(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}")
_LIST_MARK = regex.compile(r"(?im)^[ \t]*(?:step )?\d{1,2}[.):] +(?=\S)")
_FIRST_STEP = regex.compile(r"(?i)\s*(?:step )?1[.):] .*\d")
# A number that opens a reply is its answer if at most a unit follows it in its sentence.
_ALONE = r"(?: \p{L}+)?\}?(?:\.(?:\s|\Z)|[!\n]| ?\(|,? <because>|\s*\Z)"
_NUMBER = regex.compile(r"(?P<value>-?\d{1,40}(?:\.\d{1,40}|/[1-9]\d{0,3})?)(?P<suffix>\p{L}*)")
_ORDINAL = ("st", "nd", "rd", "th")
_ARITHMETIC = regex.compile(r"=|\d ?[+×*÷] ?\$?\d|\d [\-−x] \$?\d|\\times")
_SCALES = {Fraction(10**power) for power in (2, 3, 5, 6, 7, 9, 12)}


class Quantity(NamedTuple):
    value: Fraction
    unit: str = ""  # a sign such as $, or one of _UNITS. An answer may leave it out, but not change it

    def same(self, other: "Quantity") -> bool:
        return self.value == other.value and (self.unit == other.unit or not self.unit or not other.unit)

    def is_like(self, other: "Quantity") -> bool:
        """Whether the two could be rival answers. 100 °C and 212 °F are not, nor are 2 and 1999."""
        return self._replace(value=other.value).same(other) and self.may_be_year == other.may_be_year

    @property
    def may_be_year(self) -> bool:
        return self.value.denominator == 1 and 1000 <= self.value <= 2100 and not self.unit


_Number = ValueMention[Quantity]


def gold_number(gold: str, phrases: AnswerPhrases, *, declared: bool = False) -> Quantity | None:
    """Reads the number in a gold answer such as "eight" or "1.5 million km". "50 Cent" is a name, unless `declared`."""
    if len(gold) > 80:
        return None
    text, found = _numbers(gold, phrases.languages[0], phrases)
    if len(found) != 1:
        return None
    before, after = text[: found[0].start], text[found[0].end :]
    named = regex.search(r"\d.*\p{Lu}\p{Ll}|\d ?(?:BC|AD|B?CE)|\S \p{Lu}|^0\d|\d(?:s|st|nd|rd|th)\b", gold)
    bare = not before.strip() and regex.fullmatch(r"(?: ?[\p{Ll}/]+){0,2}\.?", after) and not named
    return found[0].value if bare or declared else None


def given_numbers(
    reply: str, gold: Quantity, questions: Sequence[str], phrases: AnswerPhrases, *, cut_off: bool = False
) -> list[Quantity]:
    """Gives the number that a reply answers with, or both ends of a span of years. `gold` only says if it is a year."""
    part, announced = final_part(reply, phrases)
    steps = len(_LIST_MARK.findall(part)) > 1 or bool(_FIRST_STEP.match(part))
    readings = (_numbers(_LIST_MARK.sub("", part) if steps else part, code, phrases) for code in phrases.languages)
    text, every = next(((text, found) for text, found in readings if found), ("", []))
    dates = _dates(text, phrases)
    undated = [each for each in every if not any(day.start <= each.start < day.end for day in dates)]
    found = [each for each in every if not is_denied(text, each, phrases, negative_question=True)]
    found = [each for each in found if each.value.may_be_year == gold.may_be_year] or found
    if not gold.may_be_year:
        found = [each for each in found if each in undated] or found
        if cut_off and not announced:  # the last digits of the last one may be missing
            found = [each for each in found if each.end < len(text.rstrip(",")) or not each.start]
    if not found:
        return []

    first, first_stop = found[0], sentence_around(text, found[0].start)[1]
    if not steps and not any(map(str.isalnum, text[: first.start])) and phrases.after(_ALONE, text, first.end):
        answer: _Number | None = first
    elif announced:
        answer = _result(text, [each for each in found if each.start < first_stop], Counter(), phrases, is_sum=False)
    else:
        asked = _asked(questions, phrases)
        given = sum(count for value, count in asked.items() if not Quantity(value).may_be_year)
        is_sum = given > 1 or bool(_ARITHMETIC.search(text))
        unfinished = cut_off and is_sum and not _is_worked_out(text, every, asked, phrases)
        answer = None if unfinished else _result(text, found, asked, phrases, is_sum=is_sum)
        # A lone number may be the question's and the answer too: 8 less 4 is 4.
        answer = answer or (first if len(_without_asides(text, found, phrases)) == 1 and not cut_off else None)
    if answer is None:
        return []

    alike = [each for each in undated if each.value.is_like(answer.value)]
    span = [each for each in alike if each != answer and _spans(text, min(answer, each), max(answer, each), phrases)]
    if is_guess(text, answer, alike, phrases) or (span and not answer.value.may_be_year):
        return []
    return [each.value for each in (answer, *span)]


def _asked(questions: Sequence[str], phrases: AnswerPhrases) -> Counter[Fraction]:
    """The question's own numbers."""
    asked = Counter[Fraction]()
    for question in questions:
        asked |= Counter(each.value.value for each in _numbers(question, phrases.languages[0], phrases)[1])
    return asked


def _is_worked_out(text: str, every: list[_Number], asked: Counter[Fraction], phrases: AnswerPhrases) -> bool:
    """Whether a sum was done before the cut: it used all that was given, ended its sentence, and only talked on."""
    if not every or not (stop := SENTENCE_END.search(text, every[-1].end)) or not _ARITHMETIC.search(text):
        return False
    goes_on = phrases.pattern(r"<working>|<result>|\bnow\b").search(text, stop.end())
    return asked <= Counter(each.value.value for each in every) and stop.end() < len(text.rstrip()) and not goes_on


def _without_asides(text: str, found: list[_Number], phrases: AnswerPhrases) -> list[_Number]:
    """Drops the numbers that stand in brackets, in a reason or in a circumstance, as long as another is left."""
    for aside in (r"\([^()]*", r"\d[^.\n]*<because>[^.\n]*", r"<circumstance> "):
        found = [each for each in found if not phrases.before(aside, text, each.start)] or found
    return found


def _result(
    text: str, found: list[_Number], asked: Counter[Fraction], phrases: AnswerPhrases, *, is_sum: bool
) -> _Number | None:
    """Picks the answer among a reply's numbers: the last of a sum, or the first of a stated fact.

    The question's own numbers are passed over, once each.
    """
    found = _without_asides(text, found, phrases)
    results = [each for each in found if phrases.before(r"(?:[=≈]|equals|<result>[^.\d]* is) ?\$?", text, each.start)]
    left, own = asked.copy(), []
    for each in found:
        if left[each.value.value] and each not in results:
            left[each.value.value] -= 1
        else:
            own.append(each)
    if not own or not (is_sum or results):
        return next(iter(own), None)
    # In the last sentence with a number, the result is the first after the last "=" or "so", or else the last new one.
    start = sentence_around(text, own[-1].start)[0]
    marks = [mark.end() for mark in phrases.pattern(r"[=≈]|<result>").finditer(text, start, own[-1].start)]
    closing = [each for each in own if each.start >= max(marks, default=start)]
    new = [each for each in closing if each in results or each.value.value not in asked]
    return new[0] if new and marks else (new or closing)[-1]


def _spans(text: str, first: _Number, second: _Number, phrases: AnswerPhrases) -> bool:
    gap = text[first.end : second.start]
    between = phrases.before("between ", text, first.start) and phrases.pattern(" <and> ").fullmatch(gap)
    return bool(between or phrases.pattern(r"年?[\-–—~]| [–—] | -| <range> ").fullmatch(gap))


def _numbers(text: str, language: str, phrases: AnswerPhrases) -> tuple[str, list[_Number]]:
    """The text with its number words as digits, folded, and its numbers. "Third" and "one of" count only alone."""
    text = _GROUPED.sub(lambda found: regex.sub(r"\D", "", found[0]), _LATEX_FRACTION.sub(r"\1/\2", plain(text)))
    numerals = dict(phrases.entries("number_words"))
    for reading, ordinals in ((phrases.pattern("<no_number>").sub("_", text), False), (text, True)):
        if language == "en":
            reading = regex.sub(any_of(numerals), lambda word: str(numerals[word[0].replace(",", "")]), reading)
        reading = _with_digits(reading, language)
        if found := list(_quantities(reading, language, ordinals)):
            break
    return reading, found


def _quantities(text: str, language: str, ordinals: bool) -> Iterator[_Number]:
    given, units, at = words(text, language), _unit_names(language), 0
    while at < len(given):
        word, at = given[at], at + 1
        if not (number := _NUMBER.fullmatch(word.text)) or (number["suffix"] in _ORDINAL and not ordinals):
            continue
        if number["suffix"] and number["suffix"] not in units and number["suffix"] not in _ORDINAL:
            continue  # 1980s, 3d
        value, end, unit = Fraction(number["value"]), word.end, word.unit or units.get(number["suffix"], "")
        while at < len(given) and text[end : given[at].start] == " ":
            more = _NUMBER.fullmatch(given[at].text)
            if more and Fraction(more["value"]) in _SCALES:  # 1.5 million
                value *= Fraction(more["value"])
            elif more and "/" in more["value"] and value.denominator == 1:  # 3 1/2
                value += Fraction(more["value"])
            else:
                unit = unit or units.get(given[at].text, "")
                break
            end, at = given[at].end, at + 1
        yield ValueMention(word.start, end, Quantity(value, unit))


@cache
def _unit_names(language: str) -> dict[str, str]:
    names = {"dollar": "$", "dollars": "$", "euro": "€", "euros": "€", "percent": "%"}
    for locale in _locales((language, "en_GB", "en")):
        for kind, units in _UNITS.items():
            for unit in units:
                forms = (
                    format_unit(n, f"{kind}-{unit}", size, locale=locale) for n in (1, 2) for size in ("long", "short")
                )
                names |= {folded(form).strip("12 .\xa0"): unit for form in forms}
    return names


def _locales(languages: Sequence[str]) -> Iterator[Locale]:
    for code in languages:
        with suppress(UnknownLocaleError, ValueError):
            yield Locale.parse(code)


class Day(NamedTuple):
    """A date, or as much of one as is given."""

    year: int | None
    month: int
    day: int | None

    def covers(self, gold: "Day") -> bool:
        return all(wanted in (None, part) for part, wanted in zip(self, gold, strict=True))


def gold_date(gold: str, phrases: AnswerPhrases) -> tuple[Day, ...]:
    """The readings of a gold answer that is a date and nothing else. 01/02/2024 has two."""
    text = _with_digits(gold, phrases.languages[0])
    found = _dates(text, phrases)
    rest = text[: found[0].start] + text[found[0].end :] if len(found) == 1 else "x"
    return () if phrases.pattern(r"<filler>|\W|[a-z]+day").sub("", rest) else found[0].value


def given_date(reply: str, questions: Sequence[str], phrases: AnswerPhrases) -> tuple[Day, ...]:
    """The readings of the first date that the reply gives and the question does not."""
    text = _with_digits(final_part(reply, phrases).text, phrases.languages[0])
    asked = {
        each.value for question in questions for each in _dates(_with_digits(question, phrases.languages[0]), phrases)
    }
    every = _dates(text, phrases)
    found = [each for each in every if not is_denied(text, each, phrases, negative_question=True)]
    answer = next(iter([each for each in found if each.value not in asked] or found), None)
    if answer is None or is_guess(text, answer, every, phrases):
        return ()
    # Two days of one month, or of two years: "9 or 10 November".
    if phrases.before(r"\d\p{L}* <or> (?:the )?", text, answer.start) or phrases.after(r",? <or> \d", text, answer.end):
        return ()
    years = regex.findall(r"\b[12]\d{3}\b", text[slice(*sentence_around(text, answer.start))])
    return tuple(day._replace(year=int(years[0])) if not day.year and len(years) == 1 else day for day in answer.value)


def _with_digits(text: str, language: str) -> str:
    text = plain(text).encode(errors="replace").decode()
    return folded(alpha2digit(text, language, threshold=0) if language in _SPELLED else text)


@cache
def _months(languages: tuple[str, ...]) -> tuple[dict[str, int], regex.Pattern[str]]:
    """Each month's number by its names, and the pattern of a date."""
    names = {
        folded(name).rstrip("."): number
        for locale in _locales((*reversed(languages), "en_GB", "en"))
        for context in ("format", "stand-alone")
        for width in ("abbreviated", "wide")
        for number, name in locale.months[context][width].items()
        if not name[0].isdigit()
    }
    month, year = rf"(?P<name>{any_of(names)})\.?", r"(?P<year>\d{4}|\d{3}(?! ?\p{L}))(?!\d)"
    day, gap = r"(?P<day>\d{1,2})(?:st|nd|rd|th|er|[o.])?(?![\d\p{Latin}])", r"(?:,? (?:of |del? |the |in )?|[,\-/])"
    forms = (
        r"(?P<year>\d{4})[\-/.](?P<month>\d\d?)[\-/.](?P<day>\d\d?)",
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
        r"(?P<day>\d\d?)(?P<either>[\-/])(?P<month>\d\d?)[\-/](?P<year>\d{4})",
        r"(?:(?P<year>\d{4}) ?[年년] ?)?(?P<month>\d\d?) ?[月월](?: ?(?P<day>\d\d?) ?[日일号])?",
        rf"{day}{gap}{month}(?:{gap}{year})?",
        rf"{month}{gap}{day}(?:{gap}{year})?",
        rf"{month}{gap}{year}",
    )
    return names, regex.compile(rf"(?<!\d)(?:{'|'.join(forms)})(?!\d)")


def _dates(text: str, phrases: AnswerPhrases) -> list[ValueMention[tuple[Day, ...]]]:
    names, pattern = _months(phrases.languages)
    mentions = []
    for found in pattern.finditer(text):
        year, day = (int(found[part]) if found[part] else None for part in ("year", "day"))
        month = names[found["name"]] if found["name"] else int(found["month"])
        readings = {Day(year, month, day), *([Day(year, day, month)] if found["either"] and day else ())}
        if real := tuple(sorted(filter(_is_real, readings))):
            mentions.append(ValueMention(*found.span(), real))
    return mentions


def _is_real(day: Day) -> bool:
    try:
        return bool(date(day.year or 2000, day.month, 1 if day.day is None else day.day))
    except ValueError:
        return False
