"""What earlier releases stored, brought to today's form as it is read. No other code knows of an old format.

Each function takes parsed JSON, which may be damaged, and leaves what it cannot read for the reader to refuse.
"""

from typing import Any


def manifest(saved: dict[str, Any]) -> dict[str, Any]:
    """The manifest of a run of any kind."""
    return _with_judge(saved)


def _with_judge(saved: dict[str, Any]) -> dict[str, Any]:
    """Cross-turn runs once named their judge only among the settings."""
    settings = saved.get("settings")
    if "judge" not in saved and isinstance(settings, dict) and settings.get("judge"):
        return saved | {"judge": {"model": settings["judge"]}}
    return saved
