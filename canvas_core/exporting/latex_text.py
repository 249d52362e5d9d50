"""Any text as LaTeX that every engine compiles, with no package."""

import unicodedata

import regex
from fontTools import unicodedata as scripts  # type: ignore[import-untyped]

# What pdfLaTeX's own fonts cannot set. Unless the document defines these first, the characters' numbers are shown.
DEFINITIONS = r"\providecommand{\canvastext}[4]{{\ttfamily #4}}"

_SPECIAL = {
    **{each: f"\\{each}" for each in "#$%&_{}"},
    # After a line's end, these would be read as its arguments.
    **{each: f"{{{each}}}" for each in "[]*"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", '"': r"\texttt{\char34}", "`": r"\textasciigrave{}"},
    **{"‘": r"\textquoteleft{}", "’": r"\textquoteright{}", "“": r"\textquotedblleft{}", "”": r"\textquotedblright{}"},
    **{"–": r"\textendash{}", "—": r"\textemdash{}", "…": r"\dots{}", "\u200b": r"\allowbreak{}"},
    **{"¿": r"\textquestiondown{}", "¡": r"\textexclamdown{}", "ı": r"\i{}", "ß": r"\ss{}"},
    **{"æ": r"\ae{}", "Æ": r"\AE{}", "œ": r"\oe{}", "Œ": r"\OE{}"},
    **{"ø": r"\o{}", "Ø": r"\O{}", "ł": r"\l{}", "Ł": r"\L{}"},
    **{"−": "$-$", "×": r"$\times$", "÷": r"$\div$", "±": r"$\pm$", "·": r"$\cdot$", "²": "$^2$"},
    **{"≥": r"$\geq$", "≤": r"$\leq$", "→": r"$\rightarrow$", "←": r"$\leftarrow$"},
}
_SYMBOLS = {"α": "alpha", "γ": "gamma", "η": "eta", "κ": "kappa", "μ": "mu", "ρ": "rho", "χ": "chi", "Δ": "Delta"}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327", "`'^~=u.\"rHvdc", strict=True)
)
# Noto's names for the scripts that have no font of their own name.
_FONTS = {
    **dict.fromkeys(("Latn", "Grek", "Cyrl", "Zyyy", "Zinh", "Zzzz"), "Noto Sans"),
    **{"Hani": "Noto Sans CJK SC", "Hira": "Noto Sans CJK JP", "Kana": "Noto Sans CJK JP", "Hang": "Noto Sans CJK KR"},
}
# A Greek letter by itself is a symbol. Beside another, it is in a word.
_SYMBOL = regex.compile(rf"(?<!\p{{Greek}})[{''.join(_SYMBOLS)}](?![\p{{Greek}}\p{{M}}])")
# Long names, and the scripts that are written without spaces.
_LONG_WORD = regex.compile(r"[!-~]{15,}|[\p{Han}\p{Hira}\p{Kana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{9,}")
_BREAK = regex.compile(r"[^-/_]{0,11}[-/_]|\X{12}")


def code_points(text: str) -> str:
    return " ".join(f"U+{ord(each):04X}" for each in text)


def escaped(text: str, most: int = 200) -> str:
    """On one line, and cut off after `most` characters, since TeX has limits of its own."""
    text = " ".join(unicodedata.normalize("NFC", text).split())
    text = text if len(text) <= most else text[: most - 1] + "…"
    pieces: list[tuple[str | None, str]] = []  # each a script with its text, or None with LaTeX
    for found in regex.finditer(r"\X", text):
        cluster = found[0]
        latex = f"$\\{_SYMBOLS[cluster]}$" if _SYMBOL.match(text, found.start()) else _latin(cluster)
        script = scripts.script(cluster[0]) if latex is None else None
        # Words of one script stay together, so that those from right to left keep their order.
        if script and len(pieces) > 1 and (pieces[-2][0], pieces[-1]) == (script, (None, " ")):
            pieces.pop()
            cluster = f" {cluster}"
        if script and pieces and pieces[-1][0] == script:
            pieces[-1] = script, pieces[-1][1] + cluster
        else:
            pieces.append((script, cluster if latex is None else latex))
    latex = "".join(_foreign(script, each) if script else each for script, each in pieces)
    # TeX would join two hyphens, apostrophes or commas into another sign.
    return regex.sub(r"([-',])(?=\1)", r"\1{}", latex)


def breakable(text: str, most: int = 200) -> str:
    """For a paragraph, where a long name has no space to break at."""
    return escaped(_LONG_WORD.sub(lambda word: _BREAK.sub("\\g<0>\u200b", word[0]), text[: 2 * most]), most)


def _latin(cluster: str) -> str | None:
    if cluster in _SPECIAL:
        return _SPECIAL[cluster]
    letter, *marks = list(unicodedata.normalize("NFD", cluster))
    if not marks:
        return letter if " " <= cluster <= "~" else None
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return None


def _foreign(script: str, text: str) -> str:
    numbers = code_points(text.replace(" ", ""))
    # Characters that TeX obeys, or that nothing draws.
    if regex.search(r"[[!-~\p{C}]--[\u200c\u200d]]", text, regex.V1):
        return f"\\texttt{{{numbers}}}"
    font = _FONTS.get(script) or f"Noto Sans {scripts.script_name(script)}"
    direction = scripts.script_horizontal_direction(script, "LTR")
    return f"\\canvastext{{{font}}}{{{direction}}}{{{text}}}{{{numbers}}}"
