"""Serving a model to many: the waiting line and the body cap, which the page uses too, and the chat routes."""
