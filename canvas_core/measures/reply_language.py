"""Which language a reply is written in, from word lists and scripts. It needs no model."""

from collections import Counter
from collections.abc import Iterable, Sequence

import regex

from canvas_core.errors import InputError
from canvas_core.measures.prose import QUOTATION, TITLE, prose_of
from canvas_core.tagging.catalogue import UNDETERMINED, catalogue, language_code
from canvas_core.tagging.tagger import MAX_TEXT_CHARS
from canvas_core.tagging.word_counts import word_counts

# The words that an opening and a closing each need, to speak for a draft in another language between them.
FRAME_WORDS = 6
# The words that must stand outside long quotations before those are left out like titles.
_OWN_WORDS = 25
# Below this share of letters, a word or two are strays among digits and signs.
_LETTER_SHARE = 0.05

_LETTER = regex.compile(r"\p{L}")


def reply_language(text: str, candidates: Iterable[str] | None = None) -> str | None:
    """The candidate that most of `text` is in, or None if it has no words or is in some other language.

    Reasoning, code, maths, URLs and quoted titles are left out. Without candidates, every known language is one.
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
    """Without what is quoted, unless the reply is little else."""
    untitled = TITLE.sub(" ", prose)
    unquoted = TITLE.sub(" ", QUOTATION.sub(" ", prose))
    if unquoted != untitled and (votes := word_counts(unquoted, codes)).total() >= _OWN_WORDS:
        return votes
    return votes if (votes := word_counts(untitled, codes)).total() >= 1 else word_counts(prose, codes)


def _frame(prose: str, codes: Sequence[str]) -> str | None:
    """The lines that introduce a draft and sign off are the reply's own voice, whatever language the draft is in."""
    lines = prose.strip().splitlines()
    if len(lines) < 3 or not lines[0].rstrip("* ").endswith((":", "：")):
        return None
    opening, closing = (word_counts(TITLE.sub(" ", line), codes) for line in (lines[0], lines[-1]))
    code = _leader(opening)
    return code if min(opening[code], closing[code]) >= FRAME_WORDS and _leader(closing) == code else None


def _leader(votes: Counter[str]) -> str:
    return max(votes, key=votes.__getitem__, default=UNDETERMINED)
