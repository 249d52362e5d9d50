"""The questions that run on one click. `python -m ui.examples [MODEL]` stores their results."""

import json
import sys
import tomllib
from dataclasses import dataclass
from functools import cache
from typing import Any

from canvas_core import Comparison
from canvas_core.data_files import ASSETS, PRECOMPUTED
from canvas_core.engine.presets import PRESETS
from canvas_core.insight.results import Sweep

_STORED = PRECOMPUTED / "examples.jsonl"
_STORED_SWEEP = PRECOMPUTED / "example-sweep.json"


@dataclass(frozen=True)
class PageExample:
    language: str
    frame: str  # "source" or "target": whose grammar the question has
    question: str
    source_question: str
    target_question: str
    other_frame: str
    gold: str
    effect: str | None = None  # "fix" or "break", as seen on `seen_on`
    seen_on: str | None = None

    @property
    def texts(self) -> dict[str, str]:
        """The example's texts, by their names in a request."""
        names = ("question", "source_question", "target_question", "other_frame", "gold")
        return {name: getattr(self, name) for name in names}


@cache
def examples() -> tuple[PageExample, ...]:
    entries = tomllib.loads((ASSETS / "examples.toml").read_text("utf-8"))["example"]
    return tuple(PageExample(**entry) for entry in entries)


@cache
def stored_results() -> dict[str, Comparison]:
    """The examples' stored results by question, for a page whose model is not there yet."""
    results = (Comparison.from_dict(json.loads(line)) for line in _STORED.read_bytes().splitlines())
    return {result.question: result for result in results}


def opening_result() -> Comparison:
    """The result that the page opens on."""
    return stored_results()[examples()[0].question]


@cache
def opening_sweep() -> Sweep:
    """That result's sweep, so that α can be dragged before any model is there."""
    return Sweep.model_validate_json(_STORED_SWEEP.read_bytes())


def _store(model: str = next(iter(PRESETS))) -> None:
    from canvas_core import Lab

    lab = Lab.load(model, "float32")
    lab.network.finish_packing()
    as_on_page: dict[str, Any] = {"recommend": True}
    lab.compare(examples()[0].question, max_new_tokens=1, **as_on_page)  # so that no stored time includes a start
    asked: list[dict[str, Any]] = [as_on_page | example.texts for example in examples()]
    results = [lab.compare(**each) for each in asked]
    _STORED.write_text("".join(result.model_dump_json() + "\n" for result in results), "utf-8")
    _STORED_SWEEP.write_text(lab.sweep(results[0].request).model_dump_json() + "\n", "utf-8")


if __name__ == "__main__":
    _store(*sys.argv[1:])
