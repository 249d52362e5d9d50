"""A text's own prose, apart from the code, links and quotations in it."""

import regex

from canvas_core.tagging.segments import composed

GAP = "…"  # stands where something was taken out

# A reply may be cut off inside a block of code.
_FENCED = regex.compile(r"(```|~~~)[ \t]*+(?P<kind>[\w+#-]*+)(?P<body>.*?)(?:\1|\Z)", regex.DOTALL)
_PROSE_KINDS = ("text", "txt", "plaintext", "markdown", "md")
_URL = regex.compile(r"(?i:https?://|www\.)[^\s<>()（），。\p{Han}]*+")
# Quoted lines, quotations of any length, and titles.
_QUOTED = regex.compile(
    r'^ {0,3}>.*|"[^"\n]++"|“[^“”\n]++”|„[^“”\n]++[“”]|«[^«»\n]++»|»[^«»\n]{1,120}+«'
    r"|《[^》\n]{1,120}+》|「[^」\n]{1,120}+」|『[^』\n]{1,120}+』|‘[^‘’\n]{1,120}+’(?!\p{L})"
    r"|'(?<!\p{L}.)[^'\n]{1,120}+'(?!\p{L})|\*(?<![*\p{L}].)(?=\S)[^*\n]{1,120}+\*(?!\*)",
    regex.MULTILINE,
)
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


def split_prose(text: str) -> tuple[str, str]:
    """Gives the text's own prose, and what it quotes. Code and links are in neither.

    The prose of a text that is nothing but JSON is its strings. One that is hardly more than a quotation is kept whole.
    """
    prose = _CODE_LINE.sub("", _without_code(text))
    if _PHRASE.search(unquoted := _QUOTED.sub(f" {GAP} ", prose)):
        return unquoted, "\n".join(quotation[1:] for quotation in _QUOTED.findall(prose))
    if _OPENS_JSON.match(text):
        strings = (found[1] for found in _JSON_STRING.finditer(text) if not found[2])
        return _without_code(_JSON_ESCAPE.sub(lambda code: chr(int(code[1] or "20", 16)), "\n".join(strings))), ""
    return prose, ""


def _without_code(text: str) -> str:
    def kept(block: regex.Match[str]) -> str:
        return f"\n{block['body'] if block['kind'].lower() in _PROSE_KINDS else GAP}\n"

    whole = text.encode(errors="replace").decode().replace("\xa0", " ")
    return composed(_URL.sub(" ", _FENCED.sub(kept, whole)))
