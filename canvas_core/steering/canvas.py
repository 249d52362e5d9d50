"""The former place of `methods.builtin.canvas`."""

from canvas_core.methods.builtin.canvas import Canvas
from canvas_core.steering.edit import EditMethod as Method

__all__ = ["Canvas", "Method"]
