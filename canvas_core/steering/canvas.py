"""The former place of `methods.builtin.canvas`."""

from canvas_core.engine.edit import EditMethod as Method
from canvas_core.methods.builtin.canvas import Canvas

__all__ = ["Canvas", "Method"]
