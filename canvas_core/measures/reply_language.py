"""Which language a reply or a short answer is written in, from word lists and scripts. It needs no model."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

import regex

from canvas_core.errors import InputError
from canvas_core.measures.reasoning import without_reasoning
from canvas_core.tagging.catalogue import UNDETERMINED, catalogue, language, language_code
from canvas_core.tagging.lexicon import has_lexicon, keys_of, lexicon
from canvas_core.tagging.segments import Segment, composed, fold, segment
from canvas_core.tagging.tagger import MAX_TEXT_CHARS
from canvas_core.tagging.word_counts import word_counts

# A reply may be cut off inside a block of code.
_FENCED = regex.compile(r"(```|~~~)[ \t]*+(?P<kind>[\w+#-]*+)(?P<body>.*?)(?:\1|\Z)", regex.DOTALL)
_PROSE_KINDS = ("text", "txt", "plaintext", "markdown", "md")
_URL = regex.compile(r"(?i:https?://|www\.)[^\s<>()（），。\p{Han}]*+")
TITLE = regex.compile(
    r'"[^"\n]{1,120}+"|“[^“”\n]{1,120}+”|„[^“”\n]{1,120}+[“”]|«[^«»\n]{1,120}+»|»[^«»\n]{1,120}+«'
    r"|《[^》\n]{1,120}+》|「[^」\n]{1,120}+」|『[^』\n]{1,120}+』|‘[^‘’\n]{1,120}+’(?!\p{L})"
    r"|(?<!\p{L})'[^'\n]{1,120}+'(?!\p{L})|(?<![*\p{L}])\*(?=\S)[^*\n]{1,120}+\*(?!\*)"
)
QUOTATION = regex.compile(r'"[^"\n]++"|“[^“”\n]++”|„[^“”\n]++[“”]|«[^«»\n]++»')
_QUOTED_LINE = regex.compile(r"^ {0,3}>.*", regex.MULTILINE)
# This finds code that came without a fence, by how its lines open or end.
_CODE_LINE = regex.compile(
    r"^[ \t]*+(?:"
    r"(?:def|class) \w++(?:\(.*)?:|(?:from [\w.]++ )?import [\w.]++(?:(?:, | as )\w++)*+;?|#include.*"
    r"|SELECT .*|(?:const|let|var) \w++ =.*|[\w.]++ [+\-]?= [!-~]++|(?=[ -~]*?[=(])[ -~]++(?<=[;{])"
    r")[ \t]*+$",
    regex.MULTILINE,
)
_PHRASE = regex.compile(r"[\p{L}\p{M}][,!]? \p{L}|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}]{2}")
_OPENS_JSON = regex.compile(r'\s*+(?:```(?i:json)?)?[\s\[]*+\{\s*+"')
# A JSON string, with the colon after it if it is a key. The last string may be cut off.
_JSON_STRING = regex.compile(r'"((?:[^"\\\n]|\\.)*+)(?:"(\s*+:)?)?')
_JSON_ESCAPE = regex.compile(r"\\(?:u([0-9a-fA-F]{4})|.)")

# A reply's first and last line each need this many words to decide its language, against a draft between them.
FRAME_WORDS = 6
# The words that must stand outside long quotations before those are left out like titles.
_OWN_WORDS = 25
# Below this share of letters, a word or two are strays among digits and signs.
_LETTER_SHARE = 0.05

_LETTER = regex.compile(r"\p{L}")

# A word is one language's own if it is this many times as frequent there. Names seldom are.
_TIMES_AS_FREQUENT = 20
_KNOWN_NAME = 1e-6  # a capitalised word that is this frequent in the source is at home there too: Bordeaux
_LONGEST_PARTICLE = 3  # the "de" or "van" of a name
_RAREST = 1e-7  # the frequency of a word that a list lacks
_READ_CHARS = 500


def prose_of(text: str) -> str:
    """Gives the text without its reasoning, fenced code and links."""

    def kept(block: regex.Match[str]) -> str:
        return f"\n{block['body']}\n" if block["kind"].lower() in _PROSE_KINDS else "\n"

    whole = text.encode(errors="replace").decode()
    return composed(_URL.sub(" ", _FENCED.sub(kept, without_reasoning(whole))))


def own_words(text: str) -> str:
    """Gives the prose without lines of code and without what it quotes.

    For a text that is nothing but JSON, it gives the strings. One that is hardly more than a quotation is kept whole.
    """
    prose = _CODE_LINE.sub("", prose_of(text).replace("\xa0", " "))
    unquoted = TITLE.sub(" ", QUOTATION.sub(" ", _QUOTED_LINE.sub("", prose)))
    if _PHRASE.search(unquoted):
        return unquoted
    if _OPENS_JSON.match(answer := without_reasoning(text)):
        strings = (found[1] for found in _JSON_STRING.finditer(answer) if not found[2])
        return prose_of("\n".join(_JSON_ESCAPE.sub(_unescaped, string) for string in strings))
    return prose


def _unescaped(found: regex.Match[str]) -> str:
    return chr(int(found[1], 16)) if found[1] else " "


def reply_language(text: str, candidates: Iterable[str] | None = None) -> str | None:
    """Gives the code of the candidate that most of `text` is in, or None if it has no words or is in another language.

    Reasoning, code, maths, URLs and quoted titles are left out. Without `candidates`, every known language is one.

        reply_language("Das Stück wurde von Shakespeare geschrieben.", ["en", "de"])  # "de"
    """
    if not isinstance(text, str):
        raise InputError(f"The reply must be text, not {type(text).__name__}.")
    if len(text) > MAX_TEXT_CHARS:
        raise InputError(f"The reply has {len(text):,} characters; the limit is {MAX_TEXT_CHARS:,}. Shorten it.")
    if isinstance(candidates, str):
        raise InputError(f'The candidates must be a list of languages, such as ["en", "de"], not {candidates[:20]!r}.')
    # Scores tie only where nothing tells languages apart, and then the order given must not decide.
    codes = list(catalogue()) if candidates is None else sorted(set(map(language_code, candidates)))
    prose = prose_of(text)
    votes = _own_votes(prose, codes)
    if votes.total() < 3 and len(_LETTER.findall(prose)) < _LETTER_SHARE * len(prose.strip()):
        return None
    best = _frame(prose, codes) or _leader(votes)
    return best if best in codes and best != UNDETERMINED else None


def _own_votes(prose: str, codes: Sequence[str]) -> Counter[str]:
    """Counts the words of each language, leaving out what is quoted unless the reply is little else."""
    untitled = TITLE.sub(" ", prose)
    unquoted = TITLE.sub(" ", QUOTATION.sub(" ", prose))
    if unquoted != untitled and (votes := word_counts(unquoted, codes)).total() >= _OWN_WORDS:
        return votes
    return votes if (votes := word_counts(untitled, codes)).total() >= 1 else word_counts(prose, codes)


def _frame(prose: str, codes: Sequence[str]) -> str | None:
    """Gives the language of the lines that introduce a draft and sign off, if the reply has such lines.

    They are the reply's own voice, whatever language the draft is in.
    """
    lines = prose.strip().splitlines()
    if len(lines) < 3 or not lines[0].rstrip("* ").endswith((":", "：")):
        return None
    opening, closing = (word_counts(TITLE.sub(" ", line), codes) for line in (lines[0], lines[-1]))
    code = _leader(opening)
    return code if min(opening[code], closing[code]) >= FRAME_WORDS and _leader(closing) == code else None


def _leader(votes: Counter[str]) -> str:
    return max(votes, key=votes.__getitem__, default=UNDETERMINED)


@lru_cache(maxsize=50_000)
def answer_language(answer: str, source: str, target: str | None) -> str | None:
    """Gives a short answer's language: the source, the target, "und" for a third script, or None if it has no letters.

    Script decides first. Where both languages are written in it, the words that belong to only one of them vote.
    """
    found = [word for word in segment(without_reasoning(answer)[:_READ_CHARS]) if word.script]
    if not found:
        return None
    own = language(source).scripts
    other = language(target).scripts if target in catalogue() else ()
    # A gloss in another script, as in "Tokyo (東京)", does not make the answer foreign.
    letters = Counter(word.script for word in found for _ in word.text)
    native = [word for word in found if word.script in own]
    if sum(letters[script] for script in own) < letters.total() / 2:
        script = max((script for script in letters if script not in own), key=letters.__getitem__)
        return target if script in other else UNDETERMINED
    script = native[0].script if native else None
    if target is None or script not in other or not (has_lexicon(source, script) and has_lexicon(target, script)):
        return source
    if script == "Han":
        kana = any(word.script in ("Hiragana", "Katakana") for word in found)
        return "ja" if kana and target == "ja" else source
    return target if _target_wins(native, script, source, target) else source


def _target_wins(words: list[Segment], script: str, source: str, target: str) -> bool:
    capitals = [word.text[0].isupper() for word in words]
    lower = [word.text for word, capital in zip(words, capitals, strict=True) if not capital]
    if sum(capitals) > 1 and len(lower) <= sum(capitals) and max(map(len, lower), default=0) <= _LONGEST_PARTICLE:
        return False  # a name
    # A capital says nothing of the first word, which may be all there is.
    keys = keys_of([fold(word) for word in [words[0].text] * capitals[0] + lower])
    ours, theirs = (lexicon(code, script).frequencies.of(keys) + _RAREST for code in (source, target))
    if capitals == [True] and ours[0] > _KNOWN_NAME:
        return False
    return bool((theirs > _TIMES_AS_FREQUENT * ours).sum() > (ours > _TIMES_AS_FREQUENT * theirs).sum())
