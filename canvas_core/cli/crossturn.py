"""`canvas crossturn`: run the cross-turn study, report on its run folders, and read the authors' results."""

import logging
import shlex
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from canvas_core.backends.endpoint import CONCURRENCY, RETRIES, TIMEOUT_SECONDS
from canvas_core.cli import endpoint_options as served
from canvas_core.cli import options
from canvas_core.cli.bench_output import listed, show_progress, show_report, warn_of_unfinished
from canvas_core.cli.options import PAPER
from canvas_core.cli.terminal import load_lab
from canvas_core.conversation.turns import PLAIN, STEERED, SYSTEM, SYSTEM_PROMPT
from canvas_core.errors import InputError

if TYPE_CHECKING:
    from canvas_core.tasks.crossturn.conditions import Plan
    from canvas_core.tasks.crossturn.data import Conversations
    from canvas_core.tasks.crossturn.report.replies import ModelReplies

log = logging.getLogger(__name__)
crossturn_app = typer.Typer(
    help="Does a model follow the latest query's language, or stay with the context's?", no_args_is_help=True
)

# A few sentences show a reply's language. A judge needs all of it, and a reasoning model thinks first.
_REPLY_TOKENS, _JUDGED_REPLY_TOKENS, _REASONING_REPLY_TOKENS = 64, 1024, 8192


def _judging(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Judge")


def _flag(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, show_default=False)


Tables = Annotated[str, _flag("Only these tables, such as fidelity,by-length.")]
AsJson = Annotated[bool, _flag("Print the report as JSON.", "--json")]
Csv = Annotated[Path | None, _flag("A folder to write each table to.")]


@crossturn_app.command("run")
def run_command(
    context: typer.Context,
    data: Annotated[str, _flag("crossturn (the authors', downloaded), examples, a JSONL file, or a folder of them.")],
    out: Annotated[Path, _flag("The run folder. The same command resumes an unfinished one.")],
    conditions: Annotated[
        str, _flag("main, all, en, x, en_to_x, x_to_en, x_to_y, or names such as de_to_en. Default: main.")
    ] = "",
    variants: Annotated[
        str, _flag("Beside plain: system, steered, system-steered. Default: system, and steered on a local model.")
    ] = "",
    switch_at: Annotated[
        str, typer.Option(help="The first turn in the query's language: from 2 up, or from -1 (the query) down.")
    ] = "-1",
    lengths: Annotated[str, typer.Option(help="Short is up to 5 turns, and long 10 or more.")] = "short,medium,long",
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
    batch_size: Annotated[int, typer.Option(min=1, help="The most conversations in one batch.")] = 8,
    judge: Annotated[str | None, _judging("An OpenAI-compatible server. Its key is CANVAS_JUDGE_API_KEY.")] = None,
    judge_model: Annotated[str | None, _judging("The model that scores each reply against its rubric.")] = None,
    judge_fidelity: Annotated[bool, _judging("Let it judge each reply's language too.", "--judge-fidelity")] = False,
    judge_extra_body: Annotated[str | None, _judging("In place of --extra-body, for the judge.")] = None,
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
    quantize: options.Quantize = "auto",
    optimize: options.Optimize = True,
    endpoint: served.EndpointUrl = None,
    endpoint_model: served.EndpointModel = None,
    timeout: served.Timeout = TIMEOUT_SECONDS,
    retries: served.Retries = RETRIES,
    concurrency: served.Concurrency = CONCURRENCY,
    reasoning: served.Reasoning = False,
    thinking_tokens: served.ThinkingTokens = None,
    extra_body: served.ExtraBody = None,
) -> None:
    """Reply to every conversation in every condition, into a run folder."""
    from canvas_core.study.write_folder import check_resumable, claimed
    from canvas_core.tasks.crossturn import judges
    from canvas_core.tasks.crossturn.data import as_begun, load_conversations, select
    from canvas_core.tasks.crossturn.format import CROSSTURN
    from canvas_core.tasks.crossturn.runner import Answerer, run_crossturn
    from canvas_core.tasks.crossturn.served import ServedModel
    from canvas_core.tasks.questions.running.restarting import freed_on_failure

    # Whatever can be refused without a model is refused before one loads.
    server = served.endpoint_from(context.params)
    judging = served.endpoint_from(context.params, "judge", judges.KEY_VARIABLE)
    served.check_used(context.params, server, judging)
    if judge_fidelity and not judging:
        raise InputError("--judge-fidelity needs a judge. Give --judge and --judge-model.")
    folder = out.expanduser()
    conversations = as_begun(load_conversations(data), folder)
    if judging and not judge_fidelity and not any(item.rubric for item in conversations.items.values()):
        raise InputError('No conversation has a "rubric" to judge by. Add some, or give --judge-fidelity.')
    plan = _plan(context.params, conversations)
    groups = select(conversations, plan)
    answerer: Answerer | None = ServedModel(server, plan) if server else None
    with claimed(folder):
        check_resumable(folder, plan, conversations.sha256, CROSSTURN)
    log.info(
        "%s: %d of %d conversations, in %d conditions.",
        *(conversations.name, len(groups), len(conversations.items), len(plan.conditions)),
    )
    if answerer is None:
        from canvas_core.tasks.crossturn.local import LocalModel

        answerer = LocalModel(load_lab(model, dtype, device, quantize, optimize), plan, batch_size)
    scorer = judges.Judge(judging, judge_fidelity) if judging else None
    with freed_on_failure(folder), closing(run_crossturn(answerer, conversations, plan, folder, scorer)) as steps:
        show_progress(steps, quiet=False)
    served.warn_of_cut_offs(server, judging)
    _conclude(folder)


@crossturn_app.command("report")
def report_command(
    folders: Annotated[list[Path], typer.Argument(help="Run folders, finished or not. Repeats give consistency.")],
    tables: Tables = "",
    as_json: AsJson = False,
    csv: Csv = None,
) -> None:
    """Print the paper's tables for one or more runs. Needs no model."""
    from canvas_core.tasks.crossturn.format import read_run
    from canvas_core.tasks.crossturn.report.replies import replies_by_model

    runs = [read_run(folder) for folder in folders]
    warn_of_unfinished(runs)
    _print(replies_by_model(runs), tables, as_json, csv)


@crossturn_app.command("import")
def import_command(
    folder: Annotated[Path, typer.Argument(help="The authors' repository, or its results folder.")],
    tables: Tables = "",
    as_json: AsJson = False,
    csv: Csv = None,
) -> None:
    """Print the same tables from the results that the paper's authors released. Needs no model."""
    from canvas_core.tasks.crossturn.importing import import_results

    _print(import_results(folder.expanduser()), tables, as_json, csv)


def _plan(flags: dict[str, Any], conversations: "Conversations") -> "Plan":
    from canvas_core.tasks.crossturn.conditions import Plan, choose

    available = conversations.conditions
    usual = "main" if any(each.family in ("en_to_x", "x_to_en", "en") for each in available) else "all"
    try:
        switch_at = tuple(int(turn) for turn in listed(flags["switch_at"]))
    except ValueError:
        raise InputError("--switch-at takes turn numbers, such as 3,5 or -1.") from None
    tokens = _JUDGED_REPLY_TOKENS if flags["judge"] else _REPLY_TOKENS
    defaults: dict[str, Any] = {
        "max_new_tokens": _REASONING_REPLY_TOKENS if flags["reasoning"] and flags["endpoint"] else tokens,
        "keep_replies": not conversations.by_authors,
    }
    return Plan(
        conditions=tuple(each.name for each in choose(listed(flags["conditions"]) or [usual], available)),
        variants=listed(flags["variants"]) or ((PLAIN, SYSTEM) if flags["endpoint"] else (PLAIN, SYSTEM, STEERED)),
        switch_at=switch_at,
        lengths=listed(flags["lengths"]),
        steering=options.steering_from(flags),
        judge=flags["judge_model"],
        **{name: flags[name] for name in ("limit", "seed", "system_prompt", "prompt_baselines", "judge_fidelity")},
        **{name: default if flags[name] is None else flags[name] for name, default in defaults.items()},
    )


def _conclude(folder: Path) -> None:
    from canvas_core.tasks.crossturn.format import read_run

    records = read_run(folder).records
    if skipped := [record for record in records if record.skipped]:
        log.warning("Rows not run: %d. The first is %s: %s", len(skipped), skipped[0].id, skipped[0].skipped)
    empty = Counter(answer.empty for record in records for answer in record.answers.values())
    if empty[True]:
        log.warning("Empty replies: %d of %d. Fidelity leaves them out.", empty[True], empty.total())
    log.info("Finished. See the tables with: canvas crossturn report %s", shlex.quote(str(folder)))


def _print(models: list["ModelReplies"], tables: str, as_json: bool, csv: Path | None) -> None:
    from canvas_core.tasks.crossturn.report import build_report

    show_report(build_report(models, listed(tables)), listed(tables), as_json=as_json, csv=csv)
