r"""Faces drawn with letters, such as ¯\_(ツ)_/¯ and ಠ_ಠ. Their letters are in no language."""

import regex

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


def faces(text: str) -> list[range]:
    """The offsets that each face covers."""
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
