"""Which option a reply chooses, and whether it says yes or no."""

import string
import unicodedata
from collections.abc import Sequence
from itertools import pairwise

import regex

from canvas_core.measures.reasoning import without_reasoning
from canvas_core.measures.statements import (
    SENTENCE_END,
    AnswerPhrases,
    ValueMention,
    every_language,
    final_part,
    is_denied,
    is_guess,
    phrases_of,
)
from canvas_core.measures.words import folded, occurrences, words

LETTERS = string.ascii_uppercase

_LABEL = regex.compile(r"(?<![^\s,;:?？])(?:\((?P<letter>[A-Za-z])\)|(?P<letter>[A-Za-z])(?:\)|[.:](?=\s)))\s*")
_LETTER = regex.compile(r"(?<![\p{Latin}\d'’]|\w[\-.])[A-Za-z](?![\p{Latin}\d'’#+]|[\-.]\w)")


def listed_options(text: str) -> tuple[str, ...]:
    """Gives the options that a text lists itself, as in "A) Mars B) Venus", if they run from A in order."""
    labels: list[regex.Match[str]] = []
    for label in _LABEL.finditer(text):
        if len(labels) < len(LETTERS) and label["letter"].upper() == LETTERS[len(labels)]:
            labels.append(label)
        elif label["letter"].upper() == "A" and len(labels) == 1:
            labels = [label]
    if len(labels) < 2:
        return ()
    texts = [text[this.end() : then.start()] for this, then in pairwise(labels)] + [text[labels[-1].end() :]]
    options = tuple(regex.sub(r"(?:[,;]|\bor)+$", "", each.split("\n")[0].strip()).strip(" ,;?") for each in texts)
    return options if all(options) else ()


def right_letter(gold: str, options: Sequence[str]) -> str | None:
    """The option that a gold answer names: as "B", as "B. Venus", or as "Venus"."""
    letters, bare = LETTERS[: len(options)], gold.strip("().: ").upper()
    if len(bare) == 1 and bare in letters:
        return bare
    if spelled := _spelled(gold, options):
        return spelled
    label = _LABEL.match(gold)
    return letter if label and (letter := label["letter"].upper()) == _spelled(gold[label.end() :], options) else None


def chosen_letter(
    reply: str, options: Sequence[str], languages: Sequence[str] = (), *, negative_question: bool = False
) -> str | None:
    """The option that a reply finally chooses, by its letter or its text. None if that is unclear."""
    phrases, whole = phrases_of(*languages), unicodedata.normalize("NFKC", without_reasoning(reply)).strip()
    text = final_part(whole, phrases).text
    # Before any letter, because an option may itself begin like one: "A. R. Rahman".
    if len(text.strip("().* ")) > 1 and (spelled := _spelled(text, options)):
        return spelled
    letters = [each for each in _letters(text, options, phrases) if not is_denied(text, each, phrases)]
    if picked := _picked(text, letters, phrases):
        chosen = set() if _is_unclear(text, picked, letters, options, phrases) else {picked.value}
    else:
        chosen = {each.value for each in letters if each.value in LETTERS[: len(options)]}
        chosen = chosen or _named_options(text, options, phrases, negative_question)
    return chosen.pop() if len(chosen) == 1 else None


def _picked(text: str, letters: Sequence[ValueMention[str]], phrases: AnswerPhrases) -> ValueMention[str] | None:
    """The last letter that the reply calls right or concludes with, or else the one that it opens with."""
    called_right = [each for each in letters if phrases.after(r"\)? ?<right>", text, each.end)]
    concluded = [each for each in letters if phrases.before(r"<result>,?(?: <filler>)* \(?", text, each.start)]
    lead = phrases.pattern(r"\W*(?:<filler> |letter )*\W*")
    opening = [each for each in letters[:1] if lead.fullmatch(text, 0, each.start)]
    return next(reversed(called_right or concluded or opening), None)


def _is_unclear(
    text: str,
    picked: ValueMention[str],
    letters: Sequence[ValueMention[str]],
    options: Sequence[str],
    phrases: AnswerPhrases,
) -> bool:
    """A letter is unclear if no option has it, if another's text follows it, or if another is offered beside it."""
    if (own := dict(zip(LETTERS, options, strict=False)).get(picked.value)) is None:
        return True
    rest = text[picked.end :].lstrip(").:- ")
    if _spelled(SENTENCE_END.split(rest, maxsplit=1)[0], options) not in (None, picked.value):
        return True
    # As in "A) Mars or B) Venus", and in a reply that only repeats the list.
    beside = r"[,;]? ?(?:(?:<or>|<and>) \(?(?P<letter>[A-Z])\b|\(?(?P<letter>[A-Z])[.)] )"
    next_line = rf".*\n *\(?(?P<letter>{regex.escape(chr(ord(picked.value) + 1))})[.)] "
    other = phrases.after(beside, rest.removeprefix(own), 0) or regex.match(next_line, rest)
    rivals = {each.value for each in letters} - {picked.value}
    return bool(other and other["letter"] in rivals) or is_guess(text, picked, letters, phrases)


def _spelled(text: str, options: Sequence[str]) -> str | None:
    """The letter of the one option that is the whole text."""
    given = [(word.text, word.unit) for word in words(text)]
    same = [
        letter
        for letter, option in zip(LETTERS, options, strict=False)
        if given and given == [(word.text, word.unit) for word in words(option)]
    ]
    return same[0] if len(same) == 1 else None


def _letters(text: str, options: Sequence[str], phrases: AnswerPhrases) -> list[ValueMention[str]]:
    """The letters that stand for an option: not the D of "Vitamin D", nor the A of "A cat"."""
    inside = [
        found.span()
        for option in options
        if len(option) > 1 and _LETTER.search(option)
        for found in regex.finditer(regex.escape(option), text, regex.IGNORECASE)
    ]
    mentions = []
    for found in _LETTER.finditer(text):
        letter, (start, end) = found[0], found.span()
        closed = phrases.after(r"[ \t]*(?:[^\w\s]|\n|\Z)", text, end)
        if letter.islower():
            counts = text[end : end + 1] == ")" or (closed and not any(map(str.isalnum, text[:start])))
        elif letter in "AI":  # English words too
            goes_on = phrases.after(r" (?:<or>|<and>|<because>|<right>|<wrong>|is\b)", text, end)
            counts = bool(closed or goes_on) or _spelled(text[end:], options) == letter
        else:
            counts = True
        if counts and not any(first <= start < last for first, last in inside):
            mentions.append(ValueMention(start, end, letter.upper()))
    return mentions


def _named_options(reply: str, options: Sequence[str], phrases: AnswerPhrases, negative_question: bool) -> set[str]:
    """Gives the options that a reply names without denying, in its first sentence that has any.

    "New York" does not name "York" too.
    """
    text, given = folded(reply), words(reply)
    found = [
        ValueMention(start, end, letter)
        for letter, option in zip(LETTERS, options, strict=False)
        for start, end in occurrences(given, words(phrases.pattern(r"\A<article> (?=\p{Ll})").sub("", option)))
    ]
    whole = [
        each
        for each in found
        if not any(other.start <= each.start and each.end <= other.end and other[:2] != each[:2] for other in found)
        and not is_denied(text, each, phrases, negative_question=negative_question)
        and not phrases.before(r"<than>(?: <article>)? ", text, each.start)
    ]
    end = whole and SENTENCE_END.search(text, min(each.end for each in whole))
    return {each.value for each in whole if not end or each.start < end.start()}


def yes_or_no(gold: str, phrases: AnswerPhrases) -> bool | None:
    """What a gold answer says, if it is only a yes or a no."""
    bare = folded(gold).strip(" .!。")
    return True if bare in phrases.words("yes") else False if bare in phrases.words("no") - {"never"} else None


def answered_yes(reply: str, questions: Sequence[str], phrases: AnswerPhrases) -> bool | None:
    """Gives True if a reply says yes, False if it says no, and None if it says neither or both."""
    text = folded(final_part(reply, phrases).text)
    said = r"(?:(?P<no><no>)|(?P<yes><yes>))"
    ends = r"(?= *(?:[^\w\s'’\-]|- |\n|\Z))"
    # "No doubt" and "no one" answer nothing, so a word counts where it is a clause or ends one.
    opening = (
        phrases.after(rf"\W*{said}(?:{ends}|(?= (?:<pronoun>|<article>|<because>|<or>|<and>)))", text, 0)
        or every_language().after(rf"\W*{said}{ends}", text, 0)
        or phrases.after(rf"\W*(?=yes\b){said}", text, 0)
    )
    closing = phrases.pattern(rf"(?:[,.;:、] ?|(?:<result>|<auxiliary>|<pronoun>|say) )\K{said}{ends}").finditer(text)
    undenied = (each for each in closing if not is_denied(text, ValueMention(*each.span(), None), phrases))
    found = [opening] if opening else list(undenied)
    if not found:
        restated = (_restated(text, question, phrases) for question in questions)
        return next((each for each in restated if each is not None), None)
    both = phrases.after(r",? ?(?:<or>|<and>|/) ?(?:<yes>|<no>)" + ends, text, found[0].end())
    values = {not each["no"] for each in found}
    return values.pop() if len(values) == 1 and not both else None


def _restated(text: str, question: str, phrases: AnswerPhrases) -> bool | None:
    """Reads a yes or no from the question's own words, as in "The Moon is not larger than the Earth" or "It is not"."""
    negation, end = phrases.pattern("<negation>"), regex.search(r"[.,;!?\n]|\Z", text)
    assert end
    clause, small = text[: end.start()], phrases.words("auxiliary", "pronoun", "article")
    if end[0] == "?" or negation.search(folded(question)):
        return None
    stated, asked = (
        [word.text.removesuffix("s") for word in words(each) if word.text not in small]
        for each in (phrases.pattern("it's").sub("it", negation.sub(" is ", clause)), question)
    )
    in_order = iter(asked)
    short = not stated and phrases.after(r"<pronoun> (?:<auxiliary>|<negation>)", clause, 0)
    if short or (stated and stated[-1:] == asked[-1:] and len(stated) > 1 and all(word in in_order for word in stated)):
        return not negation.search(clause)
    return None
