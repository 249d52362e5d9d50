"""`canvas bench`: run a study or a sweep, and report on, compare or score its run folders."""

import logging
import shlex
from contextlib import closing
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from canvas_core.cli import options
from canvas_core.cli.columns import ColumnFlags, parse_columns
from canvas_core.cli.endpoint_options import EndpointFlags, JudgeFlags, RequestFlags, endpoint_option, warn_of_cut_offs
from canvas_core.cli.exports import ExportFlags, Overwrite, ReportOutput
from canvas_core.cli.runner import run_to_end
from canvas_core.cli.terminal import listed, show_progress, warn_of_unfinished
from canvas_core.data.rows import TASKS
from canvas_core.errors import InputError
from canvas_core.files.writer import Writer
from canvas_core.measures.scores import ANSWER_TYPES
from canvas_core.methods.catalogue import check_recommender
from canvas_core.request import DEFAULT_RECOMMENDER, Steering
from canvas_core.study.endpoint import Endpoint
from canvas_core.study.settings import SWEEPS, UNSTEERED_SETTINGS, WRITING, Study

if TYPE_CHECKING:
    from canvas_core.tasks.preparation import Search
    from canvas_core.tasks.questions.task import QuestionTask

log = logging.getLogger(__name__)
bench_app = typer.Typer(help="Run the paper's study on any model and question set.", no_args_is_help=True)

DRAFT_KEY_VARIABLE = "CANVAS_DRAFT_API_KEY"
_SEARCH_FLAGS = ("top_k", "query", "embedder", "corpus_column")
_MODEL_FLAGS = (field.name for field in fields(options.ModelFlags) if field.name != "device")  # an embedder has one
_ENGINE_FLAGS = ("batch_size", "recommend", "recommender", "timed", "tagger")
_LOCAL_FLAGS = (*Steering.model_fields, *_MODEL_FLAGS, *_ENGINE_FLAGS)

_Data = Annotated[
    str | None,
    typer.Option(
        help="The run's questions: for the gold answers of a run that stores none, such as CodeMixQA, or for "
        "new columns."
    ),
]


def _retrieval(text: str, **more: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Retrieval", **more)


def _task(text: str, **more: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="The task", **more)


@dataclass(frozen=True)
class StudyFlags:
    """The flags that `run` and `sweep` share."""

    data: Annotated[
        str,
        typer.Option(
            help="cmu-qa (typed in romanised Hindi, Telugu and Tamil), hinglish-top (a request's intent), "
            "everyday (easy facts in ten languages), word-order (those in Korean and English, in each other's "
            "order too), mintaka (questions that people wrote), codemixqa (the paper's rows), dialogs "
            "(multiple choice), or a JSONL, CSV, TSV or XLSX file of at most 100 MB."
        ),
    ]
    out: options.Out
    column: ColumnFlags = None
    limit: options.Limit = None
    languages: options.Languages = ""
    split: Annotated[str | None, typer.Option(help="Only this split, such as dev for tuning, or test.")] = None
    source: options.Source = "en"
    max_new_tokens: options.MaxNewTokens = 64
    seed: options.Seed = 0
    batch_size: options.BatchSize = 32
    method: options.Methods = None
    tasks: Annotated[str, typer.Option(help=f"For dialogs, only these of {','.join(TASKS)}.", show_default=False)] = ""
    answer_type: Annotated[
        str | None,
        _task(f"Every row's: {', '.join(ANSWER_TYPES)}. With label, the gold answers are a classification's labels."),
    ] = None
    labels: Annotated[
        str, _task("A classification's labels, separated by commas, or by | if they hold commas.", show_default=False)
    ] = ""
    answer_by: Annotated[
        str,
        _task(
            "writing, or likelihood: the options or labels are not shown, and the answer is the one whose tokens "
            "have the highest summed log-probability."
        ),
    ] = WRITING
    examples: Annotated[
        str | None,
        _task("The rows that --method prompt shows: a file, read like --data, or a set. Default: the dev rows."),
    ] = None
    shots: Annotated[int, _task("How many examples --method prompt shows.")] = Study().shots
    no_questions: Annotated[
        bool,
        typer.Option(
            "--no-questions",
            help="Store no question or other column, no gold answer but a label, and no reply that quotes its "
            "question. With the data, the other replies can be scored again.",
        ),
    ] = False
    no_text: Annotated[
        bool,
        typer.Option(
            "--no-text",
            help="Store no question, gold answer, reply or other column, for data that may not be passed on. "
            "Scores and measures stay.",
        ),
    ] = False


@bench_app.command("run")
@options.with_flag_groups
def run_command(
    context: typer.Context,
    *,
    flags: StudyFlags,
    rand: Annotated[bool, typer.Option(help="Also steer in a random direction, as a control.")] = True,
    recommend: options.Recommend = False,
    recommender: options.Recommender = DEFAULT_RECOMMENDER,
    counterpart_answers: Annotated[
        bool,
        typer.Option(
            help="Also answer the source and target questions. Without that, they are still read for anchor bias."
        ),
    ] = True,
    timed: Annotated[
        int | None,
        typer.Option(help="Rows that are asked again, one at a time, to time each variant. Default: 1 in 100."),
    ] = None,
    system_prompt: options.SystemPrompt = None,
    tagger: options.Tagger = "default",
    steering: options.SteeringFlags,
    model: options.ModelFlags,
    corpus: Annotated[
        str | None,
        _retrieval(
            "Passages to search for each question: dialogs, or a JSON, CSV, TSV or XLSX file with text (up to "
            "8,000 characters) and optionally id."
        ),
    ] = None,
    corpus_column: Annotated[
        list[str] | None, _retrieval("As --column, for the text and id of --corpus.", metavar="NAME=HEADING")
    ] = None,
    top_k: Annotated[int, _retrieval("How many passages the model reads, up to 10.")] = 1,
    query: Annotated[
        str, _retrieval("What to search with: question, or dialog for the question with its dialog.")
    ] = "question",
    embedder: Annotated[
        str | None,
        _retrieval(
            "The sentence-transformers model that turns questions and passages into vectors. Default: "
            "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2."
        ),
    ] = None,
    endpoint: EndpointFlags,
    requests: RequestFlags,
    draft_endpoint: Annotated[
        str | None,
        endpoint_option(f"A server to draft missing counterparts. Its key is read from {DRAFT_KEY_VARIABLE}."),
    ] = None,
    draft_endpoint_model: Annotated[str | None, endpoint_option("The model to ask for at --draft-endpoint.")] = None,
    draft_endpoint_extra_body: Annotated[
        str | None, endpoint_option("In place of --extra-body, for the drafts.")
    ] = None,
    judge: JudgeFlags,
) -> None:
    """Answer and measure every question of a set, into a run folder.

    Each --method gets an answer in every row, beside CANVAS, and one that edits the model's states gets its anchor
    bias measured too.
    """
    from canvas_core.engine.hub import EMBEDDER
    from canvas_core.tasks.preparation import Search

    served, judging = endpoint.connect(requests), judge.connect(requests)
    drafter = requests.connect(
        "--draft-endpoint", DRAFT_KEY_VARIABLE, draft_endpoint, draft_endpoint_model, draft_endpoint_extra_body
    )
    requests.check_used(served, drafter, judging)
    if served and (flag := _first_typed(context, _LOCAL_FLAGS)):
        raise InputError(f"{flag} needs a local model: an endpoint only answers. Leave out one of the two.")
    if corpus is None and (flag := _first_typed(context, _SEARCH_FLAGS)):
        raise InputError(f"{flag} needs --corpus, the passages to search.")
    headings = parse_columns(corpus_column)
    search = None if corpus is None else Search(corpus, top_k, query, embedder or EMBEDDER, model.device, headings)
    study = _study(context, steering=steering.checked(), **UNSTEERED_SETTINGS if served else {})
    _run(flags, study, served or model, judging, drafter, search)


@bench_app.command("sweep")
@options.with_flag_groups
def sweep_command(
    context: typer.Context,
    *,
    flags: StudyFlags,
    over: Annotated[
        str,
        typer.Option(
            help="Which settings to vary: span (the top 10, 30, 50, 70 and 90% of the layers), schedule (17 "
            "settings of the rule for the strength) and tagger (all five; source-words and oracle skip rows "
            "without the counterparts that they read)."
        ),
    ] = ",".join(SWEEPS),
    model: options.ModelFlags,
    judge: JudgeFlags,
    requests: RequestFlags,
) -> None:
    """Vary the layer span, the schedule and the tagger around the paper's settings, in one run."""
    if not listed(over):
        raise InputError(f"--over is empty. Choose from: {', '.join(SWEEPS)}.")
    judging = judge.connect(requests)
    requests.check_used(judging)
    _run(flags, _study(context, sweeps=listed(over), counterpart_answers=False, timed=0), model, judging)


@bench_app.command("report")
@options.with_flag_groups
def report_command(
    folders: Annotated[list[Path], typer.Argument(help="Run folders or their ZIP files, finished or not.")],
    tables: options.Tables = "",
    split: options.Split = None,
    against: options.Against = None,
    by: options.By = None,
    as_json: options.AsJson = False,
    csv: Annotated[
        Path | None,
        typer.Option(help="A folder for each table as KEY.csv, and for rows.csv with a line for each row and variant."),
    ] = None,
    overwrite: Overwrite = False,
    *,
    exports: ExportFlags,
) -> None:
    """Print the paper's tables for one or more runs. Needs no model."""
    from canvas_core.tasks.questions.format import read_run
    from canvas_core.tasks.questions.report import build_report
    from canvas_core.tasks.questions.report.rows_csv import rows_table

    output = ReportOutput(Writer("bench report", folders, overwrite=overwrite), listed(tables), as_json, csv, exports)
    if csv:
        output.writer.claim(csv / "rows.csv", "--csv")
    runs = [run.in_split(split) if split else run for run in map(read_run, folders)]
    report = build_report(runs, listed(tables), against=against, by=by)
    warn_of_unfinished(runs)
    output.send(report, runs, csv_only={"rows": rows_table(runs)} if csv else None, several_runs=len(runs) > 1)


@bench_app.command("compare")
def compare_command(
    a: Annotated[Path, typer.Argument(help="The run to compare against: a folder or its ZIP file.")],
    b: Annotated[Path, typer.Argument(help="The other run. Every difference is B minus A.")],
    tables: options.Tables = "",
    split: options.Split = None,
    against: Annotated[
        str | None,
        typer.Option(help="Set every variant of B against this one of A, such as base, and not against its namesake."),
    ] = None,
    by: options.By = None,
    as_json: options.AsJson = False,
    csv: options.Csv = None,
    latex: Annotated[
        Path | None,
        typer.Option(help="A folder for each printed table as KEY.tex, for booktabs. report.ltx shows them all."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Print the paired differences between two models or runs, on their common rows. Needs no model."""
    from canvas_core.tasks.questions.format import read_run
    from canvas_core.tasks.questions.report.two_runs import compare_runs

    writer = Writer("bench compare", (a, b), overwrite=overwrite)
    output = ReportOutput(writer, listed(tables), as_json, csv, ExportFlags(latex=latex))
    first, second = (run.in_split(split) if split else run for run in map(read_run, (a, b)))
    report = compare_runs(first, second, listed(tables), against=against, by=by)
    warn_of_unfinished([first, second])
    output.send(report)


@bench_app.command("score")
@options.with_flag_groups
def score_command(
    folder: Annotated[Path, typer.Argument(help="A run folder or its ZIP file. It is only read.")],
    *,
    out: Annotated[
        Path,
        typer.Option(
            help="The folder for the scored copy. The same command resumes it. One that holds another run, or the "
            "scores of other scorers, is refused."
        ),
    ],
    scorer: Annotated[
        list[str] | None,
        typer.Option(
            help="One more score: chrf, file.py:function or package:function. Repeat it for several. Earlier "
            "scores under other names stay."
        ),
    ] = None,
    data: _Data = None,
    column: ColumnFlags = None,
    judge: JudgeFlags,
    requests: RequestFlags,
) -> None:
    """Score the stored answers into a new run: by today's rules, chrF, a judge or your function. Needs no model.

    A judge's verdicts replace any earlier ones.
    """
    from canvas_core.tasks.preparation import questions_for
    from canvas_core.tasks.questions.format import read_run
    from canvas_core.tasks.questions.rescore import changed_scores, score_into
    from canvas_core.tasks.questions.scorers import load_scorers

    judging = judge.connect(requests)
    requests.check_used(judging)
    run, out = read_run(folder), out.expanduser()
    warn_of_unfinished([run])
    questions = questions_for(run.folder, data, parse_columns(column))
    with closing(score_into(run, out, questions, load_scorers(scorer or ()), judging)) as steps:
        show_progress(steps, quiet=False)
    warn_of_cut_offs(judging)
    log.info(
        "By today's rules, %s answers got another score.", f"{changed_scores(run.records, read_run(out).records):,}"
    )
    log.info("Finished. See the tables with: canvas bench report %s", shlex.quote(str(out)))


@bench_app.command("rescore")
def rescore_command(
    folders: Annotated[list[Path], typer.Argument(help="Run folders, finished or not.")],
    data: _Data = None,
    column: ColumnFlags = None,
) -> None:
    """Score the stored answers again by today's rules, in place, and store each one's language. Needs no model."""
    from canvas_core.study.run_folder import claimed
    from canvas_core.tasks.preparation import questions_for
    from canvas_core.tasks.questions.rescore import rescore

    for folder in (folder.expanduser() for folder in folders):
        questions = questions_for(folder, data, parse_columns(column))
        with claimed(folder):
            log.info("%s: %s answers got another score.", folder, f"{rescore(folder, questions):,}")


def _first_typed(context: typer.Context, names: tuple[str, ...]) -> str | None:
    """Returns the first of these flags that was typed, and did not come from a default or the environment."""
    sources = ((name, context.get_parameter_source(name)) for name in names)
    return next((f"--{name.replace('_', '-')}" for name, by in sources if by and by.name == "COMMANDLINE"), None)


def _study(context: typer.Context, **settings: Any) -> Study:
    """Builds the study from the flags that are named like its fields."""
    given = {name: value for name, value in context.params.items() if name in Study.model_fields}
    given["languages"] = listed(given["languages"])
    given["labels"] = given["labels"].split("|" if "|" in given["labels"] else ",")
    study = Study(**given | settings)
    check_recommender(study.recommender)
    return study


def _run(
    flags: StudyFlags,
    study: Study,
    model: options.ModelFlags | Endpoint,
    judge: Endpoint | None,
    drafter: Endpoint | None = None,
    search: "Search | None" = None,
) -> None:
    """Runs the study. Whatever can be refused without a model is refused before one loads."""
    from canvas_core.data.loader import NAMES, load_questions
    from canvas_core.tasks.preparation import prepared, task_for, with_examples

    columns, examples = parse_columns(flags.column), None
    questions = load_questions(flags.data, study.source, columns).for_tasks(listed(flags.tasks))
    if flags.examples:
        examples = load_questions(flags.examples, study.source, None if flags.examples in NAMES else columns)
    study = with_examples(study, examples)
    if flags.no_questions or flags.no_text:
        questions = replace(questions, stores_text=False, stores_answers=not flags.no_text)
    if judge and not any(row.answers for row in questions.rows):
        raise InputError(f"{questions.name} has no gold answers to judge by. Add some, or leave out --judge.")
    methods = options.methods_from(flags.method)
    if methods and isinstance(model, Endpoint):
        from canvas_core.study.served_methods import with_methods

        model = with_methods(model, methods)
    folder, served = flags.out.expanduser(), model if isinstance(model, Endpoint) else None

    def make_task() -> "QuestionTask":
        task = task_for(prepared(questions, study, folder, drafter, search), study, examples)
        _describe(task)
        return task

    if run_to_end(make_task, folder, model, flags.batch_size, methods, judge):
        if served and served.empty_replies:
            log.warning("Empty replies: %s. They are scored as wrong.", f"{served.empty_replies:,}")
        warn_of_cut_offs(served, drafter, judge)
        _conclude(folder)


def _describe(task: "QuestionTask") -> None:
    from canvas_core.data import mintaka
    from canvas_core.data.faults import FAULTS, listed, places_by_fault

    questions, rows = task.questions, task.rows
    ids = {row.id for row in rows}
    # Mintaka is mixed only as far as the study needs, so its whole size is not known.
    whole = "" if questions.name == mintaka.NAME else f" of {len(questions.rows):,}"
    log.info("%s: %s%s rows.", questions.name, f"{len(rows):,}", whole)
    if questions.unused_columns:
        kept = questions.stores_text and any(row.columns for row in rows)
        fate = "Other columns, kept for `report --by`" if kept else "Columns that are not used"
        log.info("%s: %s.", fate, ", ".join(questions.unused_columns))
    for fault, places in places_by_fault(
        questions.faults, {row.id: row.where for row in questions.rows if row.id in ids}
    ).items():
        log.warning("Faulty rows: %s × %s (%s). See %s.", f"{len(places):,}", *FAULTS[fault], listed(places))


def _conclude(folder: Path) -> None:
    from canvas_core.tasks.questions.format import read_run
    from canvas_core.tasks.questions.report.provenance import cautions
    from canvas_core.tasks.questions.report.runs import label_runs

    run = read_run(folder)
    for row in cautions(label_runs([run])).records():
        log.warning("%s", row["caution"])
    refused = [record for record in run.records if "refused" in record.faults]
    if refused:
        log.warning("Rows refused: %s. The first is %s: %s", f"{len(refused):,}", refused[0].id, refused[0].skipped)
    log.info("Finished. See the tables with: canvas bench report %s", shlex.quote(str(folder)))
