"""Answering a study's rows, on the engine or an endpoint."""
