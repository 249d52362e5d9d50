"""Expert routing in mixture-of-experts models (Appendix D)."""

from collections.abc import Iterator, Sequence

from canvas_core.study.report import mean
from canvas_core.study.statistics import cohens_d, spearman
from canvas_core.study.table import Cell, N, Table, keys, number, table
from canvas_core.tasks.questions.report.anchoring import biases
from canvas_core.tasks.questions.report.labelled_runs import FRAMES, LabelledRun, Records

_MEASURES = ("cosine", "jaccard")


def experts(runs: Sequence[LabelledRun]) -> Table:
    return table(
        "Experts (Table 5)",
        "Two questions share more experts by chance where a token chooses a larger part of them.",
        [
            *keys("run"),
            number("experts", "Experts"),
            number("top_k", "Top k"),
            number("routing_layers", "Routing layers"),
        ],
        ([run.label, each.count, each.top_k, each.layers] for run in runs if (each := run.manifest.experts)),
    )


def routing(runs: Sequence[LabelledRun]) -> Table:
    def rows(run: LabelledRun, records: Records) -> Iterator[list[Cell]]:
        for measure in _MEASURES:
            for side in ("source", "target"):
                a, b = (_scores([r for r in records if r.condition == frame], measure, side) for frame in FRAMES)
                overall = mean(_scores(records, measure, side))
                yield [run.label, measure, side, len(records), overall, mean(a), mean(b), cohens_d(a, b)]

    return table(
        "Expert routing (Table 4)",
        "How like its source or target question a mixed question is routed. d is above 0 where GF-Src is more alike.",
        [
            *keys("run", "measure", "against"),
            N,
            number("all", "All", ".3f"),
            number("gf_src", "GF-Src", ".3f"),
            number("gf_tgt", "GF-Tgt", ".3f"),
            number("d", "Cohen's d", "+.2f"),
        ],
        (row for run in runs if (records := routed(run)) for row in rows(run, records)),
    )


def routing_link(runs: Sequence[LabelledRun]) -> Table:
    def cells(records: Records, measure: str) -> list[Cell]:
        return [len(records), *spearman(routing_bias(records, measure), biases(records))]

    return table(
        "Routing bias against anchor bias (Figure 5)",
        "Routing bias is the likeness to the source question minus that to the target question. As in the paper, "
        "p treats rows as independent.",
        [*keys("run", "measure"), N, number("spearman", "Spearman", "+.3f"), number("p", "p", ".2g")],
        (
            [run.label, measure, *cells(records, measure)]
            for run in runs
            if (records := routed(run))
            for measure in _MEASURES
        ),
    )


def routing_bias(records: Records, measure: str) -> list[float]:
    pairs = zip(_scores(records, measure, "source"), _scores(records, measure, "target"), strict=True)
    return [source - target for source, target in pairs]


def routed(run: LabelledRun) -> Records:
    return [record for record in run.mixed if record.matched and record.matched.routing]


def _scores(records: Records, measure: str, side: str) -> list[float]:
    return [getattr(record.matched.routing, f"{measure}_{side}") for record in records if record.matched]
