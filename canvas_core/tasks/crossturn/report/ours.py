"""The tables that the paper lacks: steering and its controls, coherence, the turn of the switch, and the lean."""

from collections.abc import Iterator

from canvas_core.conversation.turns import PLAIN, STEERED, SYSTEM
from canvas_core.reports.frame import Lines
from canvas_core.reports.scores import gain, mean_of, percent_of
from canvas_core.reports.spec import Group, N, Spec, Statistic, interval, parts, value
from canvas_core.reports.statistics import Estimate, mean_interval
from canvas_core.reports.table import keys
from canvas_core.tasks.crossturn.conditions import FAMILIES
from canvas_core.tasks.crossturn.report.paper import FIDELITY, SWITCHES, VARIANT, against_plain, directions, rate

EVERY_SWITCH = "All"
MEASURES = ("fidelity", "recall", "both")
PLAIN_BY_OUTCOME = {"plain, followed": "followed", "plain, stayed": "stayed"}
_OUTCOMES = {
    "followed": "Followed",
    "copied": "Copied the query",
    "stayed": "Stayed",
    "other": "Third language",
    "no-language": "No language",
    "empty": "Empty",
}
_SCORED = (
    "Recall is whether a reply holds an accepted answer, in any language. Both is whether it also follows the query."
)


def _is_measured(lines: Lines) -> bool:
    return lines.run.measured


steering = Spec(
    "Steering across turns (our extension)",
    "Fidelity of the plain and the steered reply. The change is in points, over the n rows that have both.",
    key="model",
    rows=lambda model: model.main.where(~model.main.holds("variant", PLAIN, SYSTEM)),
    only=_is_measured,
    by=[directions(*SWITCHES), VARIANT],
    statistics=[
        *against_plain("plain", "steered"),
        mean_of("alpha", "Mean α", ".2f"),
        percent_of("as_plain", "Same reply, %", ".0f"),
    ],
)


def _all_and_each_direction(lines: Lines) -> list[tuple[str, Lines]]:
    """Splits lines by the direction of the switch. If there are several, all of them together come first."""
    apart = [(FAMILIES[name], part) for name in SWITCHES if (part := lines.among("family", name))]
    return [(EVERY_SWITCH, lines), *apart] if len(apart) > 1 else apart


_DIRECTION = parts("direction", _all_and_each_direction)
_MEASURE = parts("measure", lambda lines: ((measure, lines.paired(measure)) for measure in MEASURES))

recall = Spec(
    "Keeping the context",
    f"Percent of the n replies to conversations with accepted answers. {_SCORED}",
    key="model",
    rows=lambda model: model.main.among("family", *SWITCHES),
    only=_is_measured,
    by=[_DIRECTION, Group([], lambda lines: [lines.known("recall")]), VARIANT],
    statistics=[N, *map(rate, MEASURES)],
)


def _against_plain(lines: Lines) -> Iterator[tuple[str, Lines]]:
    return ((name, lines.among("variant", name).against(PLAIN)) for name in lines.run.variants if name != PLAIN)


def _steered_against(lines: Lines) -> Iterator[tuple[str, Lines]]:
    return ((name, lines.among("variant", STEERED).against(name)) for name in lines.run.variants if name != STEERED)


changes = recall.but(
    title="Each variant against plain",
    note=f"The variant minus plain in points, over the n rows that have both replies. {_SCORED}",
    by=[_DIRECTION, parts("variant", _against_plain), _MEASURE],
    statistics=[N, interval("change", "Change", "+.1f", lambda lines: gain(lines, lines.keys["measure"]))],
    detail=True,
)

controls = recall.but(
    title="Steering against each other variant",
    note=f"Steered minus the other in points, over the n rows that have both replies. {_SCORED}",
    by=[_DIRECTION, parts("against", _steered_against), _MEASURE],
    statistics=[N, interval("lead", "Steering's lead", "+.1f", lambda lines: gain(lines, lines.keys["measure"]))],
)


def _outcome(name: str, heading: str) -> Statistic:
    return value(name.replace("-", "_"), heading, ".1f", lambda ls: 100 * len(ls.among("outcome", name)) / len(ls))


outcomes = steering.but(
    title="Which language the replies are in",
    note="Percent of all replies, by `reply_language`.",
    rows=lambda model: model.main,
    statistics=[N, *(_outcome(name, heading) for name, heading in _OUTCOMES.items())],
)


def _coherence_change(lines: Lines) -> Estimate:
    return Estimate() if lines.keys["variant"] == PLAIN else gain(lines.against(PLAIN), "coherent")


coherence = outcomes.but(
    title="Coherence",
    note="Coherent: not empty, in a language, with no broken character, and not repetitive. That is a floor, not "
    "quality. A reply that copies the query does not count as following it. "
    "All in percent; the change is from plain.",
    statistics=[
        N,
        rate("coherent"),
        interval("change", "Change", "+.1f", _coherence_change),
        percent_of("repetitive", "Repetitive"),
        percent_of("copies_query", "Copies the query"),
        percent_of("copies_context", "Copies the context"),
    ],
)

switch_turn = Spec(
    "Fidelity by the turn of the switch",
    "The turn is the first in the query's language; -1 is the query. Conversations too short for one lack it.",
    key="model",
    rows=lambda model: model.frame.lines.among("repeat", 1).filled("switch_at"),
    only=lambda lines: len(lines.distinct("switch_at")) > 1,
    by=[
        parts("direction", lambda lines: sorted(lines.by("family", FAMILIES.get).items())),
        parts("variant", lambda lines: sorted(lines.by("variant").items())),
        parts("turn", lambda lines: sorted(lines.by("switch_at").items())),
    ],
    statistics=FIDELITY,
)


def _kinds_of_reply(lines: Lines) -> Iterator[tuple[str, Lines]]:
    yield from ((name, lines.among("variant", name)) for name in (PLAIN, *lines.run.methods))
    for name, went in PLAIN_BY_OUTCOME.items():
        yield name, lines.among("variant", PLAIN).among("outcome", went)


def _layers(lines: Lines) -> Iterator[Lines]:
    return (lines.noting(layer=layer, lean=leans) for layer, leans in enumerate(lines.curves("lean").T.tolist()))


lean = Spec(
    "The lean of the position that starts the reply",
    "Its cosine to the mean of the query's language minus that to the mean of the context's. An estimate: "
    "the two means also differ in content and place.",
    key="model",
    rows=lambda model: model.main.filled("lean"),
    by=[directions(*SWITCHES), parts("replies", _kinds_of_reply), Group(keys("layer"), _layers)],
    statistics=[N, interval("lean", "Lean", "+.3f", lambda lines: mean_interval(lines.keys["lean"], lines.groups))],
    detail=True,
)
