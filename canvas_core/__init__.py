"""CANVAS Lab's public API. Importing it is cheap: torch loads only with the first name that needs it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from canvas_core.errors import InputError, MethodError, ModelError
from canvas_core.notebook import RENDERERS
from canvas_core.request import Request, Steering
from canvas_core.result import Comparison
from canvas_core.tagging import tag

if TYPE_CHECKING:
    from canvas_core.engine.activations import Activations
    from canvas_core.engine.edit import Edit
    from canvas_core.lab import Lab
    from canvas_core.measures.reply_language import reply_language
    from canvas_core.methods.method import Case, Choice, fitted_by, in_one_pass
    from canvas_core.methods.registry import load_method, save_method
    from canvas_core.study.endpoint import Endpoint
    from canvas_core.tagging.wanted import wanted_language
    from canvas_core.tasks.custom import CustomTask
    from canvas_core.tasks.studies import open_run, run_crossturn, run_study

__all__ = [
    "Activations",
    "Case",
    "Choice",
    "Comparison",
    "CustomTask",
    "Edit",
    "Endpoint",
    "InputError",
    "Lab",
    "MethodError",
    "ModelError",
    "Request",
    "Steering",
    "fitted_by",
    "in_one_pass",
    "load_method",
    "open_run",
    "reply_language",
    "run_crossturn",
    "run_study",
    "save_method",
    "tag",
    "wanted_language",
]

_LOADED_ON_USE = {
    "Activations": "canvas_core.engine.activations",
    "Case": "canvas_core.methods.method",
    "Choice": "canvas_core.methods.method",
    "Edit": "canvas_core.engine.edit",
    "Lab": "canvas_core.lab",
    "fitted_by": "canvas_core.methods.method",
    "in_one_pass": "canvas_core.methods.method",
    "load_method": "canvas_core.methods.registry",
    "reply_language": "canvas_core.measures.reply_language",
    "save_method": "canvas_core.methods.registry",
    "CustomTask": "canvas_core.tasks.custom",
    "Endpoint": "canvas_core.study.endpoint",
    "open_run": "canvas_core.tasks.studies",
    "run_crossturn": "canvas_core.tasks.studies",
    "run_study": "canvas_core.tasks.studies",
    "wanted_language": "canvas_core.tagging.wanted",
}
RENDERERS.update(
    summary="canvas_core.figures.summaries:summary",
    html="canvas_core.figures.notebook:html",
    plot="canvas_core.figures.notebook:plot",
)


def __getattr__(name: str) -> Any:
    if name not in _LOADED_ON_USE:
        raise AttributeError(f"module 'canvas_core' has no attribute {name!r}")
    return getattr(import_module(_LOADED_ON_USE[name]), name)
