"""What each steered variant gains over base, and how much of that comes from the answers' language or length."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from canvas_core.reports.frame import Lines, Numbers
from canvas_core.reports.scores import BROKEN, FIXED, change, differences, gain, mean, mean_of, percent, percent_of
from canvas_core.reports.spec import Group, N, Spec, Statistic, interval, optional, value
from canvas_core.reports.statistics import Estimate
from canvas_core.reports.table import keys
from canvas_core.tasks.questions.format import BASE, SOURCE, TARGET
from canvas_core.tasks.questions.report.provenance import why_nothing_was_steered
from canvas_core.tasks.questions.report.runs import CONDITION, CONDITION_AND_ALL, LANGUAGE, STEERED

SPLIT_NOTE = (
    '"Other language" is the part of a change from rows whose worse answer is in another language than the source, '
    'and "the rest" is from all other rows.'
)
GAIN_NOTE = (
    "Δ is against base on the same rows. Fixed answers were wrong and are now correct; broken ones, the reverse. "
    + SPLIT_NOTE
)
# An answer is much longer than another if it has this many times its tokens, and this many more.
_LONGER_TIMES, _LONGER_BY = 2, 5


def other_language(lines: Lines) -> float | None:
    """The percent of the answers that are in another language, if that is known of all."""
    foreign = lines["other_language"]
    return None if np.isnan(foreign).any() else percent(foreign)


def _causes(lines: Lines, score: str) -> dict[str, Numbers]:
    """Splits each row's change in a score into "language" and "rest". Gives nothing if any language is not known."""
    own, before = lines["other_language"], lines.before["other_language"]
    if np.isnan(own).any() or np.isnan(before).any():
        return {}
    changes = differences(lines, score)
    foreign = np.where(np.where(changes < 0, own, before), changes, 0.0)
    return {"language": foreign, "rest": changes - foreign}


def _three_causes(lines: Lines) -> dict[str, Numbers]:
    """Like `_causes`, with a third cause, "length", taken out of the rest.

    Saying more gives an answer more chances to hold the gold one, and being cut off gives it fewer.
    """
    if not (causes := _causes(lines, "correct")):
        return {}
    rest, new, old = causes["rest"], lines, lines.before
    cut_off = np.where(rest > 0, old.holds("finish", "length"), new.holds("finish", "length"))
    better, worse = np.where(rest > 0, [new["tokens"], old["tokens"]], [old["tokens"], new["tokens"]])
    longer = cut_off | (better >= np.maximum(_LONGER_TIMES * worse, worse + _LONGER_BY))
    length = np.where(longer & (not lines.run.manifest.settings.by_likelihood), rest, 0.0)
    return causes | {"length": length, "rest": rest - length}


def _part(lines: Lines, causes: dict[str, Numbers], cause: str) -> Estimate:
    return change(lines, causes[cause]) if causes else Estimate()


def language_parts(
    name: str, heading: str, format: str, paired: Callable[[Lines], Lines] = lambda lines: lines
) -> list[Statistic]:
    """Two columns that add up to the mean change in F1 of the `paired` lines."""

    def causes(lines: Lines) -> dict[str, float | None]:
        return {cause: mean(values) for cause, values in _causes(paired(lines), "f1").items()}

    return [
        value(f"{name}_language", f"{heading}, other language", format, lambda ls: ls.once(causes).get("language")),
        value(f"{name}_rest", f"{heading}, the rest", format, lambda lines: lines.once(causes).get("rest")),
    ]


def f1_of(variant: str, heading: str, format: str) -> Statistic:
    return value(f"{variant}_f1", heading, format, lambda lines: percent(lines.of(variant)["f1"]))


F1_GAIN = interval("f1_gain", "ΔF1", "+.2f", lambda lines: gain(lines, "f1"))
CORRECT_GAIN = interval("correct_gain", "Δ correct", "+.1f", lambda lines: gain(lines, "correct"))
JUDGED_GAIN = optional(interval("judged_gain", "Δ judged", "+.1f", lambda lines: gain(lines, "judged")))
F1 = [N, f1_of(BASE, "Base F1", ".2f"), percent_of("f1", "F1", ".2f"), F1_GAIN]
F1_PARTS = language_parts("f1_gain", "ΔF1", "+.2f")
# A gain always comes with its interval, its n, and the answers fixed and broken.
GAIN = [
    *F1,
    percent_of("correct", "Correct"),
    CORRECT_GAIN,
    optional(value("judged", "Judged correct", ".1f", lambda lines: percent(lines.paired("judged")["judged"]))),
    JUDGED_GAIN,
    FIXED,
    BROKEN,
    *F1_PARTS,
]


def _gains_note(every: Sequence[Lines]) -> str:
    idle = ((lines.run.name, why_nothing_was_steered(lines.run)) for lines in every)
    return "".join(f"{label}: {reason} " for label, reason in idle if reason) + GAIN_NOTE


gains = Spec(
    "Steering (Table 2)", _gains_note, rows=lambda run: run.scored, by=[STEERED, CONDITION_AND_ALL], statistics=GAIN
)
gains_by_language = gains.but(title="Steering by language (Table 12)", note=GAIN_NOTE, by=[STEERED, LANGUAGE])
gains_by_cell = gains_by_language.but(
    title="Steering by language and condition (Table 12)", by=[STEERED, LANGUAGE, CONDITION], detail=True
)


def _losses_and_gains(lines: Lines) -> Iterator[Lines]:
    for variant, against in [(BASE, SOURCE), (TARGET, SOURCE), *((name, BASE) for name in lines.run.steered())]:
        yield lines.of(variant).against(against).noting(variant=variant, against=against)


def _split_gain(score: str, heading: str, format: str) -> list[Statistic]:
    def part(cause: str) -> Callable[[Lines], Estimate]:
        return lambda lines: _part(lines, _causes(lines, score), cause)

    return [
        value(f"{score}_gain", heading, format, lambda lines: mean(differences(lines, score))),
        interval(f"{score}_gain_language", f"{heading}, other language", format, part("language")),
        interval(f"{score}_gain_rest", f"{heading}, the rest", format, part("rest")),
    ]


_PAIRS = Group(keys("variant", "against"), _losses_and_gains)

language_split = Spec(
    "Answered in another language",
    "A right answer in another language is scored like a wrong fact. Δ is the variant minus the other answer. "
    f"{SPLIT_NOTE} Such an answer may be wrong too, so that part is the most that a translation could undo.",
    rows=lambda run: run.scored,
    by=[_PAIRS, CONDITION_AND_ALL],
    statistics=[
        N,
        value("other_before", "Other % before", ".1f", lambda lines: other_language(lines.before)),
        value("other_after", "Other % after", ".1f", other_language),
        *_split_gain("f1", "ΔF1", "+.2f"),
        *_split_gain("correct", "Δ correct", "+.1f"),
    ],
)
language_split_by_language = language_split.but(
    title="Answered in another language, by language", by=[_PAIRS, LANGUAGE], detail=True
)


def _cause(name: str, heading: str) -> Statistic:
    return interval(f"correct_gain_{name}", heading, "+.1f", lambda ls: _part(ls, ls.once(_three_causes), name))


gain_split = Spec(
    "Each gain by its cause: language, length or the rest",
    "The three parts add up to Δ correct. Language is the part from rows whose wrong answer, which for a fix is "
    "base's, is in another language than the source. Length is from the other rows whose wrong answer was cut off "
    f"at the token limit, or whose right one has at least {_LONGER_TIMES} times its tokens and {_LONGER_BY} more. "
    "Such rows may have been understood better too, so the rest is a cautious figure for that.",
    rows=lambda run: run.scored,
    by=[STEERED],
    statistics=[
        N,
        CORRECT_GAIN,
        _cause("language", "Language"),
        _cause("length", "Length"),
        _cause("rest", "The rest"),
        value("base_exact_match", "Base exact", ".1f", lambda lines: percent(lines.before["exact_match"])),
        percent_of("exact_match", "Exact"),
        interval("exact_match_gain", "Δ exact", "+.1f", lambda lines: gain(lines, "exact_match")),
        value("base_tokens", "Base tokens", ".1f", lambda lines: mean(lines.before["tokens"])),
        mean_of("tokens", "Tokens", ".1f"),
    ],
)
