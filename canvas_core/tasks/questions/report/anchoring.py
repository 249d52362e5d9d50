"""Where mixed questions lie between their two languages before any steering, and which experts they are routed to."""

from collections.abc import Iterator

import numpy as np

from canvas_core.data.faults import WORD_ORDER_PROBES
from canvas_core.reports.frame import Lines, Numbers
from canvas_core.reports.scores import average, gain, mean, mean_of, percent, percent_of
from canvas_core.reports.spec import Group, N, Spec, count, each, interval, noted, parts, value, variants, words
from canvas_core.reports.statistics import Correlation, cohens_d, contrast, partial_spearman, spearman
from canvas_core.reports.table import keys
from canvas_core.tasks.questions.format import BASE, SOURCE, TARGET
from canvas_core.tasks.questions.report.gains import SPLIT_NOTE, f1_of, language_parts
from canvas_core.tasks.questions.report.provenance import name_of
from canvas_core.tasks.questions.report.runs import (
    BIAS,
    CONDITION,
    FRAMES,
    LANGUAGE,
    LANGUAGE_AND_ALL,
    LabelledRun,
    is_local,
    is_pivot,
)

_SOURCE_LAYERS = "placement.source_anchored_share"
_RHO_BANDS = 20


def beside_source(lines: Lines) -> Lines:
    """The rows whose base answer can be set against their source question's."""
    return lines.against(SOURCE).paired("f1")


def _placed(lines: Lines) -> Lines:
    return lines.run.with_anchors(lines)


_PLACED = count("n_placed", "n placed", lambda lines: len(lines.once(_placed)))
_BIAS = value("anchor_bias", "Anchor bias", "+.3f", lambda lines: mean(lines.once(_placed)[BIAS]))

frames = Spec(
    "Grammatical frame (Table 1)",
    "Anchor bias is normalised and averaged over the upper half of the layers; above 0 leans to the source. "
    f"It is over the placed rows, which are those with anchors. {SPLIT_NOTE}",
    rows=lambda run: run.mixed.among("condition", *FRAMES),
    only=lambda lines: not is_pivot(lines),
    by=[CONDITION],
    statistics=[
        N,
        _PLACED,
        _BIAS,
        value("source_anchored", "Source layers %", ".1f", lambda lines: percent(lines.once(_placed)[_SOURCE_LAYERS])),
        f1_of(SOURCE, "Source F1", ".1f"),
        f1_of(BASE, "Mixed F1", ".1f"),
        f1_of(TARGET, "Target F1", ".1f"),
        interval("f1_change", "Mixed − source", "+.1f", lambda lines: gain(beside_source(lines), "f1")),
        *language_parts("f1_change", "Change", "+.1f", beside_source),
    ],
)
other_conditions = frames.but(
    title="Other kinds of mixing (Table 9)",
    rows=lambda run: run.mixed.where(~run.mixed.holds("condition", *FRAMES)),
    only=len,
)


def _upper_mu(lines: Lines) -> float:
    mu = lines.run.manifest.mu
    return float(np.mean(mu[len(mu) // 2 :]))


def _mu_from(lines: Lines) -> str:
    manifest = lines.run.manifest
    origin = f"{manifest.mu_questions} of the run's own" if manifest.mu_questions else "everyday's"
    return f"{origin} {name_of(manifest.mu_language)} questions"


background = Spec(
    "Background cosine (Table 10)",
    "μ is the cosine between unrelated questions. Normalising divides each layer's anchor bias by its 1 − μ.",
    rows=lambda run: run.written,
    only=is_local,
    statistics=[
        value("mu", "μ, all layers", ".4f", lambda lines: float(np.mean(lines.run.manifest.mu))),
        value("mu_upper", "μ, upper half", ".4f", _upper_mu),
        value("range_upper", "1 − μ, upper half", ".4f", lambda lines: 1 - _upper_mu(lines)),
        words("mu_language", "Language", lambda lines: lines.run.manifest.mu_language),
        words("mu_from", "Taken from", _mu_from),
    ],
)

bias_by_language = Spec(
    "Anchor bias by language (Table 11)",
    "The scores are the base answer's.",
    rows=lambda run: run.mixed,
    only=is_local,
    by=[LANGUAGE, CONDITION],
    statistics=[N, _PLACED, _BIAS, percent_of("f1", "F1"), percent_of("correct", "Correct")],
)


def _upper_raw(lines: Lines) -> float:
    curves = lines.curves("placement.raw")
    return float(curves[:, curves.shape[1] // 2 :].mean())


bias_variants = Spec(
    "Four measures of anchor bias (Table 20)",
    "Upper-half means. The unit measures scale each token to length 1 before pooling.",
    rows=lambda run: run.matched,
    by=[CONDITION],
    statistics=[
        N,
        value("raw", "Raw", "+.4f", _upper_raw),
        mean_of(BIAS, "Normalised", "+.3f", name="normalised"),
        mean_of("matched.token_raw", "Unit raw", "+.4f", name="token_raw"),
        mean_of("matched.token_normalised", "Unit normalised", "+.3f", name="token_normalised"),
    ],
)


def _layers(lines: Lines) -> Iterator[Lines]:
    if placed := lines.known("placement.raw"):
        for layer, raw in enumerate(placed.curves("placement.raw").mean(axis=0).tolist()):
            yield placed.noting(layer=layer, raw=raw)


bias_by_layer = Spec(
    "Anchor bias by layer (Figure 2)",
    "Raw, before and after steering.",
    rows=lambda run: run.with_anchors(run.answered),
    by=[CONDITION, variants(lambda run: (BASE, *run.steered())), Group(keys("layer"), _layers)],
    statistics=[N, value("raw", "Raw anchor bias", "+.4f", noted("raw"))],
    detail=True,
)

_ORDERS = (WORD_ORDER_PROBES[0], *FRAMES, WORD_ORDER_PROBES[1])

word_order = Spec(
    "Words against word order (Table 14)",
    "Scaled so that the source question is at +1 and the target question at −1. src-tgt-order has the source's "
    "words in the target's order, and tgt-src-order the reverse.",
    rows=lambda run: run.answered.known("matched.scaled"),
    only=lambda lines: lines.among("condition", *WORD_ORDER_PROBES),
    by=[parts("condition", lambda lines: ((name, lines.among("condition", name)) for name in _ORDERS))],
    statistics=[
        N,
        interval("scaled", "Anchor bias", "+.3f", lambda lines: average(lines, "matched.scaled")),
        percent_of("f1", "F1"),
    ],
)

pivot_frames = frames.but(title="Frame, with another source language (Table 6)", only=is_pivot)


def _frame_effects(lines: Lines) -> Iterator[Lines]:
    first, groups = lines.holds("condition", FRAMES[0]), lines.groups
    for measure, values in (
        ("anchor bias", lines[BIAS]),
        ("source layers %", 100 * lines[_SOURCE_LAYERS]),
        ("ρ", lines["rho"]),
    ):
        effect, n = contrast(values.tolist(), first.tolist(), groups, [0] * len(lines))
        d = cohens_d(values[first].tolist(), values[~first].tolist())
        yield lines.noting(measure=measure, effect=effect, n=n, d=d)
    strata = list(zip(lines.values("language"), (lines["rho"] * _RHO_BANDS).astype(int).tolist(), strict=True))
    effect, n = contrast(lines[BIAS].tolist(), first.tolist(), groups, strata)
    yield lines.noting(measure="anchor bias, equal ρ", effect=effect, n=n, d=None)


# The paper leaves open how much anchor bias says beyond ρ, the share of source tokens. The next two ask that.
frame_effect = Spec(
    "The frame's effect, and with ρ held equal",
    "A source frame also has more source tokens. The last line compares only rows of one language whose ρ lies in "
    f"the same band of {1 / _RHO_BANDS:g}; its n counts the rows in bands that have both frames.",
    rows=lambda run: run.placed.among("condition", *FRAMES).known("rho"),
    only=lambda lines: len(lines.distinct("condition")) == len(FRAMES),
    by=[Group(keys("measure"), _frame_effects)],
    statistics=[
        count("n", "n", noted("n")),
        interval("effect", "GF-Src − GF-Tgt", "+.3f", noted("effect")),
        value("d", "Cohen's d", "+.2f", noted("d")),
    ],
)


def _guess(lines: Lines) -> list[float]:
    return lines["matched.estimate"].tolist()


def _rho(lines: Lines) -> list[float]:
    return np.nan_to_num(lines["rho"]).tolist()


estimate = Spec(
    "How well the in-context estimate tracks matched anchor bias",
    "Spearman correlations with the matched measure. The estimate says more than a count of tokens only as far as "
    "it still correlates with ρ held equal.",
    rows=lambda run: run.mixed.known("matched.estimate"),
    by=[LANGUAGE_AND_ALL],
    statistics=[
        N,
        value("estimate", "Estimate", "+.2f", lambda lines: spearman(_guess(lines), lines[BIAS].tolist()).value),
        value("rho", "ρ alone", "+.2f", lambda lines: spearman(_rho(lines), lines[BIAS].tolist()).value),
        value(
            "estimate_given_rho",
            "Estimate, equal ρ",
            "+.2f",
            lambda lines: partial_spearman(_guess(lines), lines[BIAS].tolist(), _rho(lines)),
        ),
        value("same_sign", "Same sign %", ".1f", lambda ls: percent((ls["matched.estimate"] > 0) == (ls[BIAS] > 0))),
    ],
)

experts = Spec(
    "Experts (Table 5)",
    "Two questions share more experts by chance where a token chooses a larger part of them.",
    rows=lambda run: run.written,
    only=lambda lines: lines.run.manifest.experts,
    statistics=[
        count("experts", "Experts", lambda lines: lines.run.manifest.experts.count),
        count("top_k", "Top k", lambda lines: lines.run.manifest.experts.top_k),
        count("routing_layers", "Routing layers", lambda lines: lines.run.manifest.experts.layers),
    ],
)


def routed(run: LabelledRun) -> Lines:
    return run.mixed.known("matched.routing.cosine_source")


def routing_bias(lines: Lines, measure: str) -> Numbers:
    return lines[f"matched.routing.{measure}_source"] - lines[f"matched.routing.{measure}_target"]


def _likeness(lines: Lines, *conditions: str) -> Numbers:
    chosen = lines.among("condition", *conditions) if conditions else lines
    return chosen[f"matched.routing.{lines.keys['measure']}_{lines.keys['against']}"]


def _link(lines: Lines) -> Correlation:
    return spearman(routing_bias(lines, lines.keys["measure"]).tolist(), lines[BIAS].tolist())


_MEASURE = each("measure", lambda _: ("cosine", "jaccard"))

routing = Spec(
    "Expert routing (Table 4)",
    "How like its source or target question a mixed question is routed. d is above 0 where GF-Src is more alike.",
    rows=routed,
    only=len,
    by=[_MEASURE, each("against", lambda _: (SOURCE, TARGET))],
    statistics=[
        N,
        value("all", "All", ".3f", lambda lines: mean(_likeness(lines))),
        value("gf_src", "GF-Src", ".3f", lambda lines: mean(_likeness(lines, FRAMES[0]))),
        value("gf_tgt", "GF-Tgt", ".3f", lambda lines: mean(_likeness(lines, FRAMES[1]))),
        value("d", "Cohen's d", "+.2f", lambda lines: cohens_d(*(_likeness(lines, name).tolist() for name in FRAMES))),
    ],
)

routing_link = Spec(
    "Routing bias against anchor bias (Figure 5)",
    "Routing bias is the likeness to the source question minus that to the target question. As in the paper, "
    "p treats rows as independent.",
    rows=routed,
    only=len,
    by=[_MEASURE],
    statistics=[
        N,
        value("spearman", "Spearman", "+.3f", lambda lines: lines.once(_link).value),
        value("p", "p", ".2g", lambda lines: lines.once(_link).p),
    ],
)
