"""`canvas mix`."""


def mix_command() -> None:
    """Make code-switched questions from parallel ones."""
    raise NotImplementedError
