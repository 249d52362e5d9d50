"""The entry to tagging. `tag` checks the input, runs the chosen tagger, and applies the user's overrides last."""

import reprlib
from collections.abc import Iterable, Sequence

from canvas_core.errors import InputError, check_whole_characters
from canvas_core.tagging.catalogue import UNDETERMINED, Language, language, language_code
from canvas_core.tagging.segments import Segment, segment
from canvas_core.tagging.tags import Tagging, Verdict, Word, apply_overrides

TAGGERS = ("default", "paper", "unicode", "source-words", "oracle")
MAX_TEXT_CHARS = 100_000


def tag(
    text: str,
    source: str = "en",
    target: str | None = None,
    *,
    overrides: Iterable[Sequence[object]] = (),
    tagger: str = "default",
    source_question: str | None = None,
    target_question: str | None = None,
) -> Tagging:
    """Tags each word of a text as source, target or other. It needs no model.

    Args:
        text: The text to tag.
        source: The code of the source language.
        target: The code of the other language. By default it is detected.
        overrides: (start, end, tag) triples, by character, that replace the tagger's own tags.
        tagger: One of `TAGGERS`.
        source_question: The text wholly in the source language, for the taggers that need it.
        target_question: The text wholly in the target language, likewise.

    Example:
        tagging = tag("Who wrote 햄릿?")
        tagging.target  # "ko"
        [word.text for word in tagging.words if word.tag == "target"]  # ["햄릿"]
    """
    # Imported here so that importing the package costs neither numpy nor lingua.
    from canvas_core.tagging import arabizi
    from canvas_core.tagging.language_identification import identify_language

    _check_text(text, "text")
    source_language, target_language = _language_pair(source, target)
    segments = segment(text)
    if tagger == "default":
        pair = {source_language.code, target_language.code if target_language else None}
        if pair & {"ar", None}:
            segments = arabizi.with_whole_words(segments, expected="ar" in pair)
    verdict = _run(tagger, segments, source_language, target_language, source_question, target_question)
    words = apply_overrides(_words(text, segments, verdict), overrides, len(text))

    in_target = [piece for piece, word in zip(segments, words, strict=True) if word.tag == "target"]
    found = None
    if in_target:
        found = verdict.target or identify_language([piece for piece in in_target if piece.script], source_language)
    return Tagging(text, source_language.code, found, words, _note(source_language, target_language, found))


def _check_text(text: object, what: str) -> str:
    if not isinstance(text, str):
        raise InputError(f"The {what} must be a string, not {type(text).__name__}.")
    if not text.strip():
        raise InputError(f"The {what} is empty. Type some words.")
    if len(text) > MAX_TEXT_CHARS:
        raise InputError(f"The {what} has {len(text):,} characters; the limit is {MAX_TEXT_CHARS:,}. Split it.")
    return check_whole_characters(text, f"The {what}")


def _language_pair(source: str, target: str | None) -> tuple[Language, Language | None]:
    source_language = language(language_code(source))
    target_language = None if target is None else language(language_code(target))
    if source_language.code == UNDETERMINED:
        raise InputError(f'The source language cannot be "{UNDETERMINED}". Name a language.')
    if source_language == target_language:
        raise InputError(f"The source and the target language are both {source_language.name}. Change one of them.")
    return source_language, target_language


def _run(
    tagger: str,
    segments: list[Segment],
    source: Language,
    target: Language | None,
    source_question: str | None,
    target_question: str | None,
) -> Verdict:
    from canvas_core.tagging import baselines
    from canvas_core.tagging.default import judge

    if tagger not in TAGGERS:
        raise InputError(f"Unknown tagger {reprlib.repr(tagger)}. Choose one of: {', '.join(TAGGERS)}.")
    if tagger == "default":
        return judge(segments, source, target)

    def reference(question: str | None, name: str) -> str:
        if question is None:
            raise InputError(f'The "{tagger}" tagger needs the {name}. Give it, or choose another tagger.')
        return _check_text(question, name)

    words = [piece for piece in segments if piece.script]
    code = target.code if target else None
    if tagger == "unicode":
        return Verdict(code, baselines.by_script(words, source))
    if tagger == "source-words":
        return Verdict(code, baselines.by_source_words(words, source, reference(source_question, "source question")))
    # The paper is always told the target language, so the default tagger stands in when it is not given.
    code = code or judge(segments, source, None).target
    by_paper = baselines.by_script_and_lingua(words, source, language(code or UNDETERMINED))
    if tagger == "paper":
        return Verdict(code, by_paper)
    references = reference(source_question, "source question"), reference(target_question, "target question")
    return Verdict(code, baselines.by_both_references(words, *references, fallback=by_paper))


def _words(text: str, segments: list[Segment], verdict: Verdict) -> list[Word]:
    probabilities = iter(verdict.target_probabilities)
    words = []
    for piece in segments:
        span = text[piece.start : piece.end], piece.start, piece.end
        if piece.script:
            share = next(probabilities)
            words.append(Word(*span, "target" if share > 0.5 else "source", round(max(share, 1 - share), 3)))
        else:
            words.append(Word(*span, "other"))
    return words


def _note(source: Language, given: Language | None, found: str | None) -> str | None:
    from canvas_core.tagging.romanised import romanisations

    target = language(found) if found else given
    if not source.has_data:
        if target and not target.has_data:
            return f"Neither language has a word list, so only a change of script tells {source.name} from the target."
        return f"{source.name} has no word list, so it works as “not the target language”."
    if target is None or target.has_data or target.code in romanisations():
        return None
    if target.code == UNDETERMINED:
        return f"The target language has no word list or is not known, so it works as “not {source.name}”."
    return (
        f"{target.name} has no word list, so it works as “not the source language”: any word that is not {source.name}."
    )
