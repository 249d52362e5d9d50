"""How results show themselves in a notebook or a terminal.

The package's `__init__` names the functions that draw them, so that no result has to import the figures.
"""

from pkgutil import resolve_name
from typing import Any

# The functions "summary", "html" and "plot", each as "module:name". They are imported on first use.
RENDERERS: dict[str, str] = {}


class Displayed:
    __slots__ = ()

    def __repr__(self) -> str:
        return resolve_name(RENDERERS["summary"])(self)

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return resolve_name(RENDERERS["html"])(self)


class Plotted(Displayed):
    __slots__ = ()

    def plot(self, chart: str | None = None) -> Any:
        """The page's main chart of this result, or the one named, as a Plotly figure. A wrong name lists them."""
        return resolve_name(RENDERERS["plot"])(self, chart)
