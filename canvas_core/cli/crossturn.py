"""`canvas crossturn`: run the cross-turn study, add a language to its data, and report on runs or released results."""

import logging
import shlex
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from canvas_core.cli import options
from canvas_core.cli.columns import column_flag, parse_columns
from canvas_core.cli.endpoint_options import EndpointFlags, JudgeFlags, RequestFlags, judge_option, warn_of_cut_offs
from canvas_core.cli.exports import ExportFlags, Overwrite, ReportOutput
from canvas_core.cli.runner import check_one_model, load_translator, run_to_end
from canvas_core.cli.tables import show_report
from canvas_core.cli.terminal import listed, show_progress, warn_of_unfinished
from canvas_core.conversation.turns import SYSTEM_PROMPT
from canvas_core.errors import InputError
from canvas_core.files.writer import Writer
from canvas_core.mixing.settings import named_language

log = logging.getLogger(__name__)
crossturn_app = typer.Typer(
    help="Does a model follow the latest query's language, or stay with the context's?", no_args_is_help=True
)
_Column = Annotated[
    list[str] | None, column_flag("messages, id, language, rubric or accepted_answers", "messages=turns")
]


def _flag(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, show_default=False)


@crossturn_app.command("run")
@options.with_flag_groups
def run_command(
    *,
    data: Annotated[
        str, _flag("crossturn (the authors', downloaded), recall, recall-dev, examples, a JSONL file, or a folder.")
    ],
    out: options.Out,
    column: _Column = None,
    conditions: Annotated[
        str,
        _flag(
            "main (EN, X, EN→X and X→EN), all (also X→Y), en, x, en_to_x, x_to_en, x_to_y, or names such as "
            "de_to_en. Default: main."
        ),
    ] = "",
    variants: Annotated[
        str,
        _flag(
            "Beside plain: system, steered, system-steered, no-context. Default: system and, locally, "
            "steered. A condition without a switch is only plain, unless --prompt-baselines is given."
        ),
    ] = "",
    switch_at: Annotated[
        str,
        typer.Option(
            help="The first turn in the query's language: from 2 up, or from -1 (the query) down. Separate several "
            "by commas."
        ),
    ] = "-1",
    lengths: Annotated[
        str, typer.Option(help="Only conversations of these lengths. Short is up to 5 turns, and long 10 or more.")
    ] = "short,medium,long",
    limit: Annotated[int | None, _flag("Run a seeded sample of this many conversations.")] = None,
    seed: options.Seed = 0,
    max_new_tokens: Annotated[
        int | None, _flag("The longest reply. Default: 64, 1,024 with --judge, and 8,192 with --reasoning.")
    ] = None,
    system_prompt: Annotated[str, _flag("In place of the paper's explicit system prompt.")] = SYSTEM_PROMPT,
    prompt_baselines: Annotated[
        bool, _flag("Give the system prompt to the conditions without a switch too.", "--prompt-baselines")
    ] = False,
    keep_replies: Annotated[
        bool | None, _flag("Store each reply's text. Default: not on the authors' data, which replies may quote.")
    ] = None,
    batch_size: options.BatchSize = 8,
    method: options.Methods = None,
    judge: JudgeFlags,
    judge_fidelity: Annotated[
        bool, judge_option("Let it judge each reply's language too.", "--judge-fidelity")
    ] = False,
    steering: options.SteeringFlags,
    model: options.ModelFlags,
    endpoint: EndpointFlags,
    requests: RequestFlags,
) -> None:
    """Reply to every conversation in every condition, into a run folder.

    Each --method is one more variant of each condition with a switch. It ignores the steering flags, so the control
    for --alpha 0.3 is rand,alpha=0.3,name=control. The judge scores each reply against its rubric; without one,
    accuracy reads "not judged".
    """
    from canvas_core.tasks.crossturn.conversations import load_conversations
    from canvas_core.tasks.crossturn.task import CrossturnTask, plan_for

    # Whatever can be refused without a model is refused before one loads.
    served, judging = endpoint.connect(requests), judge.connect(requests)
    requests.check_used(served, judging)
    if served and method:
        raise InputError("--method needs a local model: an endpoint only answers. Leave out one of the two.")
    try:
        turns = tuple(int(turn) for turn in listed(switch_at))
    except ValueError:
        raise InputError("--switch-at takes turn numbers, such as 3,5 or -1.") from None
    folder = out.expanduser()

    def make_task() -> CrossturnTask:
        conversations = load_conversations(data, parse_columns(column))
        plan = plan_for(
            conversations,
            served,
            judging,
            conditions=listed(conditions) or None,
            variants=listed(variants) or None,
            switch_at=turns,
            lengths=listed(lengths),
            limit=limit,
            seed=seed,
            max_new_tokens=max_new_tokens,
            system_prompt=system_prompt,
            prompt_baselines=prompt_baselines,
            keep_replies=keep_replies,
            judge_fidelity=judge_fidelity,
            steering=steering.checked(),
        )
        task = CrossturnTask(conversations, plan)
        counts = (len(task.groups), task.data.rows, len(plan.conditions))
        log.info("%s: %d of %d conversations, in %d conditions.", task.data.name, *counts)
        return task

    if run_to_end(make_task, folder, served or model, batch_size, options.methods_from(method), judging):
        warn_of_cut_offs(served, judging)
        _conclude(folder)


@crossturn_app.command("translate")
@options.with_flag_groups
def translate_command(
    context: typer.Context,
    *,
    data: Annotated[
        str,
        typer.Option(
            help="A set of conversations, as for run: crossturn, recall, recall-dev, examples, a JSONL file, or a "
            "folder of them."
        ),
    ],
    languages: Annotated[str, typer.Option(help="The languages to add, such as ko,hi.")],
    out: Annotated[
        Path,
        typer.Option(
            help="The new .jsonl file, with the set's own lines and the new ones. The same command resumes from "
            "OUT.work."
        ),
    ],
    column: _Column = None,
    source: Annotated[str, typer.Option(help="The language to translate from.")] = "en",
    limit: Annotated[int | None, typer.Option(min=1, help="A seeded sample of this many conversations.")] = None,
    seed: options.Seed = 0,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace --out even if it was edited, is an input, or would lose rows.")
    ] = False,
    as_json: options.AsJson = False,
    batch_size: options.BatchSize = 8,
    judge: JudgeFlags,
    model: options.ModelFlags,
    endpoint: EndpointFlags,
    requests: RequestFlags,
) -> None:
    """Translate each conversation into more languages, and have a judge verify and correct it.

    Without --judge nothing is verified. Added later, it costs no new translation.
    """
    from canvas_core.mixing.journal import OutputFile
    from canvas_core.tasks.crossturn.conversations import load_conversations
    from canvas_core.tasks.crossturn.translation import LEFT_OUT, TranslationJob, versions_in

    # Whatever can be refused without a model is refused before one loads.
    served, judging = endpoint.connect(requests), judge.connect(requests)
    requests.check_used(served, judging)
    check_one_model(context, served)
    if out.suffix.lower() != ".jsonl":
        raise InputError(f"--out names a file that ends in .jsonl, unlike {out.name!r}.")
    if not (codes := list(dict.fromkeys(map(named_language, listed(languages))))):
        raise InputError("--languages is empty. Name the languages to add, such as ko,hi.")
    output = OutputFile(out, Writer("crossturn translate", [data], overwrite=overwrite), versions_in)
    conversations = load_conversations(data, parse_columns(column))
    job = TranslationJob(conversations, named_language(source), codes, output.journal, limit, seed)
    output.check_keeps(job.planned)

    translator = load_translator(served or model, batch_size)
    log.info("Translating each turn with %s.", translator.name)
    show_progress(job.translating(translator), quiet=False)
    if judging:
        log.info("Verifying each conversation with %s.", judging.model)
        show_progress(job.verifying(judging), quiet=False)
    else:
        log.warning("Nothing has verified these translations. Add --judge and --judge-model to the same command.")
    warn_of_cut_offs(served, judging)
    content = job.file()
    output.write(content, content.count(b"\n"))
    for flaw, count in job.left_out.items():
        log.warning("Left out: %s × %s.", f"{count:,}", LEFT_OUT[flaw])
    show_report(job.report(), (), as_json=as_json)
    log.info("Finished. Run it with: canvas crossturn run --data %s --out FOLDER", shlex.quote(str(out)))


@crossturn_app.command("report")
@options.with_flag_groups
def report_command(
    folders: Annotated[list[Path], typer.Argument(help="Run folders or their ZIP files. Repeats give consistency.")],
    tables: options.Tables = "",
    as_json: options.AsJson = False,
    csv: options.Csv = None,
    overwrite: Overwrite = False,
    *,
    exports: ExportFlags,
) -> None:
    """Print the paper's tables for one or more runs. Needs no model."""
    from canvas_core.tasks.crossturn.format import read_run
    from canvas_core.tasks.crossturn.report import build_report
    from canvas_core.tasks.crossturn.report.replies import replies_by_model

    writer = Writer("crossturn report", folders, overwrite=overwrite)
    output = ReportOutput(writer, listed(tables), as_json, csv, exports)
    runs = [read_run(folder) for folder in folders]
    warn_of_unfinished(runs)
    output.send(build_report(replies_by_model(runs), listed(tables)), runs)


@crossturn_app.command("import")
def import_command(
    folder: Annotated[Path, typer.Argument(help="The authors' repository, or its results folder.")],
    tables: options.Tables = "",
    as_json: options.AsJson = False,
    csv: options.Csv = None,
    overwrite: Overwrite = False,
) -> None:
    """Print the same tables from the results that the paper's authors released. Needs no model."""
    from canvas_core.tasks.crossturn.released_results import import_results
    from canvas_core.tasks.crossturn.report import build_report

    output = ReportOutput(Writer("crossturn import", [folder], overwrite=overwrite), listed(tables), as_json, csv)
    output.send(build_report(import_results(folder.expanduser()), listed(tables)))


def _conclude(folder: Path) -> None:
    from canvas_core.tasks.crossturn.format import read_run

    records = read_run(folder).records
    if skipped := [record for record in records if record.skipped]:
        log.warning("Rows not run: %d. The first is %s: %s", len(skipped), skipped[0].id, skipped[0].skipped)
    empty = Counter(answer.empty for record in records for answer in record.answers.values())
    if empty[True]:
        log.warning("Empty replies: %d of %d. Fidelity leaves them out.", empty[True], empty.total())
    log.info("Finished. See the tables with: canvas crossturn report %s", shlex.quote(str(folder)))
