"""Conversations: language switches between turns, dialogs and retrieval."""
