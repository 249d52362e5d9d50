"""`canvas serve`."""


def serve_command() -> None:
    """Serve a model and a method as OpenAI's chat completions."""
    raise NotImplementedError
