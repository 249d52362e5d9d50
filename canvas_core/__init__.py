"""CANVAS Lab's public API. Importing it is cheap: torch loads only when `Lab` is first used."""

from typing import TYPE_CHECKING, Any

from canvas_core.errors import InputError, ModelError
from canvas_core.result import Comparison
from canvas_core.settings import Request, Steering
from canvas_core.tagging import tag

if TYPE_CHECKING:
    from canvas_core.conversation.language import reply_language
    from canvas_core.lab import Lab

__all__ = ["Comparison", "InputError", "Lab", "ModelError", "Request", "Steering", "reply_language", "tag"]


def __getattr__(name: str) -> Any:
    if name == "Lab":
        from canvas_core.lab import Lab

        return Lab
    if name == "reply_language":
        from canvas_core.conversation.language import reply_language

        return reply_language
    raise AttributeError(f"module 'canvas_core' has no attribute {name!r}")
