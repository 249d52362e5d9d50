"""Which language a reply is written in, from word lists and scripts. It needs no model."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import regex

from canvas_core.errors import InputError
from canvas_core.tagging.catalogue import UNDETERMINED, catalogue, language, language_code
from canvas_core.tagging.language_identification import prior_cost
from canvas_core.tagging.likelihoods import Likelihoods, languages_in
from canvas_core.tagging.passage import writing
from canvas_core.tagging.segments import Segment, fold, segment
from canvas_core.tagging.tagger import MAX_TEXT_CHARS

# Nats of evidence that a sentence needs to be in a language that is not a candidate, or not in its own script.
OUTSIDER_COST = 8.0
# And to be in another language than the text as a whole.
SWITCH_COST = 5.0
# The most that one word can count against a language, so that one rare term cannot decide a sentence.
WORD_CAP = 7.0
# In scripts without spaces, the words that one character stands for.
_WORDS_PER_CHARACTER = {"Han": 0.6, "Hiragana": 0.3, "Katakana": 0.3, "Thai": 0.25, "Khmer": 0.25, "Lao": 0.25}
# Capitalised words are often names, which say little about the language around them.
_NAME_WEIGHT = 0.3
# The words that an opening and a closing each need, to speak for a draft in another language between them.
_FRAME_WORDS = 6
# The words that must stand outside long quotations before those are left out like titles.
_OWN_WORDS = 25
# Below this share of letters, a word or two are strays among digits and signs.
_LETTER_SHARE = 0.05

# A reply may be cut off inside a block of code.
_FENCED = regex.compile(r"(```|~~~)[ \t]*+(?P<kind>[\w+#-]*+)(?P<body>.*?)(?:\1|\Z)", regex.DOTALL)
_PROSE_KINDS = ("text", "txt", "plaintext", "markdown", "md")
_THINKING = regex.compile(r"\A\s*+<think>.*?(?:</think>|\Z)", regex.DOTALL)
_URL = regex.compile(r"(?i:https?://|www\.)[^\s<>()（），。\p{Han}]*+")
_TITLE = regex.compile(
    r'"[^"\n]{1,120}+"|“[^“”\n]{1,120}+”|„[^“”\n]{1,120}+[“”]|«[^«»\n]{1,120}+»|»[^«»\n]{1,120}+«'
    r"|《[^》\n]{1,120}+》|「[^」\n]{1,120}+」|『[^』\n]{1,120}+』|‘[^‘’\n]{1,120}+’(?!\p{L})"
    r"|(?<!\p{L})'[^'\n]{1,120}+'(?!\p{L})|(?<![*\p{L}])\*(?=\S)[^*\n]{1,120}+\*(?!\*)"
)
_QUOTATION = regex.compile(r'"[^"\n]++"|“[^“”\n]++”|„[^“”\n]++[“”]|«[^«»\n]++»')
_LETTER = regex.compile(r"\p{L}")
_SENTENCE_END = regex.compile(r"(?<=\n|[.!?؟।:]\s|[。！？：])")


def reply_language(text: str, candidates: Iterable[str] | None = None) -> str | None:
    """The candidate that most of `text` is in, or None if it has no words or is in some other language.

    Code, URLs and quoted titles are left out. Without candidates, every language of the tagger is one.
    """
    if not isinstance(text, str):
        raise InputError(f"The reply must be text, not {type(text).__name__}.")
    if len(text) > MAX_TEXT_CHARS:
        raise InputError(f"The reply has {len(text):,} characters; the limit is {MAX_TEXT_CHARS:,}. Shorten it.")
    if isinstance(candidates, str):
        raise InputError(f'The candidates must be a list of languages, such as ["en", "de"], not {candidates[:20]!r}.')
    # Scores tie only where nothing tells languages apart, and then the order given must not decide.
    codes = list(catalogue()) if candidates is None else sorted(set(map(language_code, candidates)))
    prose = _prose(text.encode(errors="replace").decode())
    votes = _own_votes(prose, codes)
    if votes.total() < 3 and len(_LETTER.findall(prose)) < _LETTER_SHARE * len(prose.strip()):
        return None
    best = _frame(prose, codes) or _leader(votes)
    return best if best in codes and best != UNDETERMINED else None


def _own_votes(prose: str, codes: Sequence[str]) -> Counter[str]:
    """Without what is quoted, unless the reply is little else."""
    untitled = _TITLE.sub(" ", prose)
    unquoted = _TITLE.sub(" ", _QUOTATION.sub(" ", prose))
    if unquoted != untitled and (votes := _votes(unquoted, codes)).total() >= _OWN_WORDS:
        return votes
    return votes if (votes := _votes(untitled, codes)).total() >= 1 else _votes(prose, codes)


def _frame(prose: str, codes: Sequence[str]) -> str | None:
    """The lines that introduce a draft and sign off are the reply's own voice, whatever language the draft is in."""
    lines = prose.strip().splitlines()
    if len(lines) < 3 or not lines[0].rstrip("* ").endswith((":", "：")):
        return None
    opening, closing = (_votes(_TITLE.sub(" ", line), codes) for line in (lines[0], lines[-1]))
    code = _leader(opening)
    return code if min(opening[code], closing[code]) >= _FRAME_WORDS and _leader(closing) == code else None


def _leader(votes: Counter[str]) -> str:
    return max(votes, key=votes.__getitem__, default=UNDETERMINED)


def _prose(text: str) -> str:
    def kept(block: regex.Match[str]) -> str:
        return f"\n{block['body']}\n" if block["kind"].lower() in _PROSE_KINDS else "\n"

    return _URL.sub(" ", _FENCED.sub(kept, _THINKING.sub("", text)))


def _votes(text: str, codes: Sequence[str]) -> Counter[str]:
    """About how many words are in each language. Within a sentence, the words of one script vote together."""
    by_script: dict[str, list[list[Segment]]] = {}
    for script, words in _runs(text):
        by_script.setdefault(script, []).append(words)
    votes: Counter[str] = Counter()
    for script, runs in by_script.items():
        for run, code in zip(runs, _languages(runs, script, codes), strict=True):
            weight = sum(_weight(word, first=index == 0) for index, word in enumerate(run))
            votes[code] += weight  # type: ignore[assignment]  # Counter takes fractions, though its type says not
    return votes


def _runs(text: str) -> Iterator[tuple[str, list[Segment]]]:
    for sentence in _SENTENCE_END.split(text):
        runs: dict[str, list[Segment]] = {}
        for word in segment(sentence):
            if word.script:
                runs.setdefault(writing(word.script), []).append(word)
        yield from runs.items()


def _weight(word: Segment, *, first: bool) -> float:
    if word.script in _WORDS_PER_CHARACTER:
        return len(word.text) * _WORDS_PER_CHARACTER[word.script]
    return _NAME_WEIGHT if word.text[0].isupper() and not first else 1.0


def _languages(runs: Sequence[Sequence[Segment]], script: str, codes: Sequence[str]) -> list[str]:
    listed = languages_in(script)
    writers = [code for code in codes if script in language(code).scripts]
    if script == "Han":
        # Kana make a sentence Japanese, and with it its neighbours that happen to have none.
        kana = [any(word.script != "Han" for word in run) for run in runs]
        chinese = "ja" if 2 * sum(kana) >= len(runs) else "zh" if "zh" in codes or not writers else writers[0]
        return ["ja" if has_kana else chinese for has_kana in kana]
    if len(listed) < 2:
        return [next((code for code in (*listed, *writers) if code in codes), UNDETERMINED)] * len(runs)
    table = Likelihoods([fold(word.text) for run in runs for word in run], script)
    # A candidate with no list of its own is scored by the row for any such language.
    unlisted = writers if len(codes) < len(catalogue()) else []
    rivals = list(dict.fromkeys([*listed, *unlisted]))
    scores = table.as_word[[table.row(code) for code in rivals]]
    weights = [_NAME_WEIGHT if at and word.text[0].isupper() else 1 for run in runs for at, word in enumerate(run)]
    scores = np.maximum(scores - scores.max(axis=0), -WORD_CAP) * weights
    # English turns up in every text, so it gets no head start here.
    costs = np.array([max(prior_cost(code), 0) + OUTSIDER_COST * (code not in writers) for code in rivals])
    by_run = np.add.reduceat(scores, np.cumsum([0, *map(len, runs)])[:-1], axis=1) - costs[:, None]
    by_run[(scores.sum(axis=1) - costs).argmax()] += SWITCH_COST
    return [rivals[index] for index in by_run.argmax(axis=0)]
