"""The errors that users see. Each message names the cause and what to do next."""


class InputError(ValueError):
    """A question, a setting or a file cannot be used as given."""


class ModelError(RuntimeError):
    """A model cannot be loaded or run: unknown, gated, too large or unsupported."""


class MethodError(InputError):
    """A method raised an error, or gave something that cannot be used."""
