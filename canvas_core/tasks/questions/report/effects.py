"""The differences that the paper's claims turn on, where no other table gives them an interval."""

from collections.abc import Iterator, Sequence

from canvas_core.study.statistics import Estimate, change_interval, contrast, mean_interval
from canvas_core.study.table import N, Table, estimated, keys, table
from canvas_core.tasks.questions.format import BASE, SOURCE
from canvas_core.tasks.questions.report.anchoring import beside_source
from canvas_core.tasks.questions.report.labelled_runs import FRAMES, LabelledRun, Records, differences, groups, having
from canvas_core.tasks.questions.report.routing import routed, routing_bias

_SRC, _TGT = FRAMES


def effects(runs: Sequence[LabelledRun]) -> Table:
    return table(
        "Effects",
        "Each is signed so that the paper's claim puts it above 0.",
        [*keys("run", "effect"), N, *estimated("value", "Value", "+.3f")],
        ([run.label, name, count, *estimate] for run in runs for name, (estimate, count) in _effects(run) if count),
    )


def _effects(run: LabelledRun) -> Iterator[tuple[str, tuple[Estimate, int]]]:
    paired = beside_source(run.mixed)
    loss = differences(paired, SOURCE)
    yield "loss", _change(loss, paired)
    yield "loss-by-frame", _by_frame(loss, paired, _TGT)

    scored = having(run.scored, "canvas")
    yield "gain-by-frame", _by_frame(differences(scored, "canvas", BASE), scored, _TGT)
    controlled = having(scored, "rand")
    yield "over-rand", _change(differences(controlled, "canvas", "rand"), controlled)

    steered = [record for record in having(run.mixed, "canvas") if record.answers["canvas"].alpha is not None]
    yield "alpha-by-frame", _by_frame([record.answers["canvas"].alpha or 0 for record in steered], steered, _TGT)
    moved = [record for record in run.placed(steered) if "canvas" in record.placements]
    yield "eta", _mean([record.placements["canvas"].eta or 0 for record in moved], moved)

    with_experts = routed(run)
    yield "routing-by-frame", _by_frame(routing_bias(with_experts, "cosine"), with_experts, _SRC)


def _mean(values: Sequence[float], records: Records) -> tuple[Estimate, int]:
    return mean_interval(values, groups(records)), len(records)


def _change(values: Sequence[float], records: Records) -> tuple[Estimate, int]:
    return change_interval(values, groups(records)), len(records)


def _by_frame(values: Sequence[float], records: Records, first: str) -> tuple[Estimate, int]:
    """The `first` frame minus the other. Rows of other conditions are a stratum with one side, which has no weight."""
    sides, strata = [r.condition == first for r in records], [r.condition in FRAMES for r in records]
    return contrast(values, sides, groups(records), strata)
