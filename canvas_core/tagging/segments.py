"""Cut a text into runs of letters in one script, and everything else."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import regex

# Python sorts a stack of marks in quadratic time. No language stacks more than 30 (Unicode's stream-safe format).
_MARK = r"[\p{M}\uff9e\uff9f]"  # the half-width kana sound marks count as letters, but normalise to marks
_TALL_STACK = regex.compile(rf"({_MARK}{{30}}){_MARK}++")
# A character with all that may compose with it: marks, and the vowels and finals of a Hangul syllable.
_CLUSTER = regex.compile(rf"\S(?:{_MARK}|[\u1160-\u11ff])*+|\s")

# Signs that draw faces, and seldom stand in a short remark in brackets.
_FEATURE = r"[_^¯°´`¬˘ˇ˙˚•‿⁀∀∇≖≦≧⊙⌐⌒─-◿★☆♡♥✧✿❛︶︿﹏＾＿｀｡ﾟ゜￣ωʖᴥᐛᗒᗕㅅ\u0300-\u036f]"
_ARM = r"[ノﾉヽヾゞシｼ彡ミつづっツง凸屮ლщшψΣσφᕕᕗᕙᕦᕤ٩۶وᐟmodbqp]"
_LIMBS = rf"(?:{_ARM}|[^\p{{L}}\p{{N}}\s()（）]){{0,4}}"
_BRACKETED = regex.compile(r"[(（ʕ༼][^()（）ʕʔ༼༽0-9\n]{1,16}+[)）ʔ༽]")
_LEFT_ARM = regex.compile(rf"(?r)(?<![\p{{L}}\p{{M}}]){_LIMBS}")
_RIGHT_ARM = regex.compile(rf"{_LIMBS}(?![\p{{L}}\p{{M}}])")
_HAS_FEATURE = regex.compile(rf"{_FEATURE}|\A.([・･·;；*＊=>.oO-]).{{1,3}}(?:\1|<).\Z|\A.[ツシ].\Z")
_MIRRORED_EYES = regex.compile(r"(\p{L})(?:[^\p{L}\s,、，/]|[Дд益ㅂ])\1")
_LETTERS = regex.compile(r"(?:\p{L}\p{M}*+){2,}")
_WORD = regex.compile(
    "|".join(
        rf"(?:[{scripts}]\p{{M}}*+){{2}}"
        for scripts in (
            *(r"A-Za-zÀ-ɏḀ-ỿ", r"\p{Cyrillic}", r"\p{Greek}", r"\p{Arabic}", r"\p{Hebrew}", r"가-힣", r"\p{Thai}"),
            r"\p{Han}\p{Hiragana}\p{Katakana}",
            r"\u0900-\u0dff",  # the scripts of India and Sri Lanka
        )
    )
)
_BARE = regex.compile(
    r"(?<![\p{L}\p{M}])(?:"
    r"(\p{L})[_‿﹏ωДд益▽∀ʖ]\1|[oO0][_.][oO0]"  # two eyes and a mouth
    r"|[>^•◕・´=]\p{L}[<^•◕・`=](?<!=.=|・[^ωㅅ]・|\^\p{Latin}\^)"
    r"|[ㅠㅜ]{2,}+|(?<=\p{Latin}[.,!?]* )[ツシッ](?=[ \t]*+(?:\n|\Z))"  # tears, and a smile that ends a line
    r")(?![\p{L}\p{M}])"
)
_MAY_BE_BARE = regex.compile(r"[_‿﹏ω益▽∀ʖ^•◕・´<ㅠㅜツシッ]|[Дд](?<![\u0400-\u04ff].)|[oO]\.[oO]")


# Letters of any further script are "Other": they stay together, and belong to no listed language.
SCRIPTS = (
    *("Latin", "Han", "Hangul", "Hiragana", "Katakana", "Devanagari", "Bengali", "Arabic", "Cyrillic", "Greek"),
    *("Hebrew", "Thai", "Tamil", "Telugu", "Gujarati", "Gurmukhi", "Armenian", "Georgian", "Ethiopic", "Khmer"),
    *("Kannada", "Lao", "Malayalam", "Myanmar", "Oriya", "Sinhala"),
)

_URL_TAIL = r"[[!-~]--[<>\"`]]*[A-Za-z0-9/=_#]"
# TeX. A formula with words in it (\text{apples}) is read piece by piece, and "$5 or $6" is no formula.
_TEX_COMMAND = r"\\(?:(?:begin|end|mathrm|operatorname)\{[A-Za-z*]{1,20}\}|[A-Za-z]++)"
_VARIABLES = r"(?:[A-Za-z\p{Greek}]{1,2}|[A-Z]{3,4}|(?<!(?:text|boxed)\{ ?)[a-z]{3})(?!\p{L})"
_FORMULA = rf"(?:{_TEX_COMMAND}|\\[^()\[\]A-Za-z]|{_VARIABLES}|[^\p{{L}}$\\]){{1,300}}+"
# Every unbounded repeat that can fail starts at a boundary or is capped, which keeps the scan linear.
_NOT_LANGUAGE = "|".join(
    [
        r"```(?s:.*?)```",
        r"(?<![A-Za-z])`[^`\n]{1,200}`",
        rf"\$\${_FORMULA}\$\$|\\[(\[]{_FORMULA}\\[)\]]",
        rf"(?<![0-9])\$(?![0-9.,]++\s++[A-Za-z]){_FORMULA}\$(?![A-Za-z0-9])",
        _TEX_COMMAND,
        r"<\|[!-{]{1,40}\|>",  # a typed control token
        r"</?[A-Za-z][A-Za-z0-9]{0,20}(?:\s[^<>=\n]{1,40}=[^<>\n]{1,200})?\s?/?>",  # an HTML tag
        r"&(?:[a-z]{2,6}|#[0-9]{2,6});",
        rf"(?i:[a-z]{{2,8}}://|www\.){_URL_TAIL}",
        r"(?<![A-Za-z0-9_.+\-])[A-Za-z0-9_.+\-]{1,64}+@[A-Za-z0-9\-]++(?:\.[A-Za-z0-9\-]++)+",
        r"(?<![A-Za-z0-9])@[A-Za-z0-9_]++",
        # A host or a file name. Endings that are also words ("es", "de", "in") are left out: people omit spaces.
        r"(?<![A-Za-z0-9_.\-])(?:[A-Za-z0-9_\-]++\.){1,6}"
        r"(?:com|org|net|edu|gov|io|co\.[a-z]{2}|py|js|json|txt|csv|pdf|html|md|exe|png|jpg|cpp|yaml|toml)"
        rf"(?![\p{{Latin}}0-9])(?:/{_URL_TAIL})?",
        r"(?<![A-Za-z0-9_.])[A-Za-z_][A-Za-z0-9_.]*+\((?!e?[sn]\))[A-Za-z0-9_.'\"=,]?\)",  # a call
        r"(?<![A-Za-z0-9_.])[A-Za-z_][A-Za-z0-9_]*+(?:\.[A-Za-z_][A-Za-z0-9_]*+)++(?=\()",  # a method
        r"(?<![A-Za-z0-9_.])(?:print|len|range|int|str|sum|sorted|printf)\([!-'*-~]{0,80}\)",
        r"(?<![A-Za-z0-9_])_*+[A-Za-z0-9]++(?:_++[A-Za-z0-9]++)+_*+",  # snake_case
        r"(?<![A-Za-z0-9])[a-z]{3,}+(?:[A-Z][a-z]++)++(?!\p{Latin})",  # camelCase, but not iPhone
        r"(?<![A-Za-z0-9])[A-Za-z][A-Za-z0-9]*+(?:\[[a-z0-9:\-]{1,3}\]|\+\+|(?:[=+*<>]=?|::|->)[A-Za-z0-9]{1,2}\b)",
        r"\p{Default_Ignorable_Code_Point}",  # some invisible fillers count as letters
        r"[:;=]-?[DPpOoSs](?![\p{L}\p{N}])",  # an emoticon
        r"[0-9#*]\ufe0f?\u20e3",  # a keycap emoji
        # A number, with its ordinal or unit: 21st, 1990s, 5km, B52.
        r"[A-Za-z]?[0-9]++(?:[.,:][0-9]++)*+"
        r"(?:(?:[A-Za-z]{1,2}[0-9]++)*+(?:st|nd|rd|th|er|[kcm][mgb]|[A-Z]{2}|[A-Za-zºª])?(?!\p{Latin}))?",
        r"\p{N}++",
    ]
)


# Punctuation that is part of a word's spelling: don't, col·lecció, oʻzbek, צה״ל, ինչո՞ւ.
_JOINER = r"(?:['’ʼʻ׳״՛՜՞]|(?<=[lL])[·‧∙•](?=[lL])|(?<=[oOgG])‘|(?<=\p{Hebrew})\"(?=\p{Hebrew}{1,2}\b))"


def without_tall_stacks(text: str) -> str:
    """Cuts any stack of marks down to 30, so that the text is quick to normalise."""
    return text if len(text) <= 30 or text.isascii() else _TALL_STACK.sub(r"\1", text)


def composed(text: str) -> str:
    return unicodedata.normalize("NFC", without_tall_stacks(text))


def composed_with_offsets(text: str) -> tuple[str, Sequence[int]]:
    """The composed text, and for each of its offsets, its end included, the offset in `text`."""
    if composed(text) == text:
        return text, range(len(text) + 1)
    clusters, offsets = [], []
    for found in _CLUSTER.finditer(text):
        start, end = found.span()
        clusters.append(cluster := composed(found[0]))
        offsets += [start, *(max(end - left, start + 1) for left in range(len(cluster) - 1, 0, -1))]
    return "".join(clusters), [*offsets, len(text)]


def faces(text: str) -> list[range]:
    """Finds the faces that are drawn with letters and signs, such as (^ω^), and gives the offsets that each covers."""
    spans = [range(*found.span()) for found in _BARE.finditer(text)] if _MAY_BE_BARE.search(text) else []
    for found in _BRACKETED.finditer(text):
        if _is_face(found[0]):
            start, end = found.span()
            left = _LEFT_ARM.match(text, max(start - 6, 0), start)
            right = _RIGHT_ARM.match(text, end)
            spans.append(range(left.start() if left else start, right.end() if right else end))
    return spans


def _is_face(bracketed: str) -> bool:
    if any(len(run) > 5 or _WORD.search(run) for run in _LETTERS.findall(bracketed)):
        return False
    return bool(_HAS_FEATURE.search(bracketed) or _MIRRORED_EYES.search(bracketed))


def _run_of(letters: str) -> str:
    inside = rf"[{letters}\p{{M}}\u200c\u200d\xad--[\ufe0f\u20e3]]"
    return rf"{letters}{inside}*+(?:{_JOINER}{letters}{inside}*+)*+"


def _letters_of(script: str) -> str:
    # Script extensions keep the kana length mark and the Arabic tatweel inside their words.
    return rf"[\p{{L}}&&\p{{Script_Extensions={script}}}]"


_OTHER_LETTERS = r"[\p{L}--[\p{Common}\p{Inherited}" + "".join(rf"\p{{Script={name}}}" for name in SCRIPTS) + "]]"
_SEGMENT = regex.compile(
    r"(?=\S)(?:"
    + "|".join(
        [
            r"(?P<Latin>[A-Z]?[a-zà-öø-ÿ]++(?=[ ,]))",  # most words, which need not be held against all the rest
            rf"(?=[!-~\p{{N}}\p{{Default_Ignorable_Code_Point}}])(?:{_NOT_LANGUAGE})",
            # An elided article is a word of its own, since the next may be in another language: "l'engineer".
            r"(?P<Latin>(?i:[cdjlmnst]|qu|dell|nell|all)['’](?=(?i:[aeiouyhàâéèêîôœ])\p{Latin}))",
            r"[[!-~]--[A-Za-z]](?=[ -~])",  # most punctuation, which needs no further check either
            *(rf"(?P<{script}>(?=\p{{Script={script}}}){_run_of(_letters_of(script))})" for script in SCRIPTS),
            rf"(?P<Other>{_run_of(_OTHER_LETTERS)})",
            r"\p{Regional_Indicator}{2}",
            # One symbol or emoji, with its marks, skin tone, flag tags and joined parts.
            r"[^\s\x1c-\x1f](?:[\p{M}\p{Emoji_Modifier}\U000e0020-\U000e007f]|\u200d\p{Extended_Pictographic}?)*+",
        ]
    )
    + ")",
    regex.VERSION1,
)
_UNWRITTEN = regex.compile(r"[\s\xad\u200d\u0640\u064b-\u065f\u0670\u0591-\u05c7]|(?<=\p{Cyrillic})\u0301")
_ONE_SPELLING = str.maketrans("’ʼʻ‘׳״‧∙•", "'''''\"···")


class Segment(NamedTuple):
    text: str  # composed, so it may be shorter than the span
    start: int
    end: int
    script: str | None  # None for numbers, punctuation, emoji, URLs and code


def segment(text: str) -> list[Segment]:
    """Ordered spans that cover every character but white space."""
    text, offsets = composed_with_offsets(text)
    drawn = {offset for face in faces(text) for offset in face}
    pieces = []
    for found in _SEGMENT.finditer(text):
        start, end = found.span()
        if offsets[start] < offsets[end]:
            script = None if start in drawn and end - 1 in drawn else found.lastgroup
            pieces.append(Segment(found[0], offsets[start], offsets[end], script))
    if {len(piece.text) for piece in pieces if piece.script == "Greek"} == {1}:
        # With no Greek word around them, π and α are symbols.
        return [piece._replace(script=None) if piece.script == "Greek" else piece for piece in pieces]
    return pieces


def capitals(words: Sequence[Segment]) -> list[bool]:
    """Says which words have a capital that may mark a name. Where all are in capitals, none has."""
    shouted = len(words) > 2 and all(word.text.isupper() for word in words)
    return [not shouted and word.text[0].isupper() for word in words]


def fold(word: str) -> str:
    """The form that word lists use: one case, one apostrophe, composed accents, no optional vowel marks."""
    if word.isascii():
        return word.lower()
    folded = unicodedata.normalize("NFKC", without_tall_stacks(word)).replace("İ", "i").casefold()
    folded = folded.translate(_ONE_SPELLING)
    return _UNWRITTEN.sub("", folded) or word
