"""The parts of a text that say which language its writer speaks, without reasoning, code, links and quotations."""

import regex

from canvas_core.measures.reasoning import without_reasoning
from canvas_core.tagging.normalisation import composed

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
# Code that came without a fence, by how its lines open or end.
_CODE_LINE = regex.compile(
    r"^[ \t]*+(?:"
    r"(?:def|class) \w++(?:\(.*)?:|(?:from [\w.]++ )?import [\w.]++(?:(?:, | as )\w++)*+;?|#include.*"
    r"|SELECT .*|(?:const|let|var) \w++ =.*|[\w.]++ [+\-]?= [!-~]++|(?=[ -~]*?[=(])[ -~]++(?<=[;{])"
    r")[ \t]*+$",
    regex.MULTILINE,
)
_PHRASE = regex.compile(r"[\p{L}\p{M}][,!]? \p{L}|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}]{2}")
_OPENS_JSON = regex.compile(r'\s*+(?:```(?i:json)?)?[\s\[]*+\{\s*+"')
# With the colon that makes it a key. The last may be cut off.
_JSON_STRING = regex.compile(r'"((?:[^"\\\n]|\\.)*+)(?:"(\s*+:)?)?')
_JSON_ESCAPE = regex.compile(r"\\(?:u([0-9a-fA-F]{4})|.)")


def prose_of(text: str) -> str:
    """Without reasoning, fenced code and links."""

    def kept(block: regex.Match[str]) -> str:
        return f"\n{block['body']}\n" if block["kind"].lower() in _PROSE_KINDS else "\n"

    whole = text.encode(errors="replace").decode()
    return composed(_URL.sub(" ", _FENCED.sub(kept, without_reasoning(whole))))


def own_words(text: str) -> str:
    """The prose without lines of code and without what it quotes. A text that is nothing but JSON has its strings read,
    and one that is hardly more than a quotation is read whole."""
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
