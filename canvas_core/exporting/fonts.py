"""Fonts for labels in any script. matplotlib brings DejaVu Sans, and the rest must be on this machine."""

import logging
from functools import cache

from matplotlib import font_manager

from canvas_core.exporting.latex_text import code_points

log = logging.getLogger(__name__)

_DEFAULT = "DejaVu Sans"


def families_for(text: str) -> list[str]:
    return list(dict.fromkeys([_DEFAULT, *filter(None, map(_family_with, sorted(set(text))))]))


def drawable(text: str) -> str:
    """A character that no font has is spelled out, since an empty box would hide which it was."""
    return "".join(each if each == "\n" or _family_with(each) else f"[{code_points(each)}]" for each in text)


@cache
def _family_with(character: str) -> str | None:
    if character < " " or "\x7f" <= character < "\xa0":
        return None
    for family in _families():
        if font_manager.get_font(_families()[family]).get_char_index(ord(character)):
            return family
    log.warning("No font here has %s, so figures show its number. Noto's fonts have most.", code_points(character))
    return None


@cache
def _families() -> dict[str, str]:
    """With their files. Upright ones, those without serifs first. Last Resort has a box for every character."""
    fonts = font_manager.fontManager.ttflist
    files = {font.name: font.fname for font in fonts if (font.weight, font.style) == (400, "normal")}
    usable = (name for name in files if "lastresort" not in name.lower().replace(" ", ""))
    ranked = sorted(usable, key=lambda name: (name != _DEFAULT, "Sans" not in name, "Noto" not in name, name))
    return {name: files[name] for name in ranked}
