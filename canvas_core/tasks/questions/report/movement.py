"""How steering moved the questions between their anchors."""

from collections.abc import Iterator, Sequence
from statistics import median

import numpy as np

from canvas_core.measures.recovery import first_crossing, recovery
from canvas_core.study.report import mean
from canvas_core.study.table import Cell, N, Table, keys, number, table
from canvas_core.tasks.questions.format import BASE, SOURCE, TARGET, Point, Record
from canvas_core.tasks.questions.report.labelled_runs import LabelledRun, Records, by_condition, having


def movement(runs: Sequence[LabelledRun]) -> Table:
    def cells(records: Records, variant: str) -> list[Cell]:
        pairs = [(record.placements[BASE], record.placements[variant]) for record in records]
        to_source = mean(after.to_source - before.to_source for before, after in pairs) or 0
        to_target = mean(after.to_target - before.to_target for before, after in pairs) or 0
        etas = [after.eta or 0 for _, after in pairs]
        alpha = mean(record.answers[variant].alpha for record in records)
        return [len(records), to_source - to_target, to_source, mean(etas), mean((eta > 0 for eta in etas), 100), alpha]

    return table(
        "Movement (Table 18)",
        "Over the steered rows and layers; Δ bias is raw. η is the share of the way from the target to the source "
        "question that steering covered.",
        [
            *keys("run", "variant", "condition"),
            N,
            number("bias_change", "Δ bias", "+.3f"),
            number("source_change", "Δ cos source", "+.3f"),
            number("eta", "η", "+.3f"),
            number("toward_source", "η > 0 %", ".1f"),
            number("alpha", "α", ".3f"),
        ],
        ([*names, *cells(records, names[1])] for names, records in _moved(runs)),
    )


def shift_by_layer(runs: Sequence[LabelledRun]) -> Table:
    def rows(run: LabelledRun, variant: str, records: Records) -> Iterator[list[Cell]]:
        layers = range(run.manifest.first_layer, run.manifest.last_layer + 1)
        bias = np.mean([np.subtract(r.placements[variant].raw, r.placements[BASE].raw) for r in records], axis=0)
        shifts = [record.placements[variant].source_shift_by_layer for record in records]
        for place, layer in enumerate(layers):
            # A run from before the cosines were stored has only their difference, and so has one that was begun then.
            source = mean(each[place] for each in shifts if each) if all(shifts) else None
            cosines = [source, None if source is None else source - float(bias[layer])]
            yield [
                run.label,
                variant,
                layer,
                place / max(1, len(layers) - 1),
                len(records),
                *cosines,
                float(bias[layer]),
            ]

    return table(
        "The shift by layer (Figure 7)",
        "How steering changed the cosine to the source and to the target question in each steered layer. Δ bias is "
        "the first minus the second. Position runs from 0 at the first steered layer to 1 at the last.",
        [
            *keys("run", "variant", "layer"),
            number("position", "Position", ".2f"),
            N,
            number("source_change", "Δ cos source", "+.4f"),
            number("target_change", "Δ cos target", "+.4f"),
            number("bias_change", "Δ bias", "+.4f"),
        ],
        (
            row
            for run in runs
            for (_, variant, _), records in _moved([run], conditions=False)
            for row in rows(run, variant, records)
        ),
        detail=True,
    )


def movement_by_row(runs: Sequence[LabelledRun]) -> Table:
    def rows(run: LabelledRun) -> Iterator[list[Cell]]:
        for variant in run.methods:
            for condition, records in by_condition(having(run.mixed, variant)):
                for record in records:
                    place = record.placements.get(variant) if record.anchors == run.anchors else None
                    alpha, eta = record.answers[variant].alpha, place.eta if place else None
                    if alpha is not None or eta is not None:
                        yield [run.label, variant, record.id, condition, record.rho, alpha, eta]

    return table(
        "Each steered row (Figure 4)",
        "",
        [
            *keys("run", "variant", "id", "condition"),
            number("rho", "ρ", ".3f"),
            number("alpha", "α", ".3f"),
            number("eta", "η", "+.3f"),
        ],
        (row for run in runs for row in rows(run)),
        detail=True,
    )


def recovery_path(runs: Sequence[LabelledRun]) -> Table:
    return table(
        "Cumulative recovery (Table 21)",
        "S(r) sums η over the steered layers up to the relative position r. A layer inherits the shift of those "
        "below it, so S = 1 does not mean that the question has reached its source.",
        [*keys("run", "variant"), N, *(number(f"s_{r / 10:.1f}", f"S({r / 10:g})", ".2f") for r in range(11))],
        (
            [*names[:2], len(records), *np.mean([recovery(e) for e in _etas(records, names[1])], axis=0).tolist()]
            for names, records in _moved(runs, conditions=False)
        ),
    )


def recovery_crossing(runs: Sequence[LabelledRun]) -> Table:
    def cells(etas: list[Sequence[float]]) -> list[Cell]:
        paths = np.array([recovery(each) for each in etas])
        crossings = [place for each in etas if (place := first_crossing(each)) is not None]
        shares = (100 * sum(place <= end for place in crossings) / len(etas) for end in (0.5, 1))
        return [len(etas), *paths[:, [5, 10]].mean(axis=0).tolist(), *shares, median(crossings) if crossings else None]

    return table(
        "Where recovery reaches 1 (Tables 22 and 23)",
        "r* is the median position of the first crossing, among the rows that cross.",
        [
            *keys("run", "variant", "condition"),
            N,
            number("s_half", "S(0.5)", ".2f"),
            number("s_end", "S(1)", ".2f"),
            number("cross_by_half", "By 0.5 %", ".1f"),
            number("cross_ever", "Ever %", ".1f"),
            number("first_crossing", "r*", ".2f"),
        ],
        ([*names, *cells(_etas(records, names[1]))] for names, records in _moved(runs)),
    )


def projection(runs: Sequence[LabelledRun]) -> Table:
    def rows(run: LabelledRun) -> Iterator[list[Cell]]:
        for condition, records in by_condition([record for record in run.mixed if record.matched]):
            for variant in (SOURCE, TARGET, BASE, *run.steered()):
                if found := [point for record in records if (point := point_of(record, variant))]:
                    yield [run.label, condition, variant, len(found), *np.mean(found, axis=0).tolist()]

    return table(
        "Centres in the source-target plane (Figure 3)",
        "A sample of the run's rows fixes the plane: its mean target question is at x = −1, its mean source question "
        "at x = +1, and its mean mixed question above them. Each row's own points are in the run.",
        [*keys("run", "condition", "variant"), N, number("x", "x", "+.3f"), number("y", "y", "+.3f")],
        (row for run in runs for row in rows(run)),
    )


def point_of(record: Record, variant: str) -> Point | None:
    if variant in (SOURCE, TARGET):
        return getattr(record.matched, f"{variant}_point", None)
    return record.placements[variant].point if variant in record.placements else None


def _moved(runs: Sequence[LabelledRun], *, conditions: bool = True) -> Iterator[tuple[tuple[str, str, str], Records]]:
    """The run, variant and condition, with the rows that the variant steered."""
    for run in runs:
        placed = run.placed(run.mixed)
        for variant in run.steered():
            moved = [r for r in placed if variant in r.placements and r.placements[variant].eta_by_layer]
            for condition, records in list(by_condition(moved, total=True))[: None if conditions else 1]:
                yield (run.label, variant, condition), records


def _etas(records: Records, variant: str) -> list[Sequence[float]]:
    return [record.placements[variant].eta_by_layer or () for record in records]
