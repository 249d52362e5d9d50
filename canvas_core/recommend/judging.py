"""The checks of an answer, at the import path that recommenders use."""

from canvas_core.methods.judging import confidence, flaw, weakest_token

__all__ = ["confidence", "flaw", "weakest_token"]
