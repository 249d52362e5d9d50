"""`canvas mix`: code-switched questions from parallel ones, or from source questions alone."""

import logging
import shlex
from pathlib import Path
from typing import Annotated

import typer

from canvas_core.alignment import ENCODER
from canvas_core.cli import options
from canvas_core.cli.columns import ColumnFlags, parse_columns
from canvas_core.cli.endpoint_options import EndpointFlags, RequestFlags, warn_of_cut_offs
from canvas_core.cli.runner import check_one_model, load_translator
from canvas_core.cli.tables import show_report
from canvas_core.cli.terminal import listed, show_progress
from canvas_core.errors import InputError
from canvas_core.files.writer import Writer
from canvas_core.mixing.settings import CONDITIONS, FRAMES, SHARE, Mixing, named_language

log = logging.getLogger(__name__)


@options.with_flag_groups
def mix_command(
    context: typer.Context,
    file: Annotated[str, typer.Argument(help="Questions, with or without a target_question column; or mintaka.")],
    out: Annotated[
        Path,
        typer.Option(
            help="A .jsonl, .csv, .tsv or .xlsx file. The same command resumes from OUT.work, which keeps "
            "translations and alignments."
        ),
    ],
    column: ColumnFlags = None,
    languages: Annotated[
        str,
        typer.Option(
            help="The target languages, such as es,hi,ko. A model translates each question that the file lacks in "
            "one. Default: the file's own, and nothing is translated.",
            show_default=False,
        ),
    ] = "",
    conditions: Annotated[str, typer.Option(help=f"Any of {','.join(CONDITIONS)}.")] = ",".join(FRAMES),
    share: Annotated[
        str,
        typer.Option(
            help="The share of the source question's words to switch, as nearly as whole phrases allow, and at "
            "least one phrase. Several give a row each: 0.2,0.5,1."
        ),
    ] = str(SHARE),
    source: Annotated[
        str,
        typer.Option(help="The language of the source questions, as an ISO 639 code. Neither side has to be English."),
    ] = "en",
    seed: Annotated[int, typer.Option(help="Decides which phrases come first, and the sample of --limit.")] = 0,
    limit: Annotated[int | None, typer.Option(min=1, help="A seeded sample of this many questions.")] = None,
    split: Annotated[str | None, typer.Option(help="Only this split, such as dev or test.")] = None,
    keep_doubtful: Annotated[
        bool, typer.Option("--keep-doubtful", help="Write the rows that fail a check too, and flag them.")
    ] = False,
    encoder: Annotated[
        str,
        typer.Option(
            help="The multilingual encoder that aligns words: a Hub id or a folder. The default is a download of "
            "0.7 GB."
        ),
    ] = (ENCODER),
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace --out even if it was edited, is an input, or would lose rows.")
    ] = False,
    as_json: options.AsJson = False,
    batch_size: options.BatchSize = 16,
    *,
    model: options.ModelFlags,
    endpoint: EndpointFlags,
    requests: RequestFlags,
) -> None:
    """Make code-switched questions, by switching the aligned words of a question and its translation."""
    from canvas_core.alignment.encoder import Encoder
    from canvas_core.data.loader import load_unmixed
    from canvas_core.data.mixed import MixJob, pairs_in
    from canvas_core.data.question_file import check_suffix, question_file
    from canvas_core.mixing.journal import OutputFile
    from canvas_core.mixing.mixer import Mixer

    # Whatever can be refused without a model is refused before one loads.
    settings = Mixing(
        source=source, conditions=listed(conditions), shares=_shares(share), seed=seed, keep_doubtful=keep_doubtful
    )
    codes = list(dict.fromkeys(map(named_language, listed(languages))))
    served = endpoint.connect(requests)
    requests.check_used(served)
    check_one_model(context, served)
    check_suffix(out)
    output = OutputFile(out, Writer("mix", [file], overwrite=overwrite), _subjects_in)
    rows = load_unmixed(file, settings.source, split, parse_columns(column))
    pairs = pairs_in(rows, settings.source, codes, limit, seed)
    if not codes and not any(row.target_question for row in pairs):
        raise InputError(
            f"{file} has no translations. Add the columns target_question and language, or have a model translate "
            "it: --languages es,hi,ko"
        )
    rows_of_a_pair = len(settings.conditions) * len(settings.shares)
    output.check_keeps([(row.source_question, row.language) for row in pairs] * rows_of_a_pair)
    job = MixJob(pairs, Mixer(settings, Encoder(encoder, model.device), output.journal))

    if codes and job.untranslated:
        translator = load_translator(served or model, batch_size)
        log.info("Translating with %s.", translator.name)
        show_progress(job.translating(translator), quiet=False)
        del translator  # and with it the model, before the encoder loads
        warn_of_cut_offs(served)
    log.info("Aligning with %s.", job.mixer.encoder.name)
    show_progress(job.aligning(), quiet=False)
    outcome = job.outcome()
    outcome.check_any()
    output.write(question_file(outcome.rows, out.suffix), len(outcome.rows))
    show_report(outcome.report(), (), as_json=as_json)
    flags = f"--data {shlex.quote(str(out))}" + f" --source {settings.source}" * (settings.source != "en")
    log.info("Wrote %s rows. Read some, then: canvas bench run %s --out FOLDER", f"{len(outcome.rows):,}", flags)


def _subjects_in(path: Path) -> list[tuple[str | None, str | None]]:
    from canvas_core.data.question_file import read_question_file

    return [(row.source_question, row.language) for row in read_question_file(path).rows]


def _shares(text: str) -> tuple[float, ...]:
    try:
        return tuple(float(each.removesuffix("%")) / (100 if each.endswith("%") else 1) for each in listed(text))
    except ValueError:
        raise InputError("--share takes numbers above 0 and at most 1, such as 0.5 or 0.2,0.5,1.") from None
