"""What the page remembers for one visitor."""

from dataclasses import dataclass

from canvas_core import Comparison


@dataclass
class Visit:
    latest_run: int = 0
    stopped_run: int = 0
    result: Comparison | None = None  # the one that the panels show

    def start_run(self) -> int:
        """A new run replaces any that is still going."""
        self.latest_run += 1
        self.result = None
        return self.latest_run

    def stop(self) -> None:
        self.stopped_run = self.latest_run
