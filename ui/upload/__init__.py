"""A visitor's own questions."""
