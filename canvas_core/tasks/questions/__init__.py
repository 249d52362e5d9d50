"""The question task: short questions, asked mixed and in each pure language."""
