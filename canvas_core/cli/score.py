"""`canvas bench score` and `rescore`: stored answers scored again, into a copy or in place."""

import logging
import shlex
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from canvas_core.cli import options
from canvas_core.cli.endpoint_options import JudgeFlags, RequestFlags, warn_of_cut_offs
from canvas_core.cli.terminal import show_progress, warn_of_unfinished

log = logging.getLogger(__name__)

_Data = Annotated[
    str | None, typer.Option(help="The run's questions: for gold answers that it does not store, or for new columns.")
]


@options.with_flag_groups
def score_command(
    folder: Annotated[Path, typer.Argument(help="A run folder or its ZIP file. It is only read.")],
    *,
    out: Annotated[Path, typer.Option(help="The folder for the scored copy. The same command resumes it.")],
    scorer: Annotated[
        list[str] | None,
        typer.Option(help="One more score: chrf, file.py:function or package:function. Repeat it for several."),
    ] = None,
    data: _Data = None,
    judge: JudgeFlags,
    requests: RequestFlags,
) -> None:
    """Score the stored answers into a new run: by today's rules, chrF, a judge or your function. Needs no model."""
    from canvas_core.tasks.preparing import questions_for
    from canvas_core.tasks.questions.format import read_run
    from canvas_core.tasks.questions.running.rescoring import changed_scores
    from canvas_core.tasks.questions.running.scored_copy import score_into
    from canvas_core.tasks.questions.running.scorers import load_scorers

    judging = judge.connect(requests)
    requests.check_used(judging)
    run, out = read_run(folder), out.expanduser()
    warn_of_unfinished([run])
    with closing(score_into(run, out, questions_for(run.folder, data), load_scorers(scorer or ()), judging)) as steps:
        show_progress(steps, quiet=False)
    warn_of_cut_offs(judging)
    log.info(
        "By today's rules, %s answers got another score.", f"{changed_scores(run.records, read_run(out).records):,}"
    )
    log.info("Finished. See the tables with: canvas bench report %s", shlex.quote(str(out)))


def rescore_command(
    folders: Annotated[list[Path], typer.Argument(help="Run folders, finished or not.")], data: _Data = None
) -> None:
    """Score the stored answers again by today's rules, in place, and store each one's language. Needs no model."""
    from canvas_core.study.write_folder import claimed
    from canvas_core.tasks.preparing import questions_for
    from canvas_core.tasks.questions.running.rescoring import rescore

    for folder in (folder.expanduser() for folder in folders):
        questions = questions_for(folder, data)
        with claimed(folder):
            log.info("%s: %s answers got another score.", folder, f"{rescore(folder, questions):,}")
