"""`canvas reproduce`: run the study behind a table or figure of the papers, and set ours beside theirs."""

import json
import logging
import shlex
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any

import regex
import typer
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from canvas_core.cli import options
from canvas_core.cli.endpoint_options import EndpointFlags, JudgeFlags, RequestFlags, judge_option
from canvas_core.cli.exports import ExportFlags, Overwrite, ReportOutput
from canvas_core.errors import InputError
from canvas_core.files.writer import Writer
from canvas_core.tasks.reproduction.catalogue import JUDGE, CatalogueEntry, entries, entry_named

log = logging.getLogger(__name__)

_BESIDE = "beside-the-paper"
# Every other flag goes on to the study's command.
_OWN = ("name", "listing", "out", "as_json", "csv", "latex", "figures", "html", "overwrite")
# These may change when a run is resumed, so they do not decide its folder.
_FREE = (
    "batch_size",
    "device",
    "optimize",
    "endpoint",
    "judge",
    "timeout",
    "retries",
    "concurrency",
    "thinking_tokens",
)


def _study(text: str) -> Any:
    return typer.Option(help=text, show_default=False, rich_help_panel="Study")


@options.with_flag_groups
def reproduce_command(
    context: typer.Context,
    name: Annotated[
        str | None,
        typer.Argument(
            help="table-1 to table-27, figure-1 to figure-13, or one of the cross-turn paper's, such as "
            "crossturn-table-3."
        ),
    ] = None,
    *,
    listing: Annotated[
        bool,
        typer.Option(
            "--list",
            help="Map each table and figure, or the named one, to its commands, or say what is missing for it.",
        ),
    ] = False,
    out: Annotated[
        Path,
        typer.Option(
            help="Where the run folders go, one for each model and choice of flags. The same command resumes."
        ),
    ] = Path("runs/reproduce"),
    data: Annotated[
        str | None,
        _study(
            "Other data, such as everyday, or the path to a copy of the paper's. Default: the paper's, if it is public."
        ),
    ] = None,
    limit: Annotated[int | None, _study("A seeded sample of this many rows or conversations.")] = None,
    languages: Annotated[
        str | None, _study("Only these target languages, such as ko,hi. Not for cross-turn tables.")
    ] = None,
    split: Annotated[str | None, _study("Only this split, such as test. Not for cross-turn tables.")] = None,
    lengths: Annotated[str | None, _study("Only short, medium or long conversations.")] = None,
    seed: Annotated[int | None, _study("The seed of everything random.")] = None,
    max_new_tokens: Annotated[int | None, _study("The longest answer, in tokens.")] = None,
    batch_size: Annotated[int | None, _study("The most questions in a batch.")] = None,
    model: options.ModelFlags,
    endpoint: EndpointFlags,
    requests: RequestFlags,
    judge: JudgeFlags,
    judge_fidelity: Annotated[
        bool, judge_option("Let it judge each reply's language too.", "--judge-fidelity")
    ] = False,
    as_json: options.AsJson = False,
    csv: options.Csv = None,
    overwrite: Overwrite = False,
    exports: ExportFlags,
) -> None:
    """Run a table or figure of the papers, and print ours beside the reported figures.

    A figure goes to a folder beside its run, or to --figures. An endpoint serves for table-13 and the cross-turn
    tables, and those of right answers need a judge.
    """
    if listing:
        _list([entry_named(name)] if name else list(entries().values()), as_json)
        return
    if name is None:
        raise InputError("Name a table or figure, such as table-2. --list has them all.")
    entry = entry_named(name)
    if not entry.runs:
        other = f" Its command is: {entry.commands[0]}" if entry.command else ""
        raise InputError(f"{entry.name} has no study to run. {entry.missing}{other}")
    if entry.needs == JUDGE and judge.judge is None:
        raise InputError(f"{entry.name} needs a judge. Give --judge URL and --judge-model NAME.")
    if endpoint.endpoint and not (entry.served or entry.is_crossturn):
        raise InputError(f"{entry.name} needs a local --model, since an endpoint only answers. table-13 takes one.")
    for caveat in _caveats(entry):
        log.warning("%s", caveat)
    label = regex.sub(r"[^\w.]+", "-", Path(endpoint.endpoint_model or model.model or "default").name).strip(".-")
    folders = [_folder(context, run, out.expanduser() / label) for run in entry.runs]
    if entry.charts and not exports.figures:
        exports = replace(exports, figures=folders[0].with_name(f"{folders[0].name}-{entry.name}"))
    writer = Writer("reproduce", [data, *folders], overwrite=overwrite)
    output = ReportOutput(writer, list(entry.tables), as_json, csv, exports, entry.charts)
    if entry.reported:
        output.expect([_BESIDE])
    for run, folder in zip(entry.runs, folders, strict=True):
        _run(context, entry, run, folder)
    _report(entry, folders, output)


def _list(listed: list[CatalogueEntry], as_json: bool) -> None:
    if as_json:
        fields = ("name", "title", "commands", "tables", "charts", "needs", "missing")
        typer.echo(json.dumps([{name: getattr(entry, name) for name in fields} for entry in listed]))
        return
    console = Console(highlight=False)
    for entry in listed:
        console.print(Text.assemble((entry.name, "bold"), f"  {entry.title}"))
        for command in entry.commands:
            console.print(Text(f"    {command}"), soft_wrap=True)
        for caveat in _caveats(entry) if entry.commands else [f"Nothing to run. {entry.missing}"]:
            console.print(Padding(Text(caveat, "dim"), (0, 0, 0, 4), expand=False))
    console.print("\n`canvas reproduce NAME --model MODEL` runs these commands, and sets ours beside the paper's.")


def _caveats(entry: CatalogueEntry) -> list[str]:
    return [each for each in (entry.needs and f"It needs {entry.needs}.", entry.missing) if each]


def _folder(context: typer.Context, run: str, parent: Path) -> Path:
    """Names a run's folder. Each choice of the typed flags has its own."""
    deciding = json.dumps({name: words for name, words in _typed(context).items() if name not in _FREE}, sort_keys=True)
    return parent / f"{run}-{sha256(deciding.encode()).hexdigest()[:6]}"


def _run(context: typer.Context, entry: CatalogueEntry, run: str, folder: Path) -> None:
    """Hands the typed flags on to the study's own command."""
    group, verb, *fixed = shlex.split(entry.runs[run])
    root: Any = context.find_root().command
    command = root.commands[group].commands[verb]
    typed = _typed(context)
    taken = {flag.name for flag in command.params}
    if refused := next((words[0] for name, words in typed.items() if name not in taken), None):
        raise InputError(f"{entry.name} runs `canvas {group} {verb}`, which takes no {refused}.")
    for flag, *_ in typed.values():
        if flag in fixed:
            del fixed[fixed.index(flag) : fixed.index(flag) + 2]
    arguments = [*fixed, *(word for words in typed.values() for word in words), "--out", str(folder)]
    log.info("Running: %s", shlex.join(["canvas", group, verb, *arguments]))
    with command.make_context(verb, arguments, context.parent) as study:
        command.invoke(study)


def _typed(context: typer.Context) -> dict[str, list[str]]:
    """Returns the study's flags that the user gave, as the words of a command line."""
    typed = {}
    for flag in context.command.params:
        name = str(flag.name)
        value, source = context.params[name], context.get_parameter_source(name)
        if name not in _OWN and source and source.name != "DEFAULT":
            switch = flag.opts[:1] if value else flag.secondary_opts[:1]
            typed[name] = switch if isinstance(value, bool) else [flag.opts[0], str(value)]
    return typed


def _report(entry: CatalogueEntry, folders: list[Path], output: ReportOutput) -> None:
    from canvas_core.reports.table import Report
    from canvas_core.tasks.reproduction.tables import beside, report_on

    runs, tables = report_on(entry, folders)
    shown = {key: tables[key] for key in entry.tables if key in tables}
    if entry.reported:
        first = runs[0].manifest
        data = f"{first.data.name} ({' + '.join(f'{len(run.records):,}' for run in runs)} rows)"
        shown[_BESIDE] = beside(entry, tables, first.model.name, data)
    else:
        log.info("The paper prints no numbers for %s.", entry.name)
    output.send(Report(tables=shown), runs, several_runs=len(runs) > 1)
