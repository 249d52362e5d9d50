"""The model that translates, for every command that has one."""

from typing import TYPE_CHECKING

import typer

from canvas_core.backends.endpoint import Endpoint
from canvas_core.cli.options import ModelFlags
from canvas_core.cli.terminal import load_lab
from canvas_core.errors import InputError

if TYPE_CHECKING:
    from canvas_core.mixing.translating import Translator


def check_one_model(context: typer.Context, served: Endpoint | None) -> None:
    given = context.get_parameter_source("model")
    if served and given and given.name == "COMMANDLINE":
        raise InputError("--model and --endpoint both name the model that translates. Leave out one of the two.")


def load_translator(model: ModelFlags | Endpoint, batch_size: int) -> "Translator":
    from canvas_core.mixing.translating import Translator

    if isinstance(model, Endpoint):
        return Translator.on(model)
    from canvas_core.backends.local import LocalBackend

    return Translator.on(LocalBackend(load_lab(model), batch_size))
