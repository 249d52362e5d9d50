"""`canvas bench`: run a study, sweep its settings, and report on run folders."""

import logging
import shlex
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console

from canvas_core.bench.study import SWEEPS, Study
from canvas_core.cli import options
from canvas_core.cli.bench_output import print_report, show_progress
from canvas_core.cli.options import PAPER
from canvas_core.cli.terminal import load_lab
from canvas_core.errors import InputError
from canvas_core.recommend import DEFAULT_RECOMMENDER, check_recommender

if TYPE_CHECKING:
    from canvas_core.bench.questions.sets import QuestionSet
    from canvas_core.bench.rows import Row

log = logging.getLogger(__name__)
bench_app = typer.Typer(help="Run the paper's study on any model and question set.", no_args_is_help=True)

Data = Annotated[str, typer.Option(help="codemixqa, everyday, word-order, or a JSONL, CSV, TSV or XLSX file.")]
Out = Annotated[Path, typer.Option(help="The run folder. The same command resumes an unfinished one.")]
Limit = Annotated[int | None, typer.Option(help="Run a seeded sample, balanced over language and condition.")]
Languages = Annotated[str, typer.Option(help="Only these target languages, such as ko,hi.", show_default=False)]
Split = Annotated[str | None, typer.Option(help="Only this split, such as dev or test.")]
BatchSize = Annotated[int, typer.Option(min=1, help="Questions per batch. Halved when memory runs out.")]


@bench_app.command("run")
def run_command(
    context: typer.Context,
    data: Data,
    out: Out,
    limit: Limit = None,
    languages: Languages = "",
    split: Split = None,
    source: options.Source = "en",
    max_new_tokens: options.MaxNewTokens = 64,
    seed: options.Seed = 0,
    batch_size: BatchSize = 32,
    rand: Annotated[bool, typer.Option(help="Also steer in a random direction, as a control.")] = True,
    recommend: options.Recommend = False,
    recommender: options.Recommender = DEFAULT_RECOMMENDER,
    counterpart_answers: Annotated[bool, typer.Option(help="Also answer the source and target questions.")] = True,
    timed: Annotated[int | None, typer.Option(help="Rows to time one at a time too. Default: 1 in 100.")] = None,
    alpha: options.Alpha = None,
    alpha_base: options.AlphaBase = PAPER.alpha_base,
    slope: options.Slope = PAPER.slope,
    alpha_min: options.AlphaMin = PAPER.alpha_min,
    alpha_max: options.AlphaMax = PAPER.alpha_max,
    span: options.Span = PAPER.span,
    first_layer: options.FirstLayer = None,
    last_layer: options.LastLayer = None,
    model: options.Model = None,
    dtype: options.Dtype = "auto",
    device: options.Device = "auto",
) -> None:
    """Answer and measure every question of a set, into a run folder."""
    _run(context.params, steering=options.steering_from(context.params))


@bench_app.command("sweep")
def sweep_command(
    context: typer.Context,
    data: Data,
    out: Out,
    over: Annotated[str, typer.Option(help="Which settings to vary.")] = ",".join(SWEEPS),
    limit: Limit = None,
    languages: Languages = "",
    split: Split = None,
    source: options.Source = "en",
    max_new_tokens: options.MaxNewTokens = 64,
    seed: options.Seed = 0,
    batch_size: BatchSize = 32,
    model: options.Model = None,
    dtype: options.Dtype = "auto",
    device: options.Device = "auto",
) -> None:
    """Vary the layer span, the schedule and the tagger around the paper's settings, in one run."""
    if not _listed(over):
        raise InputError(f"--over is empty. Choose from: {', '.join(SWEEPS)}.")
    _run(context.params, sweeps=_listed(over), counterpart_answers=False, timed=0)


@bench_app.command("report")
def report_command(
    folders: Annotated[list[Path], typer.Argument(help="Run folders, finished or not.")],
    tables: Annotated[str, typer.Option(help="Only these tables, such as gains,cost.", show_default=False)] = "",
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    csv: Annotated[Path | None, typer.Option(help="A folder to write each table, and every answer, to.")] = None,
) -> None:
    """Print the paper's tables for one or more runs. Needs no model."""
    from canvas_core.bench.report import build_report
    from canvas_core.bench.report.export import write_csv
    from canvas_core.bench.runs.reading import read_run

    runs = [read_run(folder) for folder in folders]
    report = build_report(runs, _listed(tables))
    for run in runs:
        if not run.finished:
            log.warning("%s is not finished: it has %d of %d rows.", run.folder, len(run.records), run.manifest.rows)
    if empty := [key for key in _listed(tables) if key not in report.tables]:
        log.warning("These runs have no data for: %s.", ", ".join(empty))
    if csv:
        write_csv(csv, report, runs)
    if as_json:
        typer.echo(report.model_dump_json())
    else:
        print_report(report, Console(highlight=False), details=bool(tables), several_runs=len(runs) > 1)


def _run(flags: dict[str, Any], **settings: Any) -> None:
    """Whatever can be refused without a model is refused before one loads."""
    from canvas_core.bench.questions.sets import load_questions, select
    from canvas_core.bench.runs.writing import check_resumable, claimed

    given = {name: value for name, value in flags.items() if name in Study.model_fields}
    given["languages"] = _listed(flags["languages"])
    study = Study(**given | settings)
    check_recommender(study.recommender)
    questions, folder = load_questions(flags["data"], study.source), Path(flags["out"]).expanduser()
    rows = select(questions, study)

    from canvas_core.bench.running.runner import run_study
    from canvas_core.bench.running.team import joined

    with joined() as team:
        if team.leads:
            with claimed(folder):
                check_resumable(folder, study, questions.sha256)
            _describe(questions, rows)
        lab = load_lab(flags["model"], flags["dtype"], team.device(flags["device"]))
        with closing(run_study(lab, questions, study, folder, flags["batch_size"], team)) as steps:
            show_progress(steps, quiet=not team.leads)
        if team.leads:
            _conclude(folder)


def _describe(questions: "QuestionSet", rows: list["Row"]) -> None:
    from canvas_core.bench.questions.faults import FAULTS

    log.info("%s: %s of %s rows.", questions.name, f"{len(rows):,}", f"{len(questions.rows):,}")
    if questions.unused_columns:
        log.info("Columns that are not used: %s.", ", ".join(questions.unused_columns))
    for fault, count in Counter(fault for row in rows for fault in questions.faults.get(row.id, ())).items():
        log.warning("Faulty rows: %s × %s (%s).", f"{count:,}", *FAULTS[fault])


def _conclude(folder: Path) -> None:
    from canvas_core.bench.runs.reading import read_manifest, read_records

    refused = [record for record in read_records(folder, read_manifest(folder)) if "refused" in record.faults]
    if refused:
        log.warning("Rows refused: %s. The first is %s: %s", f"{len(refused):,}", refused[0].id, refused[0].skipped)
    log.info("Finished. See the tables with: canvas bench report %s", shlex.quote(str(folder)))


def _listed(names: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in names.split(",") if name.strip())
