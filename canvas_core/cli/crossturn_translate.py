"""`canvas crossturn translate`: add a language to a set of conversations."""

import logging
import shlex
from pathlib import Path
from typing import Annotated

import typer

from canvas_core.cli import options
from canvas_core.cli.endpoint_options import EndpointFlags, JudgeFlags, RequestFlags, warn_of_cut_offs
from canvas_core.cli.tables import show_report
from canvas_core.cli.terminal import listed, show_progress
from canvas_core.cli.translators import check_one_model, load_translator
from canvas_core.errors import InputError
from canvas_core.files.writer import Writer
from canvas_core.mixing.settings import named_language

log = logging.getLogger(__name__)


@options.with_flag_groups
def translate_command(
    context: typer.Context,
    *,
    data: Annotated[str, typer.Option(help="crossturn, examples, a JSONL file, or a folder of them.")],
    languages: Annotated[str, typer.Option(help="The languages to add, such as ko,hi.")],
    out: Annotated[Path, typer.Option(help="The new .jsonl file, with the whole set. The same command resumes.")],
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
    """Translate each conversation into more languages, and have a judge verify and correct it."""
    from canvas_core.mixing.journal import OutputFile
    from canvas_core.tasks.crossturn.data import load_conversations
    from canvas_core.tasks.crossturn.translating import LEFT_OUT, TranslationJob, versions_in

    # Whatever can be refused without a model is refused before one loads.
    served, judging = endpoint.connect(requests), judge.connect(requests)
    requests.check_used(served, judging)
    check_one_model(context, served)
    if out.suffix.lower() != ".jsonl":
        raise InputError(f"--out names a file that ends in .jsonl, unlike {out.name!r}.")
    if not (codes := list(dict.fromkeys(map(named_language, listed(languages))))):
        raise InputError("--languages is empty. Name the languages to add, such as ko,hi.")
    output = OutputFile(out, Writer("crossturn translate", [data], overwrite=overwrite), versions_in)
    job = TranslationJob(load_conversations(data), named_language(source), codes, output.journal, limit, seed)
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
