"""Share links. The request is in the URL's fragment, which no server sees, limits or has to remember."""

import json
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode

from canvas_core import InputError, Request, Steering, migrations
from canvas_core.methods.catalogue import check_recommender
from ui.hosting.methods import built_in

LINK_VERSION = 1
_SHORT_NAMES = {"question": "q"}


def fragment(request: Request, methods: Sequence[str] = ()) -> str:
    """Gives a link's fragment, with the settings that differ from the defaults and any recommender in use.

    A link's version therefore also fixes the defaults.
    """
    values = request.model_dump(exclude_defaults=True)
    if request.recommend:
        values["recommender"] = request.recommender
    values |= values.pop("steering", {})
    if "overrides" in values:
        values["overrides"] = json.dumps(values["overrides"], separators=(",", ":"))
    if methods:
        values["methods"] = " ".join(methods)
    return "#" + urlencode({"v": LINK_VERSION} | {_SHORT_NAMES.get(name, name): each for name, each in values.items()})


def read_fragment(text: str) -> Request | None:
    """The request in a link, or None if the fragment is not a share link."""
    values: dict[str, Any] = migrations.link(dict(parse_qsl(text.removeprefix("#"))))
    if "q" not in values:
        return None
    if values.pop("v", "1") != str(LINK_VERSION):
        raise InputError("This link was made by a newer CANVAS Lab. Upgrade this one to open it.")
    if _cut_in_a_character(text):
        raise InputError("This link is damaged: it is cut off inside a character. Copy the whole link again.")
    values["question"] = values.pop("q")
    try:
        built_in(values.pop("methods", "").split())
        overrides = json.loads(values.pop("overrides", "[]"))
        steering = Steering(**{name: values.pop(name) for name in Steering.model_fields if name in values})
        values.update(steering=steering, overrides=overrides)
        request = Request(**values)
        check_recommender(request.recommender)
        if request.temperature:
            raise InputError("It asks for sampling, and the page's answers are greedy.")
        return request
    except json.JSONDecodeError:
        raise InputError("This link is damaged: its word tags are cut off. Copy the whole link again.") from None
    except InputError as error:
        raise InputError(f"This link cannot be opened. {error}") from None


def methods_in(text: str) -> tuple[str, ...]:
    """The built-in methods that a link adds."""
    return built_in(dict(parse_qsl(text.removeprefix("#"))).get("methods", "").split())


def _cut_in_a_character(text: str) -> bool:
    try:
        unquote(text, errors="strict")
    except UnicodeDecodeError:
        return True
    return re.search(r"%[0-9A-Fa-f]?$", text) is not None
