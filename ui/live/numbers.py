"""A number as people type it into a setting."""

import re
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from canvas_core import InputError

# Not "1,000", which may as well be a thousand.
_DECIMAL_COMMA = re.compile(r"[+-]?(0?,\d+|\d+,(\d{1,2}|\d{4,}))")


def read_number(value: Any, label: str, field: FieldInfo) -> Any:
    """Checked by the request's own `field`, with an error that names the box by its label."""
    text = str(value).strip()
    if _DECIMAL_COMMA.fullmatch(text):
        text = text.replace(",", ".")
    kind: Any = field.rebuild_annotation()
    try:
        return TypeAdapter(kind, config=ConfigDict(allow_inf_nan=False)).validate_python(text)
    except ValidationError as error:
        rule = error.errors()[0]["msg"].removeprefix("Input should be ").partition(",")[0]
        rule = rule.replace("valid integer", "whole number").replace("valid number", "number")
        raise InputError(f"“{label}” must be {rule}. Change it under Settings.") from None
