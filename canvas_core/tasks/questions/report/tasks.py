"""The tables on multiple choice over dialogs, and on answers from retrieved passages (4.3, H.16)."""

from collections.abc import Iterator, Sequence

import numpy as np

from canvas_core.data.rows import LETTERS, TASKS
from canvas_core.reports.frame import Lines
from canvas_core.reports.scores import BROKEN, FIXED, change, gain, level, percent, unless_base
from canvas_core.reports.spec import Group, N, Spec, Statistic, count, interval, parts, value, variants, words
from canvas_core.reports.statistics import Estimate, score_interval
from canvas_core.reports.table import keys
from canvas_core.tasks.questions.format import BASE
from canvas_core.tasks.questions.report.runs import ALL, CANVAS, LANGUAGE_AND_ALL, STEERED, LabelledRun

BILINGUAL, TRILINGUAL = "bilingual", "trilingual"
SHORT_ANSWER, RIGHT = "short answer", "right"
RECALL_AT = (1, 3, 5, 10)
_LANGUAGES = "choice.languages"


def _dialog_rows(run: LabelledRun) -> Lines:
    return run.answered.known(_LANGUAGES).among("condition", *TASKS)


def _by_task(lines: Lines) -> list[tuple[str, Lines]]:
    return [(task, lines.among("condition", task)) for task in TASKS]


def _by_mix(lines: Lines) -> list[tuple[str, Lines]]:
    spoken = np.array(list(map(len, lines.values(_LANGUAGES))))
    return [(ALL, lines), (BILINGUAL, lines.where(spoken == 2)), (TRILINGUAL, lines.where(spoken > 2))]


def _by_languages(lines: Lines) -> list[tuple[str, Lines]]:
    found = lines.by(_LANGUAGES)
    return [("-".join(codes), found[codes]) for codes in sorted(found, key=lambda codes: (len(codes), codes))]


_TASK, _VARIANT = parts("task", _by_task), variants(lambda run: run.variants)

dialogs = Spec(
    "Dialog tasks (Table 3)",
    "A reply from which no option can be read is unparsed, and counts as wrong. In intervals, a dialog is one group.",
    rows=_dialog_rows,
    by=[_TASK, parts("mix", _by_mix), _VARIANT],
    statistics=[
        N,
        value("chance", "Chance", ".1f", lambda lines: percent(1 / lines["choice.options"])),
        interval("accuracy", "Accuracy", ".1f", lambda lines: level(lines, "correct")),
        unless_base(interval("gain", "Δ to base", "+.1f", lambda lines: gain(lines, "correct"))),
        unless_base(FIXED),
        unless_base(BROKEN),
        count("unparsed", "Unparsed", lambda lines: len(lines) - len(lines.known("letter"))),
    ],
)
dialogs_by_language = dialogs.but(
    title="Dialog tasks by language (Table 3)", by=[_TASK, parts("languages", _by_languages), _VARIANT], detail=True
)


def _choosers(lines: Lines) -> Iterator[Lines]:
    yield lines.noting(variant=RIGHT, letters=lines.values("choice.right").tolist())
    for variant in lines.run.variants:
        yield lines.noting(variant=variant, letters=lines.of(variant).values("letter").tolist())


def _letter_counts(every: Sequence[Lines]) -> list[Statistic]:
    def times(letter: str | None, heading: str) -> Statistic:
        return count(heading.lower(), heading, lambda lines: lines.keys["letters"].count(letter))

    most = max((options for lines in every for options in lines.distinct("choice.options")), default=0)
    return [*(times(letter, letter) for letter in LETTERS[:most]), times(None, "Unparsed")]


letters = Spec(
    "Letters chosen",
    "How often each letter is the right one, and how often each variant chose it. A model that always gives one "
    "letter scores that letter's share of the right ones.",
    rows=_dialog_rows,
    by=[_TASK, Group(keys("variant"), _choosers)],
    statistics=_letter_counts,
)


def _alike(one: LabelledRun, other: LabelledRun) -> bool:
    """Whether two runs put the same questions to the same model in the same way, passages aside."""

    def key(run: LabelledRun) -> tuple[object, ...]:
        manifest, settings = run.manifest, run.manifest.settings
        data = manifest.data.rows_sha256 or manifest.data.sha256
        return manifest.model, data, settings.source, settings.max_new_tokens, settings.posing

    return key(one) == key(other)


def _has_passages(lines: Lines) -> bool:
    """Whether the run has retrieved passages, or asks the same questions as another run that has."""
    return any(other.manifest.data.retrieval and _alike(other, lines.run) for other in (lines.run, *lines.runs))


def _retrieval_tasks(lines: Lines) -> Iterator[tuple[str, Lines]]:
    run = lines.run
    short = lines.where(np.isin(lines.at, run.scored.at))
    for task, part in (*_by_task(lines.known(_LANGUAGES)), (SHORT_ANSWER, short)):
        if part and (not run.manifest.data.retrieval or part.values("retrieved")[0]):
            yield task, part.noting(score="f1" if task == SHORT_ANSWER else "correct")


def _passage_gain(lines: Lines) -> Estimate:
    """Base with the passages minus base in the runs without any."""
    score, closed_book = lines.keys["score"], dict[str, float]()
    for other in lines.runs if lines.run.manifest.data.retrieval else ():
        if not other.manifest.data.retrieval and _alike(other, lines.run):
            closed_book |= dict(zip(other.answered.values("id"), other.answered[score], strict=True))
    paired = lines.among("id", *closed_book).of(BASE)
    return change(paired, 100.0 * paired[score] - 100.0 * np.array([closed_book[id] for id in paired.values("id")]))


_SEARCH = [
    words("query", "Query", lambda lines: getattr(lines.run.manifest.data.retrieval, "query", "none")),
    count("top_k", "K", lambda lines: getattr(lines.run.manifest.data.retrieval, "top_k", 0)),
    words("metric", "Metric", lambda lines: "F1" if lines.keys["score"] == "f1" else "accuracy"),
    N,
    value("base", "Base", ".1f", lambda lines: percent(lines.before[lines.keys["score"]])),
]

retrieval = Spec(
    "Retrieval (Table 27)",
    "Δ is CANVAS minus base. Passages add is base with them minus base without, on the rows that a run of the same "
    "model and data without --corpus also has; give both runs to see it.",
    rows=lambda run: run.answered,
    only=_has_passages,
    by=[parts("task", _retrieval_tasks)],
    statistics=[
        *_SEARCH,
        value("canvas", "CANVAS", ".1f", lambda lines: percent(lines.of(CANVAS)[lines.keys["score"]])),
        interval("gain", "Δ", "+.1f", lambda lines: gain(lines.of(CANVAS), lines.keys["score"])),
        interval("passage_gain", "Passages add", "+.1f", _passage_gain),
    ],
)

retrieval_by_method = retrieval.but(
    title="Retrieval, by method",
    note="Δ is the method minus base, both with the run's passages.",
    by=[*retrieval.by, STEERED],
    statistics=[
        *_SEARCH,
        value("score", "Method", ".1f", lambda lines: percent(lines[lines.keys["score"]])),
        interval("gain", "Δ", "+.1f", lambda lines: gain(lines, lines.keys["score"])),
    ],
)


def _recall_at(k: int) -> Statistic:
    return value(f"recall_{k}", f"Recall@{k}", ".1f", lambda lines: percent(lines["passage_rank"] <= k))


def _first_hit(lines: Lines) -> Estimate:
    return score_interval((100.0 * (lines["passage_rank"] == 1)).tolist(), lines.groups)


RECALL = [N, interval("recall_1", "Recall@1", ".1f", _first_hit), *map(_recall_at, RECALL_AT[1:])]

recall = Spec(
    "Recall of the search",
    "How often the passage that a row names is among the first K of the search, whatever K the run used.",
    rows=lambda run: run.written.filled("passage_rank"),
    only=lambda lines: lines.run.manifest.data.retrieval,
    by=[LANGUAGE_AND_ALL],
    statistics=[
        words("query", "Query", lambda lines: lines.run.manifest.data.retrieval.query),
        count("passages", "Passages", lambda lines: lines.run.manifest.data.retrieval.passages),
        *RECALL,
    ],
)
