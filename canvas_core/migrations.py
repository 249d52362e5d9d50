"""What earlier releases stored, brought to today's form as it is read. No other code knows of an old format.

Each function takes parsed JSON, which may be damaged, and leaves what it cannot read for the reader to refuse.
"""

from typing import Any

_FIRST_RECOMMENDER = "restate"  # the default of release 0.1.0


def manifest(saved: dict[str, Any]) -> dict[str, Any]:
    """The manifest of a run of any kind."""
    saved = _with_judge(saved)
    return saved if "kind" in saved else _with_recommender(saved, "settings")


def result(saved: dict[str, Any]) -> dict[str, Any]:
    """What `Comparison.to_dict` gave."""
    return _with_recommender(saved, "request")


def link(values: dict[str, str]) -> dict[str, str]:
    """The fields of a share link. The page has always written `v`, and once left out its default recommender."""
    return {"recommender": _FIRST_RECOMMENDER} | values if {"v", "recommend"} <= values.keys() else values


def _with_recommender(saved: dict[str, Any], key: str) -> dict[str, Any]:
    settings = saved.get(key)
    return saved | {key: {"recommender": _FIRST_RECOMMENDER} | settings} if isinstance(settings, dict) else saved


def _with_judge(saved: dict[str, Any]) -> dict[str, Any]:
    """Cross-turn runs once named their judge only among the settings."""
    settings = saved.get("settings")
    if "judge" not in saved and isinstance(settings, dict) and settings.get("judge"):
        return saved | {"judge": {"model": settings["judge"]}}
    return saved
