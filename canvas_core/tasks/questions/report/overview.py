"""What was run, what was wrong with the data, how well each variant answered, and what it cost."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from canvas_core.study.report import mean, methods_table
from canvas_core.study.table import Cell, N, Table, keys, number, table, text
from canvas_core.tasks.questions.data.faults import FAULTS, Fault
from canvas_core.tasks.questions.format import BASE, UNSTEERED
from canvas_core.tasks.questions.report.labelled_runs import LabelledRun, groups, having, judged, local, points
from canvas_core.tasks.questions.report.other_language import share

_JUDGED = [number("judged", "Judged correct", ".1f"), number("n_judged", "n judged")]
_OWN_SETTINGS = [text("system_prompt", "System prompt"), text("tagger", "Tagger")]


def runs(runs: Sequence[LabelledRun]) -> Table:
    def row(run: LabelledRun) -> list[Cell]:
        manifest, written = run.manifest, len(run.stored.records)
        return [
            run.label,
            manifest.model.name,
            manifest.model.dtype,
            f"{manifest.first_layer} to {manifest.last_layer} of {manifest.model.layers}",
            manifest.data.name,
            manifest.settings.source,
            manifest.settings.system_prompt,
            None if manifest.settings.tagger == "default" else manifest.settings.tagger,
            run.anchors if run.placed(run.answered) else None,
            written,
            written - len(run.answered),
            max(0, manifest.rows - written),
        ]

    unfinished = ", ".join(run.label for run in runs if not run.stored.finished)
    return table(
        "Runs",
        (f"Not finished: {unfinished}. " if unfinished else "")
        + "Anchor bias is matched where a run has both counterparts, and otherwise the in-context estimate. "
        "Scores are out of 100. Intervals resample source questions.",
        [
            *keys("run"),
            text("model", "Model"),
            text("dtype", "Precision"),
            text("layers", "Steered layers"),
            text("data", "Data"),
            text("source", "Source"),
            *_OWN_SETTINGS,
            text("anchors", "Anchors"),
            number("rows", "Rows"),
            number("not_run", "Not run"),
            number("left", "Left"),
        ],
        map(row, runs),
        optional=_OWN_SETTINGS,
    )


def methods(runs: Sequence[LabelledRun]) -> Table:
    return methods_table("run", {run.label: run.manifest.methods for run in runs})


def dataset(runs: Sequence[LabelledRun]) -> Table:
    def row(run: LabelledRun) -> list[Cell]:
        records = run.stored.records
        languages = Counter(record.language for record in records)
        conditions = {record.condition for record in records}
        cells = Counter((record.language, record.condition) for record in records)
        sizes = [cells[language, condition] for language in languages for condition in conditions]
        asked = [[name for name in UNSTEERED if name in record.answers] for record in records]
        return [
            *(run.label, len(set(groups(records))), len(languages.keys() - {None}), len(conditions - {None})),
            *(len(records), min(languages.values()), max(languages.values()), min(sizes), max(sizes)),
            sum(bool(r.matched) or len(names) == len(UNSTEERED) for r, names in zip(records, asked, strict=True)),
            *(max(map(len, asked)), sum(map(len, asked))),
        ]

    return table(
        "The data (Table 8)",
        "A cell is one language in one condition. A matched row was run with its source and its target question. "
        "Wordings counts those two and the mixed one, and inputs counts the wordings that were answered in all rows.",
        [
            *keys("run"),
            number("questions", "Questions"),
            number("languages", "Languages"),
            number("conditions", "Conditions"),
            number("rows", "Rows"),
            number("per_language_min", "Smallest language"),
            number("per_language_max", "Largest language"),
            number("per_cell_min", "Smallest cell"),
            number("per_cell_max", "Largest cell"),
            number("matched", "Matched"),
            number("variants", "Wordings"),
            number("inputs", "Inputs"),
        ],
        (row(run) for run in runs if run.stored.records),
    )


def faults(runs: Sequence[LabelledRun]) -> Table:
    return table(
        "Faulty rows",
        "Each such row lists its faults in the run's results. Without its target question, a row has no target answer "
        "and no matched anchor bias.",
        [*keys("run", "fault"), N, text("meaning", "Meaning"), text("effect", "Effect")],
        (
            [run.label, fault, count, *FAULTS.get(fault, Fault("", ""))]
            for run in runs
            for fault, count in sorted(Counter(f for record in run.stored.records for f in record.faults).items())
        ),
    )


def answers(runs: Sequence[LabelledRun]) -> Table:
    def rows(run: LabelledRun) -> Iterator[list[Cell]]:
        for variant in (*UNSTEERED, *run.steered()):
            if records := having(run.scored or run.mixed, variant):
                replies = [record.answers[variant] for record in records]
                yield [
                    run.label,
                    variant,
                    len(records),
                    *(points(records, variant, score) for score in ("f1", "exact_match", "correct", "judged")),
                    len(judged(records, variant)) or None,
                    mean(reply.tokens for reply in replies),
                    mean((reply.finish == "length" for reply in replies), 100),
                    mean((r.answers[variant].text != r.answers[BASE].text for r in records), 100),
                    share(records, variant),
                ]

    return table(
        "Answers",
        "Source and target answer the question in one language; base answers the mixed one. An answer is correct if it "
        "contains a gold alias as whole words.",
        [
            *keys("run", "variant"),
            N,
            number("f1", "F1", ".1f"),
            number("exact_match", "Exact", ".1f"),
            number("correct", "Correct", ".1f"),
            *_JUDGED,
            number("tokens", "Tokens", ".1f"),
            number("cut_off", "Cut off %", ".1f"),
            number("unlike_base", "Unlike base %", ".1f"),
            number("other_language", "Other language %", ".1f"),
        ],
        (row for run in runs for row in rows(run)),
        optional=_JUDGED,
    )


def cost(runs: Sequence[LabelledRun]) -> Table:
    def row(run: LabelledRun) -> list[Cell]:
        records = having(run.mixed, "canvas")
        pairs = [(record.answers[BASE].alone_ms, record.answers["canvas"].alone_ms) for record in records]
        timed = np.array([pair for pair in pairs if None not in pair], dtype=float)
        latency: list[Cell] = [None] * 6
        if len(timed):
            base, canvas = timed.mean(axis=0).tolist()
            faster = 100 * float((timed[:, 1] < timed[:, 0]).mean())
            latency = [base, canvas, canvas / base, faster, *np.percentile(timed, 95, axis=0).tolist()]
        lengths = (mean(record.answers[name].tokens for record in records) for name in (BASE, "canvas"))
        how = ("alone" if run.manifest.times_canvas_alone else "beside base") if len(timed) else None
        return [run.label, len(records), mean(r.seconds for r in records), *lengths, len(timed), *latency, how]

    return table(
        "Cost (Table 19)",
        "Seconds per row are for all of a row's variants, in batches. Latency is for the timed rows, asked one at a "
        "time. Where CANVAS was timed beside base, as earlier runs did, its latency includes that second row.",
        [
            *keys("run"),
            N,
            number("seconds_per_row", "s per row", ".3f"),
            number("base_tokens", "Base tokens", ".1f"),
            number("canvas_tokens", "CANVAS tokens", ".1f"),
            number("timed", "Timed"),
            number("base_ms", "Base ms", ",.0f"),
            number("canvas_ms", "CANVAS ms", ",.0f"),
            number("ratio", "Cost ×", ".2f"),
            number("faster", "Faster %", ".1f"),
            number("base_p95", "Base p95", ",.0f"),
            number("canvas_p95", "CANVAS p95", ",.0f"),
            text("canvas_timed", "CANVAS timed"),
        ],
        (row(run) for run in local(runs) if run.mixed),
    )
