"""A run of questions as its tables see it: its frame, the sets of rows that are averaged, and their usual groups."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Self

from canvas_core.data.faults import WORD_ORDER_PROBES
from canvas_core.reports.frame import Frame, Lines
from canvas_core.reports.spec import parts, variants
from canvas_core.tasks.questions.format import BASE, RECOMMENDED, UNSTEERED, Record, Run

ALL, UNKNOWN = "all", "unknown"
CANVAS, RAND = "canvas", "rand"
FRAMES = ("gf-src", "gf-tgt")
# The built-in methods were tuned or fitted on the dev split of these.
TUNED_ON = ("cmu-qa", "hinglish-top", "everyday", "word-order", "mintaka")
BIAS = "placement.upper_mean"
_CONDITION_ORDER = (*FRAMES, "random", "selective")


class LabelledRun:
    """A run, or some of its rows. Each set of rows has base's lines, and `Lines.of` gives another variant's."""

    def __init__(self, name: str, stored: Run, part: tuple[Self, Lines] | None = None) -> None:
        """Wraps a run. `name` is what tables call it. For some of its rows, `part` is the whole run and those rows."""
        self.name, self.stored, self.manifest = name, stored, stored.manifest
        self.described = stored.manifest.methods
        self._part = part

    @property
    def whole(self) -> Self:
        return self._part[0] if self._part else self

    @property
    def records(self) -> Sequence[Record]:
        """The records of the whole run, in the order of the frame's index."""
        return self.whole.stored.records

    def records_of(self, lines: Lines) -> list[Record]:
        return [self.records[row] for row in self.frame.row[lines.at].tolist()]

    @cached_property
    def frame(self) -> Frame:
        return self.whole.frame if self._part else Frame.of(self.records, Record)

    @property
    def written(self) -> Lines:
        """All the stored rows, including those that were skipped."""
        return self._part[1] if self._part else self.frame.rows

    @cached_property
    def answered(self) -> Lines:
        return self.written.where(~self.written.values("skipped").astype(bool)).of(BASE)

    @cached_property
    def mixed(self) -> Lines:
        """The answered rows without the word-order probes, which are each in one language and have their own table."""
        return self.answered.where(~self.answered.holds("condition", *WORD_ORDER_PROBES))

    @cached_property
    def scored(self) -> Lines:
        return self.mixed.known("f1")

    @cached_property
    def placed(self) -> Lines:
        return self.with_anchors(self.mixed)

    @cached_property
    def matched(self) -> Lines:
        return self.mixed.known("matched.scaled")

    @cached_property
    def timed(self) -> Lines:
        return self.mixed.filled("alone_ms")

    @cached_property
    def anchors(self) -> str:
        """The kind of anchor bias that tables use: matched if any row of the whole run has it.

        Kinds are never mixed.
        """
        if self._part:
            return self.whole.anchors
        return "matched" if self.answered.among("anchors", "matched") else "in_context"

    def with_anchors(self, lines: Lines) -> Lines:
        return lines.among("anchors", self.anchors)

    @cached_property
    def tuned_on(self) -> bool:
        """Whether built-in methods were tuned on some of these rows."""
        return self.manifest.data.name in TUNED_ON and bool(self.answered.among("split", "dev"))

    @cached_property
    def only_tuning(self) -> bool:
        """Whether built-in methods were tuned on all of its rows. Its times count, but its scores flatter them."""
        if self._part:
            return self.whole.only_tuning
        return self.manifest.data.name in TUNED_ON and self.answered.distinct("split") == ["dev"]

    @cached_property
    def variants(self) -> list[str]:
        """Every variant that any row has."""
        return list(dict.fromkeys(name for record in self.records_of(self.answered) for name in record.answers))

    def steered(self, sweep: str | None = None) -> list[str]:
        """The steered variants of one sweep or, by default, of none."""
        sweeps = {name: swept.sweep for name, swept in self.manifest.swept.items()}
        return [name for name in self.variants if name not in UNSTEERED and sweeps.get(name) == sweep]

    @property
    def methods(self) -> list[str]:
        """CANVAS, and any method that was added."""
        return [name for name in self.steered() if name not in (RAND, RECOMMENDED)]


def label_runs(runs: Sequence[Run]) -> list[LabelledRun]:
    """Each run once, under its model's name, or its folder's where that would not tell it from another."""
    distinct = list({run.folder.resolve(): run for run in runs}.values())
    labels = [run.manifest.model.name.rpartition("/")[2] for run in distinct]
    for longer in (lambda run: run.folder.resolve().name, lambda run: str(run.folder)):
        counts = Counter(labels)
        labels = [longer(run) if counts[label] > 1 else label for label, run in zip(labels, distinct, strict=True)]
    return [LabelledRun(label, run) for label, run in zip(labels, distinct, strict=True)]


def is_local(lines: Lines) -> bool:
    """Whether the run's model was local. An endpoint shows nothing of its inside, so some tables leave it out."""
    return not lines.run.manifest.model.endpoint


def is_pivot(lines: Lines) -> bool:
    return lines.run.manifest.settings.source != "en"


def by_condition(lines: Lines, *, total: bool = False) -> list[tuple[str, Lines]]:
    return _sorted_parts(lines, "condition", _CONDITION_ORDER, total)


def by_language(lines: Lines, *, total: bool = False) -> list[tuple[str, Lines]]:
    return _sorted_parts(lines, "language", (), total)


def _sorted_parts(lines: Lines, column: str, first: Sequence[str], total: bool) -> list[tuple[str, Lines]]:
    def rank(name: str) -> tuple[int, str]:
        return first.index(name) if name in first else len(first), name

    found = lines.by(column, lambda name: name or UNKNOWN)
    in_order = [(name, found[name]) for name in sorted(found, key=rank)]
    if not total or not lines:
        return in_order
    return [(ALL, lines), *(() if set(found) == {UNKNOWN} else in_order)]


CONDITION = parts("condition", by_condition)
CONDITION_AND_ALL = parts("condition", lambda lines: by_condition(lines, total=True))
LANGUAGE = parts("language", by_language)
LANGUAGE_AND_ALL = parts("language", lambda lines: by_language(lines, total=True))
STEERED = variants(lambda run: run.steered())
EVERY_VARIANT = variants(lambda run: (*UNSTEERED, *run.steered()))
