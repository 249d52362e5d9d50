"""`canvas tag`: the language of each word."""

import json
from typing import Annotated

import typer

from canvas_core.tagging import tag


def tag_command(text: Annotated[str, typer.Argument()], source: str = "en", target: str | None = None) -> None:
    """Tag each word as source language, target language or other."""
    typer.echo(json.dumps(tag(text, source, target).to_dict()))
