"""Each variant against one that the reader chooses, and the figures for each value of any column."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from canvas_core.errors import InputError
from canvas_core.study.report import mean
from canvas_core.study.statistics import mean_interval
from canvas_core.study.table import Column, N, Table, estimated, keys, number, table
from canvas_core.tasks.questions.format import BASE, UNSTEERED
from canvas_core.tasks.questions.report import parts
from canvas_core.tasks.questions.report.anchoring import biases
from canvas_core.tasks.questions.report.labelled_runs import RAND, LabelledRun, by_condition, groups, having
from canvas_core.tasks.questions.report.paired import Contrast, Side, answers_table, scores_table

_KEYS = keys("run", "variant", "against")
_SIDES = (Side("against", "Against"), Side("", ""))
_NOTE = "Δ is the variant minus the answer that it is set against, on the same rows."


@dataclass(frozen=True)
class Asked:
    """The tables that --against and --by decide."""

    variant: str | None = None
    column: str | None = None

    def against(self, runs: Sequence[LabelledRun]) -> Table:
        return self._against(runs, "condition", parts.conditions)

    def against_by_language(self, runs: Sequence[LabelledRun]) -> Table:
        found = self._against(runs, "language", parts.languages)
        return found.model_copy(update={"title": f"{found.title}, by language", "detail": not self.variant})

    def scores(self, runs: Sequence[LabelledRun]) -> Table:
        return self._scores(runs, "Further scores", keys("condition"), parts.conditions)

    def scores_by_language(self, runs: Sequence[LabelledRun]) -> Table:
        found = self._scores(runs, "Further scores, by language", keys("language"), parts.languages)
        return found.model_copy(update={"detail": True})

    def by_column(self, runs: Sequence[LabelledRun]) -> Table:
        contrasts = _contrasts(runs if self.column else (), self.variant or BASE)
        return answers_table(f"Answers by {self.column}", _NOTE, [*_KEYS, self._value], _SIDES, contrasts, self._parts)

    def scores_by_column(self, runs: Sequence[LabelledRun]) -> Table:
        return self._scores(runs if self.column else (), f"Further scores by {self.column}", [self._value], self._parts)

    def bias_by_column(self, runs: Sequence[LabelledRun]) -> Table:
        return table(
            f"Anchor bias by {self.column}",
            "Before steering; above 0 leans to the source. ρ is the share of source-language tokens.",
            [
                *keys("run"),
                self._value,
                *keys("condition"),
                N,
                number("rho", "ρ", ".3f"),
                *estimated("anchor_bias", "Anchor bias", "+.3f"),
            ],
            (
                [
                    run.label,
                    *value,
                    condition,
                    len(part),
                    mean(r.rho for r in part),
                    *mean_interval(biases(part), groups(part)),
                ]
                for run in (runs if self.column else ())
                for value, records in self._parts(run.placed(run.mixed))
                for condition, part in by_condition(records)
            ),
        )

    @property
    def _value(self) -> Column:
        return parts.value_column(self.column or "")

    @property
    def _parts(self) -> parts.Parts:
        return parts.values_of(self.column or "")

    def _against(self, runs: Sequence[LabelledRun], key: str, split: parts.Parts) -> Table:
        contrasts = _contrasts(runs, self.variant or RAND, only_methods=not self.variant)
        title = f"Against {self.variant or 'Rand, the random direction'}"
        return answers_table(title, _NOTE, [*_KEYS, *keys(key)], _SIDES, contrasts, split)

    def _scores(self, runs: Sequence[LabelledRun], title: str, key: list[Column], split: parts.Parts) -> Table:
        return scores_table(title, _NOTE, [*_KEYS, *key], _SIDES, _contrasts(runs, self.variant or BASE), split)


def check_variant(name: str, runs: Sequence[LabelledRun]) -> str:
    """The variant as it is stored. Tables write CANVAS and Rand, so any case will do."""
    known = list(dict.fromkeys(variant for run in runs for variant in run.variants))
    alike = [variant for variant in known if variant.casefold() == name.strip().casefold()]
    if name not in known and not alike:
        raise InputError(f"No row has the variant {name!r}. Choose from: {', '.join(known)}.")
    return name if name in known else alike[0]


def _contrasts(runs: Sequence[LabelledRun], against: str, *, only_methods: bool = False) -> Iterator[Contrast]:
    for run in runs:
        # The source and target answers are to other wordings, which says nothing about a method.
        unsteered = UNSTEERED if against in UNSTEERED else (BASE,)
        steered = [name for name in run.variants if name not in UNSTEERED]
        for variant in run.steered() if only_methods else (*steered, *unsteered):
            if variant != against and (records := having(having(run.mixed, variant), against)):
                yield Contrast([run.label, variant, against], records, variant, against)
