"""What the page remembers for one visitor."""

from dataclasses import dataclass, field
from typing import Any

from canvas_core import Comparison


@dataclass
class Visit:
    latest_run: int = 0
    stopped_run: int = 0
    result: Comparison | None = None  # the one that the panels show
    # Counterparts and gold answer by component, as an example, a link or the model gave them for one question.
    supplied: dict[Any, str] = field(default_factory=dict)
    supplied_for: str = ""

    def start_run(self) -> int:
        """A new run replaces any that is still going."""
        self.latest_run += 1
        self.result = None
        return self.latest_run

    def outdated(self, question: str, values: dict[Any, Any]) -> dict[Any, str]:
        """Empties what was supplied for another question. What the visitor typed is theirs, and stays."""
        if question == self.supplied_for:
            return {}
        return {part: "" for part, text in self.supplied.items() if text and values[part] == text}

    def stop(self) -> None:
        self.stopped_run = self.latest_run
