"""The tables on how well each variant answered, and on the loss from mixing. They work for an endpoint too."""

from canvas_core.reports.frame import Lines
from canvas_core.reports.scores import gain, mean_of, percent, percent_of
from canvas_core.reports.spec import N, Spec, count, interval, optional, value
from canvas_core.tasks.questions.format import BASE, SOURCE, TARGET, WORDINGS
from canvas_core.tasks.questions.report.gains import SPLIT_NOTE, f1_of, language_parts, other_language
from canvas_core.tasks.questions.report.runs import EVERY_VARIANT, is_local

answers = Spec(
    "Answers",
    "Source and target answer the question in one language; base answers the mixed one. An answer is correct if it "
    "gives the gold answer: the same option, number, date, yes or no, or text that it neither denies nor guesses at.",
    rows=lambda run: run.scored or run.mixed,
    by=[EVERY_VARIANT],
    statistics=[
        N,
        percent_of("f1", "F1"),
        percent_of("exact_match", "Exact"),
        percent_of("correct", "Correct"),
        optional(percent_of("judged", "Judged correct")),
        optional(count("n_judged", "n judged", lambda lines: len(lines.known("judged")) or None)),
        mean_of("tokens", "Tokens", ".1f"),
        value("cut_off", "Cut off %", ".1f", lambda lines: percent(lines.holds("finish", "length"))),
        value(
            "unlike_base",
            "Unlike base %",
            ".1f",
            lambda lines: percent(lines.values("text") != lines.before.values("text")),
        ),
        value("other_language", "Other language %", ".1f", other_language),
    ],
)


def _mixed(lines: Lines) -> Lines:
    return lines.against(SOURCE)


def _target(lines: Lines) -> Lines:
    return lines.of(TARGET).against(SOURCE)


def _empty_replies(lines: Lines) -> int:
    return sum(len(lines.run.mixed.of(name).among("text", "")) for name in WORDINGS)


unsteered = Spec(
    "Without steering (Table 13)",
    "F1 for the question in the source language, mixed, and in the target language. Each difference is over the "
    f"rows that have both answers. An empty reply is scored as wrong. {SPLIT_NOTE}",
    rows=lambda run: run.scored,
    only=lambda lines: lines.run.mixed and (not is_local(lines) or lines.of(SOURCE)),
    statistics=[
        count("n", "n", lambda lines: len(lines.run.mixed)),
        f1_of(SOURCE, "Source F1", ".2f"),
        f1_of(BASE, "Mixed F1", ".2f"),
        f1_of(TARGET, "Target F1", ".2f"),
        interval("mixed_change", "Mixed − source", "+.2f", lambda lines: gain(_mixed(lines), "f1")),
        interval("target_change", "Target − source", "+.2f", lambda lines: gain(_target(lines), "f1")),
        count("empty", "Empty replies", _empty_replies),
        *language_parts("mixed_change", "Mixed", "+.2f", _mixed),
        *language_parts("target_change", "Target", "+.2f", _target),
    ],
)
