"""What was run, and the cross-turn paper's tables. Replies to one conversation are a group in every interval."""

from collections.abc import Iterator, Sequence
from statistics import fmean, pstdev

from canvas_core.conversation.turns import PLAIN, SYSTEM
from canvas_core.reports.frame import Lines
from canvas_core.reports.scores import gain, percent
from canvas_core.reports.spec import (
    Group,
    N,
    Spec,
    Statistic,
    count,
    each,
    interval,
    methods_spec,
    optional,
    parts,
    value,
    words,
)
from canvas_core.reports.statistics import Estimate, chi_square, kruskal_p, mean_kappa, share_interval
from canvas_core.tagging import language_name
from canvas_core.tasks.crossturn.conditions import FAMILIES, LAST, LENGTHS, Condition

SWITCHES = ("en_to_x", "x_to_en", "x_to_y")
FOLLOWING_FROM, ANCHORING_UP_TO = 80, 20
RULE = (
    f"Query-following: {FOLLOWING_FROM}% or more in both directions. "
    f"Context-anchoring: {ANCHORING_UP_TO}% or less in X→EN. Mixed: anything else."
)
NOT_JUDGED = "not judged"
_FAULTS = {
    "no-query": "No query",
    "refused": "Refused",
    "role-order": "Roles out of order",
    "query-language": "Query in another language",
}


def share(lines: Lines, measure: str) -> Estimate:
    """Gives the percent of replies that pass a measure, among those that have a verdict on it."""
    known = lines.known(measure)
    return share_interval(known.values(measure).tolist(), known.groups)


def rate(measure: str) -> Statistic:
    return interval(measure, measure.capitalize(), ".1f", lambda lines: share(lines, measure))


def directions(*families: str) -> Group:
    return parts("direction", lambda lines: ((FAMILIES[name], lines.among("family", name)) for name in families))


def _by_condition(lines: Lines) -> list[tuple[Condition, Lines]]:
    return sorted(lines.by("condition").items(), key=lambda part: part[0].place)


def _judged(lines: Lines) -> str:
    judged = len(lines.known("accuracy"))
    return NOT_JUDGED if not judged else "all" if judged == len(lines) else f"{judged:,} of {len(lines):,}"


def against_plain(before: str, after: str) -> list[Statistic]:
    """Plain's fidelity and the variant's under these names, and the change on the rows that have both."""
    return [
        interval(before, before.capitalize(), ".1f", lambda lines: share(lines.of(PLAIN), "fidelity")),
        interval(after, after.capitalize(), ".1f", lambda lines: share(lines, "fidelity")),
        count("n", "n", lambda lines: len(lines.against(PLAIN).paired("fidelity"))),
        interval("change", "Change", "+.1f", lambda lines: gain(lines.against(PLAIN), "fidelity")),
    ]


VARIANT = parts("variant", lambda lines: ((name, lines.among("variant", name)) for name in lines.run.variants))
FIDELITY = [count("n", "n", lambda lines: len(lines.known("fidelity"))), rate("fidelity")]
_ACCURACY = [rate("accuracy"), words("judged", "Judged", _judged)]
_CONDITION = parts("condition", lambda lines: ((each.label, part) for each, part in _by_condition(lines)))
_WITH_ENGLISH = directions(*SWITCHES[:2])


def _fault(name: str, heading: str) -> Statistic:
    return count(name.replace("-", "_"), heading, lambda lines: lines.run.faults[name])


rows = Spec(
    "What was run",
    "The first two faults are rows that were not run. The others are run and counted, but a query that holds "
    "its answer gets no recall score.",
    key="model",
    rows=lambda model: model.frame.lines,
    only=lambda lines: lines.run.measured,
    statistics=[
        count("conversations", "Conversations", lambda lines: len(set(lines.groups))),
        count("replies", "Replies", len),
        count("empty", "Empty", lambda lines: len(lines.filled("empty"))),
        count("cut", "Cut at the limit", lambda lines: len(lines.among("finish", "length"))),
        *(_fault(name, heading) for name, heading in _FAULTS.items()),
        optional(count("answer_in_query", "Answer in the query", lambda ls: ls.run.faults["answer-in-query"] or None)),
    ],
)

methods = methods_spec("model")


def behaviour(en_to_x: float | None, x_to_en: float | None) -> str | None:
    """Names a model's behaviour. It needs both directions, or a model that only writes English would seem to follow."""
    if x_to_en is None:
        return None
    if x_to_en <= ANCHORING_UP_TO:
        return "context-anchoring"
    if x_to_en < FOLLOWING_FROM:
        return "mixed"
    return None if en_to_x is None else "query-following" if en_to_x >= FOLLOWING_FROM else "mixed"


def _both_ways(lines: Lines) -> list[Estimate]:
    return [share(lines.among("family", family), "fidelity") for family in SWITCHES[:2]]


def _fidelity_note(every: Sequence[Lines]) -> str:
    models = [lines.run for lines in every]
    copies = "In our runs, a copy of the query does not count. " if any(each.measured for each in models) else ""
    early = "".join(f" {each.name} switches at turn {each.switch_at}." for each in models if each.switch_at != LAST)
    return f"The percent of replies in the query's language, without the empty ones. {copies}{RULE}{early}"


fidelity = Spec(
    "Language fidelity (Table 2)",
    _fidelity_note,
    key="model",
    rows=lambda model: model.plain.among("family", *SWITCHES[:2]).known("fidelity"),
    only=len,
    statistics=[
        N,
        interval("en_to_x", "EN→X", ".1f", lambda lines: lines.once(_both_ways)[0]),
        interval("x_to_en", "X→EN", ".1f", lambda lines: lines.once(_both_ways)[1]),
        words("behaviour", "Behaviour", lambda lines: behaviour(*(way.value for way in lines.once(_both_ways)))),
    ],
)


def _by_foreign_language(lines: Lines) -> Iterator[tuple[str, Lines]]:
    for condition, part in _by_condition(lines):
        yield language_name(condition.query if condition.family == "en_to_x" else condition.context), part


def _by_length(lines: Lines) -> list[tuple[str, Lines]]:
    found = lines.known("followed").by("length")
    return [(length, found[length]) for length in LENGTHS if length in found]


by_language = Spec(
    "Fidelity by language (Table 3)",
    "The language is X, whether it is the context's or the query's.",
    key="model",
    rows=lambda model: model.plain,
    by=[_WITH_ENGLISH, parts("language", _by_foreign_language)],
    statistics=FIDELITY,
)
by_length = by_language.but(
    title="Fidelity by length (Table 4)",
    note="Short is up to 5 turns, medium 6 to 9, and long 10 or more.",
    by=[_WITH_ENGLISH, parts("length", _by_length)],
)


def _chi_square(lines: Lines) -> tuple[float | None, float | None]:
    return chi_square(part.values("fidelity").tolist() for _, part in _by_length(lines))


def _kruskal(lines: Lines) -> float | None:
    lengths = (part.by("group").values() for _, part in _by_length(lines))
    return kruskal_p([percent(conversation["fidelity"]) or 0 for conversation in length] for length in lengths)


length_test = Spec(
    "Does length matter? (Table 4)",
    "χ² treats a conversation's translations as independent, as the paper does. The last column does not: "
    "it is a Kruskal-Wallis test on each conversation's mean.",
    key="model",
    rows=lambda model: model.plain.known("followed"),
    by=[_WITH_ENGLISH, Group([], lambda lines: [lines] if len(lines.distinct("length")) > 1 else [])],
    statistics=[
        N,
        value("chi_square", "χ²", ".2f", lambda lines: lines.once(_chi_square)[0]),
        value("p", "p", ".2g", lambda lines: lines.once(_chi_square)[1]),
        value("p_by_conversation", "p by conversation", ".2g", _kruskal),
    ],
)

accuracy = Spec(
    "Task accuracy (Table 5)",
    "The percent of replies that a model judge passed against their rubric. An empty reply fails.",
    key="model",
    rows=lambda model: model.plain,
    by=[directions(*FAMILIES)],
    statistics=[count("n", "n", lambda lines: len(lines.known("accuracy"))), *_ACCURACY],
)

cross_lingual = Spec(
    "Switching without English (Table 6)",
    "n counts the replies behind fidelity.",
    key="model",
    rows=lambda model: model.plain.among("family", "x_to_y"),
    by=[_CONDITION],
    statistics=[*FIDELITY, *_ACCURACY],
)

system_prompt = Spec(
    "The explicit system prompt (Table 7)",
    "Fidelity without and with it. The change is in points, over the n rows that have both replies.",
    key="model",
    rows=lambda model: model.main.among("variant", SYSTEM),
    by=[directions(*FAMILIES)],
    statistics=against_plain("none", "explicit"),
)


def _repeated_verdicts(lines: Lines) -> Iterator[Lines]:
    """Notes each run's verdicts on the conversations that have one in every run."""
    measure = lines.keys["measure"]
    repeats = lines.known(measure).by("repeat").values()
    runs = [dict(zip(repeat.values("group"), repeat.values(measure), strict=True)) for repeat in repeats]
    if len(runs) > 1 and (shared := sorted(set.intersection(*map(set, runs)))):
        verdicts = [[run[name] for name in shared] for run in runs]
        yield lines.noting(verdicts=verdicts, means=[100 * fmean(run) for run in verdicts])


def _agreement(lines: Lines) -> float:
    return 100 * fmean(len(set(verdicts)) == 1 for verdicts in zip(*lines.keys["verdicts"], strict=True))


consistency = Spec(
    "Run-to-run consistency (Tables 11 and 12)",
    "Over the n conversations with a verdict in every run. Std is the population's, and κ the mean of Cohen's.",
    key="model",
    rows=lambda model: model.repeats.among("variant", PLAIN),
    by=[each("measure", lambda _: ("fidelity", "accuracy")), _CONDITION, Group([], _repeated_verdicts)],
    statistics=[
        count("runs", "Runs", lambda lines: len(lines.keys["verdicts"])),
        count("n", "n", lambda lines: len(lines.keys["verdicts"][0])),
        value("mean", "Mean", ".1f", lambda lines: fmean(lines.keys["means"])),
        value("std", "Std", ".2f", lambda lines: pstdev(lines.keys["means"])),
        value("kappa", "κ", ".2f", lambda lines: mean_kappa(lines.keys["verdicts"])),
        value("agreement", "All agree, %", ".1f", _agreement),
    ],
)

conditions = cross_lingual.but(
    title="Every condition (Tables 13 to 16)", rows=lambda model: model.main, by=[VARIANT, _CONDITION], detail=True
)
