"""`canvas reproduce`."""


def reproduce_command() -> None:
    """Run a table or figure of the papers."""
    raise NotImplementedError
