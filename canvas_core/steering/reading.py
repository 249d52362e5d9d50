"""The former name of `activations`."""

import sys

from canvas_core.steering import activations
from canvas_core.steering.activations import Reading, layers

__all__ = ["Reading", "layers"]

sys.modules[__name__] = activations
