"""Ending a reply at a client's stop text, which may be spread over several tokens."""

from collections.abc import Sequence


def stop_at(text: str, stops: Sequence[str]) -> int | None:
    return min((found for stop in stops if (found := text.find(stop)) >= 0), default=None)


def settled(text: str, stops: Sequence[str]) -> str:
    """An unfinished reply without an ending that may yet become a stop text, or a whole character."""
    text = text.rstrip("\ufffd")
    for start in range(max(0, len(text) - max(map(len, stops), default=0)), len(text)):
        if any(stop.startswith(text[start:]) for stop in stops):
            return text[:start]
    return text
