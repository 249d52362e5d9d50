"""`canvas fit`: a method's weights for one model, from questions with counterparts."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import Progress

from canvas_core.cli import options
from canvas_core.cli.columns import ColumnFlags, parse_columns
from canvas_core.cli.terminal import listed, load_lab, printable
from canvas_core.errors import InputError
from canvas_core.progress import OnProgress
from canvas_core.request import Request
from canvas_core.study.settings import Study

log = logging.getLogger(__name__)


@options.with_flag_groups
def fit_command(
    method: Annotated[str, typer.Option(help="A method with a fit step, such as learned or mine.py:shift.")],
    data: Annotated[
        list[str],
        typer.Option(help="A built-in set, or a question file with counterparts. Repeat for several."),
    ],
    out: Annotated[Path, typer.Option(help="The new .safetensors file. Give it to --method afterwards.")],
    column: ColumnFlags = None,
    split: Annotated[str | None, typer.Option(help="Only this split. Default: dev, if the data has one.")] = None,
    languages: options.Languages = "",
    limit: Annotated[
        list[int] | None, typer.Option(min=1, help="At most this many rows of each --data. Or give one for each.")
    ] = None,
    source: options.Source = "en",
    seed: options.Seed = 0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace --out if it exists.")] = False,
    *,
    model: options.ModelFlags,
) -> None:
    """Fit a method on questions that have counterparts, and store its weights.

    `learned` needs only the source-language counterpart, and the others need both. If it is stopped, the same command
    goes on from OUT.work. --column counts for each file.
    """
    from canvas_core.data.loader import NAMES
    from canvas_core.methods.fitting import check_fittable
    from canvas_core.methods.registry import check_new_file, load_method, save_method

    # All is checked first, so that a typing slip does not wait for a model to load.
    loaded = load_method(method)
    study = Study(source=source, languages=listed(languages), split=split, seed=seed)
    limits: Sequence[int | None] = limit if limit else (None,)
    if len(limits) not in (1, len(data)):
        raise InputError(f"Give --limit once, or once for each of the {len(data)} --data, not {len(limits)} times.")
    # Beside a file, a built-in set keeps its own columns.
    files = [each for each in data if each not in NAMES] or data
    columns = {each: parse_columns(column if each in files else None) for each in data}
    sets = dict(
        _requests(each, study.but(limit=most), columns[each], loaded.counterparts)
        for each, most in zip(data, cycle(limits))
    )
    name, requests = " and ".join(sets), [request for each in sets.values() for request in each]
    check_fittable(loaded, requests)
    check_new_file(out := out.expanduser(), overwrite=overwrite)
    out.parent.mkdir(parents=True, exist_ok=True)  # for the checkpoint

    lab, work = load_lab(model, trainable=loaded.needs_gradients), out.with_name(f"{out.name}.work")
    lab.network.finish_packing()
    with _showing_progress() as show:
        fitted = lab.fit(loaded, requests, data_name=name, on_progress=show, checkpoint=work)
    save_method(fitted, out, overwrite=overwrite)
    work.unlink(missing_ok=True)
    typer.echo(printable(f"Fitted {fitted.name} for {lab.info.name} on {len(requests):,} rows of {name}."))
    typer.echo(printable(f"Use it with --method {out}"))


@contextmanager
def _showing_progress() -> Iterator[OnProgress]:
    """Shows a bar at a terminal, and writes lines to a log."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield lambda step: log.info("%s.", step.message)
        return
    with Progress(console=console, transient=True) as bar:
        task = bar.add_task("Fitting", total=1)
        yield lambda step: bar.update(task, description=step.message, completed=step.fraction or 0)


def _requests(data: str, study: Study, columns: dict[str, str], needed: tuple[str, ...]) -> tuple[str, list[Request]]:
    from canvas_core.data.faults import usable_part
    from canvas_core.data.loader import load_questions
    from canvas_core.data.mintaka import with_frames
    from canvas_core.data.sets import select

    questions = load_questions(data, study.source, columns)
    if not study.split and any(row.split == "dev" for row in questions.rows):
        log.info("Fitting on the dev split, so that the other rows stay unseen.")
        study = study.but(split="dev")
    questions = with_frames(questions, study)
    rows = select(questions, study)
    usable = (usable_part(row, questions.faults.get(row.id, ())) for row in rows)
    paired = [row for row in usable if row and all(getattr(row, name) for name in needed)]
    if 0 < len(paired) < len(rows):
        log.warning("Left out %d of %d rows, which lack a usable counterpart.", len(rows) - len(paired), len(rows))
    return questions.name, [row.request(study).but(gold=next(iter(row.answers), None)) for row in paired]
