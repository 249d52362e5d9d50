"""The errors that users see. Each message names the cause and what to do next."""

from pathlib import Path
from traceback import extract_tb


class InputError(ValueError):
    """A question, a setting or a file cannot be used as given."""


class ModelError(RuntimeError):
    """A model cannot be loaded or run: unknown, gated, too large or unsupported."""


class MethodError(InputError):
    """A method raised an error, or gave something that cannot be used."""

    def __init__(self, message: str, method: str | None = None) -> None:
        super().__init__(message)
        self.method = method  # its name


def out_of_memory(for_what: str, advice: str) -> ModelError:
    return ModelError(f"There is not enough memory {for_what}. {advice}.")


def check_whole_characters(text: str, name: str) -> str:
    """Gives the text back, unless it has half of a character.

    JSON and browsers can deliver one, and nothing encodes it.
    """
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"{name} has a lone surrogate (half of a character) at position {error.start}. Remove it."
        ) from None
    return text


def cause(error: Exception) -> str:
    """Describes an error that a user's own code raised, with its file and line."""
    if isinstance(error, InputError):
        return str(error)
    # The command line shows no traceback, so say where that code was.
    frames = [
        frame
        for frame in extract_tb(error.__traceback__)
        if frame.name != "blaming" and not Path(frame.filename).is_relative_to(Path(__file__).parent)
    ]
    place = f" ({Path(frames[0].filename).name}, line {frames[0].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"
