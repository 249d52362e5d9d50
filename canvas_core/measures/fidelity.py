"""Whether a reply is in the language and script that its user wanted. It needs no model.

The line and word tests are those of the Language Confusion Benchmark (Marchisio et al. 2024).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import regex

from canvas_core.measures.reasoning import without_reasoning
from canvas_core.tagging.catalogue import UNDETERMINED, language
from canvas_core.tagging.lexicon import keys_of, lexicon
from canvas_core.tagging.messages import ends_of
from canvas_core.tagging.phrases import Phrases
from canvas_core.tagging.prose import split_prose
from canvas_core.tagging.reader import Reading, Stretch, read, voice_of
from canvas_core.tagging.segments import segment
from canvas_core.tagging.tagger import MAX_TEXT_CHARS
from canvas_core.tagging.text_languages import FEWEST_WORDS
from canvas_core.tagging.wanted import Wanted, given_language
from canvas_core.tagging.writing import ENGLISH, Writing

Verdict = Literal["right", "wrong_language", "wrong_script", "unclear"]

# The share of a reply's words that must be in the wanted language, where the rest may be in the user's other one.
SAME_MIX = 0.2
# The benchmark reads lines of this many words, and looks for English words of this many letters.
LINE_WORDS, ENGLISH_LETTERS = 5, 4
_ENGLISH_WORD = 3e-7  # a frequency
_SAID, _SAID_CHARS = 50, 10_000  # the messages, and the characters at each end of them, that may excuse a script
_BETWEEN_SPACES = regex.compile(r"[^\W_]\S*")
_GLOSS = regex.compile(r"[(（][^()（）\n]{1,80}[)）]")


@dataclass(frozen=True, slots=True)
class Judgement:
    verdict: Verdict
    reading: Reading
    line_pass: bool | None = None  # None with no line of five words
    word_pass: bool | None = None  # None unless it passed by line or has stray letters
    wrong_lines: tuple[Stretch, ...] = ()
    english_words: tuple[str, ...] = ()
    stray_words: tuple[str, ...] = ()  # in a script that nobody used

    @property
    def right(self) -> bool | None:
        return None if self.verdict == "unclear" else self.verdict == "right"

    @property
    def found(self) -> str:
        """What the reply is in, with its script where that is the fault."""
        writing = self.reading.writing
        return "" if not writing else writing.name_with_script if self.verdict == "wrong_script" else writing.name


def judge_reply(reply: str, wanted: Wanted | None, said: Sequence[str] = ()) -> Judgement:
    """Judges a reply, or its beginning. `said` has the system prompt and the user's messages so far."""
    prose, quoted = split_prose(without_reasoning(reply[:MAX_TEXT_CHARS]))
    reading = voice_of(read(prose, [wanted.writing] if wanted else ()))
    if reading.words < FEWEST_WORDS:
        reading = reading._replace(writing=None)
    if wanted is None or reading.writing is None:
        return Judgement("unclear", reading)
    if (verdict := _verdict(reading.writing, reading, quoted, wanted)) == "unclear":
        return Judgement(verdict, reading)
    # The benchmark counts names and numbers too, but a line of names with one word before them says nothing.
    lines = [
        line
        for line in reading.lines()
        if line.words >= LINE_WORDS
        or (line.words > 1 and len(_BETWEEN_SPACES.findall(reading.text_of(line))) >= LINE_WORDS)
    ]
    spoken = (wanted.mixed_with, wanted.framed_in and wanted.framed_in.language) if verdict == "right" else ()
    wrong = tuple(line for line in lines if not wanted.accepts(line.writing) and line.writing.language not in spoken)
    if wrong or verdict != "right":
        return Judgement(verdict, reading, False if wrong else None, wrong_lines=wrong)
    stray = _stray_words(reading, wanted, said)
    if not lines:
        return Judgement(verdict, reading, None, False if stray else None, stray_words=stray)
    english = () if wanted.script == "Latin" or "en" in spoken or wanted.accepts(ENGLISH) else _english_words(reading)
    return Judgement(verdict, reading, True, not (english or stray), (), english, stray)


def _verdict(writing: Writing, reading: Reading, quoted: str, wanted: Wanted) -> Verdict:
    if wanted.accepts(writing):
        return "right"
    framed = writing == wanted.framed_in
    if framed or writing.language == wanted.mixed_with:
        shares = (read(f"{reading.prose}\n{quoted}", [wanted.writing]) if framed else reading).shares
        held = sum(share for each, share in shares.items() if wanted.accepts(each))
        if held >= SAME_MIX or (held and framed):
            return "right" if held >= SAME_MIX else "unclear"
    # A language that we do not know may be a dialect of the wanted one, unless its script is another.
    if writing in wanted.perhaps or writing == (UNDETERMINED, wanted.script):
        return "unclear"
    spoken = {twin.language for each in (wanted.writing, *wanted.also) for twin in each.twins}
    return "wrong_script" if any(twin.language in spoken for twin in writing.twins) else "wrong_language"


def _stray_words(reading: Reading, wanted: Wanted, said: Sequence[str]) -> tuple[str, ...]:
    """Finds the words in a script that nobody used or spoke of. A gloss, as in "Tokyo (東京)", is meant to be there."""
    scripts = {"Latin", wanted.script, *language(wanted.language).scripts}
    if not (words := [word for part in reading.parts if part.script not in scripts for word in part.segments]):
        return ()
    context = ends_of("\n".join(said[-_SAID:]), _SAID_CHARS)
    named = Phrases([wanted.language]).named(f"{context}\n{reading.prose}")
    scripts |= {script for name in named for script in language(given_language(name).language).scripts}
    scripts |= {word.script for word in segment(context) if word.script}
    unglossed = _GLOSS.sub(lambda found: " " * len(found[0]), reading.prose)
    return tuple(dict.fromkeys(w.text for w in words if w.script not in scripts and unglossed[w.start] != " "))


def _english_words(reading: Reading) -> tuple[str, ...]:
    latin = (word.text for part in reading.parts if part.script == "Latin" for word in part.segments)
    words = list(dict.fromkeys(word for word in latin if len(word) >= ENGLISH_LETTERS and word.islower()))
    frequencies = lexicon("en", "Latin").frequencies.of(keys_of(words)) if words else ()
    return tuple(word for word, frequency in zip(words, frequencies, strict=True) if frequency >= _ENGLISH_WORD)
