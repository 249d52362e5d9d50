"""What a recommender is given and gives back, at the import path that recommenders use."""

from canvas_core.methods.choosing import Case, Choice, Plan

__all__ = ["Case", "Choice", "Plan"]
