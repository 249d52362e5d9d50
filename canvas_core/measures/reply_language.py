"""The language of a reply or of a short answer, as one code. Both are views of `tagging/reader.py`."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from canvas_core.errors import InputError
from canvas_core.measures.reasoning import without_reasoning
from canvas_core.tagging.catalogue import UNDETERMINED, catalogue, language, language_code
from canvas_core.tagging.lexicon import has_lexicon, keys_of, lexicon
from canvas_core.tagging.prose import split_prose
from canvas_core.tagging.reader import read, voice_of
from canvas_core.tagging.segments import fold, segment
from canvas_core.tagging.tagger import MAX_TEXT_CHARS
from canvas_core.tagging.text_languages import FEWEST_WORDS
from canvas_core.tagging.writing import Writing

# Below this share of letters, a word or two are strays among digits and signs.
_LETTER_SHARE = 0.05
_KNOWN_NAME = 1e-6  # a capitalised word that is this frequent in the source is at home there too: Bordeaux
_ANSWER_CHARS = 500


def reply_language(text: str, candidates: Iterable[str] | None = None) -> str | None:
    """Gives the code of the language that most of `text` is in, or None if there is no telling.

    Reasoning, code, maths, URLs, names and quotations are left out. With `candidates`, a word or two are enough to
    choose among them, and a text in any other language gives None.

        reply_language("Das Stück wurde von Shakespeare geschrieben.", ["en", "de"])  # "de"
    """
    if not isinstance(text, str):
        raise InputError(f"The reply must be text, not {type(text).__name__}.")
    if len(text) > MAX_TEXT_CHARS:
        raise InputError(f"The reply has {len(text):,} characters; the limit is {MAX_TEXT_CHARS:,}. Shorten it.")
    if isinstance(candidates, str):
        raise InputError(f'The candidates must be a list of languages, such as ["en", "de"], not {candidates[:20]!r}.')
    codes = None if candidates is None else set(map(language_code, candidates))
    prose = split_prose(without_reasoning(text))[0]
    reading = voice_of(read(prose, _writings(codes or ())))
    found = reading.writing if codes is None else reading.guess
    strays = reading.words < FEWEST_WORDS and sum(map(str.isalpha, prose)) < _LETTER_SHARE * len(prose.strip())
    if not found or strays or (found.romanised and reading.words < FEWEST_WORDS):  # "Mahatma Gandhi" is no Hindi
        return None
    alike = [each.language for each in (found, *sorted(found.twins))]
    return next((code for code in alike if code in catalogue() and (codes is None or code in codes)), None)


@lru_cache(maxsize=50_000)
def answer_language(answer: str, source: str, target: str | None) -> str | None:
    """Gives a short answer's language: the source, the target, "und" for a third script, or None if it has no letters.

    A name is at home in any language that has its script.
    """
    text = without_reasoning(answer)[:_ANSWER_CHARS]
    words = [word for word in segment(text) if word.script]
    if not (letters := Counter(word.script or "" for word in words for _ in word.text)):
        return None
    own, other = language(source).scripts, language(target).scripts if target in catalogue() else ()
    # A gloss in another script, as in "Tokyo (東京)", does not make the answer foreign.
    if sum(letters[script] for script in own) < letters.total() / 2:
        return target if max(sorted(letters.keys() - {*own}), key=letters.__getitem__) in other else UNDETERMINED
    if not (target and {*own} & {*other}) or _is_name([word.text for word in words], source):
        return source
    found = read(text, _writings([source, target])).guess
    return target if found and found.language == target else source


def _is_name(words: list[str], source: str) -> bool:
    """The reader cannot tell a name by the capital of a first word, which in a short answer may be all there is."""
    if len(words) > 1:
        return sum(word[0].isupper() for word in words) > 1 and all(
            word[0].isupper() or len(word) < 4 for word in words
        )
    listed = words[0][0].isupper() and has_lexicon(*Writing.usual(source))
    return listed and lexicon(*Writing.usual(source)).frequencies.of(keys_of([fold(words[0])]))[0] > _KNOWN_NAME


def _writings(codes: Iterable[str]) -> list[Writing]:
    # They are sorted, so that the order in which they were given decides nothing.
    return [Writing.usual(code) for code in sorted(codes) if code != UNDETERMINED]
