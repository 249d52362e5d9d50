"""How results show themselves. They sit below `figures`, so this is the one place that imports upward, and on use."""

from importlib import import_module
from typing import Any


class Displayed:
    __slots__ = ()

    def __repr__(self) -> str:
        return import_module("canvas_core.figures.summaries").summary(self)

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return import_module("canvas_core.figures.notebook").html(self)


class Plotted(Displayed):
    __slots__ = ()

    def plot(self, chart: str | None = None) -> Any:
        """The page's main chart of this result, or the one named, as a Plotly figure. A wrong name lists them."""
        return import_module("canvas_core.figures.notebook").plot(self, chart)
