"""`canvas audit`."""


def audit_command() -> None:
    """Count the replies of a chat log that are in the wrong language."""
    raise NotImplementedError
