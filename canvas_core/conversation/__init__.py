"""Conversations whose language switches between turns: their turns, and their next reply three ways."""
