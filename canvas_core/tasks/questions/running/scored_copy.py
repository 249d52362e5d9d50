"""A copy of a run with its answers scored anew. The original is only read."""

from collections.abc import Generator, Sequence
from pathlib import Path

from canvas_core.backends.endpoint import Endpoint
from canvas_core.errors import InputError
from canvas_core.measures.scores import RULES
from canvas_core.study import write_folder
from canvas_core.study.format import MANIFEST
from canvas_core.study.runner import Step, judge_used, with_verdicts
from canvas_core.tasks.questions.data.sets import QuestionSet
from canvas_core.tasks.questions.format import STUDY, Manifest, Record, Run, read_run
from canvas_core.tasks.questions.rows import Row
from canvas_core.tasks.questions.rubrics import checks_for
from canvas_core.tasks.questions.running.rescoring import rescored
from canvas_core.tasks.questions.running.scorers import Scorer

_ROWS_PER_WRITE, _JUDGED_ROWS_PER_WRITE = 1024, 32


def score_into(
    run: Run, out: Path, questions: QuestionSet | None, scorers: Sequence[Scorer], judge: Endpoint | None
) -> Generator[Step, None, None]:
    """Yields once at the start and after each write, and resumes, like `run_task`. `questions` are as for `rescore`."""
    if out.exists() and out.samefile(run.folder):
        raise InputError(f"{out} is the run itself, which stays as it is. Choose another --out.")
    pairs = rescored(run, questions)
    if judge and not any(row.answers for row, _ in pairs):
        raise InputError(f"{run.folder} has no gold answers to judge by. Leave out --judge.")
    manifest = run.manifest.model_copy(
        update={
            "scoring": RULES,
            "scored_from": run.folder.resolve().name,
            "scorers": run.manifest.scorers | {scorer.name: scorer.version for scorer in scorers},
            "judge": judge_used(judge) or run.manifest.judge,
        }
    )
    with write_folder.claimed_for_run(out):
        _check_out(run, out, manifest)
        done = write_folder.begin(out, STUDY, manifest)
        left = [(row, record) for row, record in pairs if record.id not in done]
        yield Step(len(pairs) - len(left), len(pairs))
        size = _JUDGED_ROWS_PER_WRITE if judge else _ROWS_PER_WRITE
        while left:
            window = [(row, _with_scores(row, record, scorers)) for row, record in left[:size]]
            write_folder.append(out, with_verdicts(window, checks_for, judge))
            del left[:size]
            yield Step(len(pairs) - len(left), len(pairs))


def _with_scores(row: Row, record: Record, scorers: Sequence[Scorer]) -> Record:
    """Equal answers are scored once, so they cost less and come out equal."""
    texts = dict.fromkeys(reply.text for reply in record.answers.values())
    given = {text: {name: value for each in scorers for name, value in each(text, row).items()} for text in texts}
    answers = {}
    for variant, reply in record.answers.items():
        kept = {name: value for name, value in reply.scores.items() if not any(each.gave(name) for each in scorers)}
        answers[variant] = reply.model_copy(update={"scores": kept | given[reply.text]})
    return record.model_copy(update={"answers": answers})


def _check_out(run: Run, out: Path, manifest: Manifest) -> None:
    """Only a scoring of these very answers, by these very scorers, is resumed."""
    if not (out / MANIFEST).exists():
        return
    begun, said = read_run(out), {record.id: _texts(record) for record in run.records}
    if not begun.manifest.scored_from or any(said.get(record.id) != _texts(record) for record in begun.records):
        raise InputError(f"{out} holds another run. Choose another --out.")
    if (begun.manifest.scorers, begun.manifest.scoring) != (manifest.scorers, manifest.scoring):
        raise InputError(
            f"{out} holds the scores of other scorers or rules, or of a scorer whose file has changed since. "
            "Choose another --out."
        )


def _texts(record: Record) -> dict[str, str]:
    return {variant: reply.text for variant, reply in record.answers.items()}
