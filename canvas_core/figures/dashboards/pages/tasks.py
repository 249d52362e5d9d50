"""Dialogs and retrieval: the runs of `precomputed/tasks.mk` beside the paper's Tables 3 and 27."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, lru_cache

from canvas_core.data.rows import KNOWLEDGE, QA, TOPIC
from canvas_core.figures.dashboards import charts, comparisons, looks, names, paper
from canvas_core.figures.dashboards.page import Beside, Block, Chart, Page, RunSource, Source, View, missing, section
from canvas_core.figures.dashboards.runs import SHIPPED_TASKS, YOURS, QuestionRun
from canvas_core.figures.dashboards.selection import CORRECT, by_column, series_by
from canvas_core.figures.dashboards.selection import source as source_of
from canvas_core.figures.markup.text import counted, escape, signed
from canvas_core.reports.papers import ReportedTable, reported
from canvas_core.reports.spec import Builder
from canvas_core.reports.table import Report, Table, TableRow
from canvas_core.tagging import language_name
from canvas_core.tasks.questions.format import BASE
from canvas_core.tasks.questions.report import tasks
from canvas_core.tasks.questions.report.runs import ALL, CANVAS

_TASKS = {QA: "What was said", KNOWLEDGE: "Knowledge", TOPIC: "Topic"}
_PAPER_TASKS = {"qa": "CodeMixQA, F1", "dialog-qa": "PingPong questions", "topic": "PingPong topics"}
_QUERIES = {"question": "by question", "dialog": "by question and dialog", "question+dialog": "by question and dialog"}
_PAIR = (BASE, CANVAS)
_OUR_DIALOGS = "Our model-written dialogs"


def _draw(view: View) -> Iterator[Block]:
    yield section(
        "Does steering help with a whole dialog?",
        "Three people chat in two or three languages, and the model picks one of five options. The paper’s dialogs and "
        "models are not ours, so compare the changes and not the levels.",
    )
    plain = [run for run in _shipped(view) if run.on_dialogs and not run.manifest.data.retrieval]
    runs = {"": plain[0]} if plain else {}
    runs |= {run.key: run for run in view.runs if run.whose and run.of(tasks.dialogs).rows}
    if runs:
        labels = {key: run.label for key, run in runs.items()}
        yield from _dialogs(view, runs[view.choose("dialogs", "Run", labels) if len(runs) > 1 else next(iter(runs))])
    else:
        yield Beside(missing("No run here is on dialogs."), _reported_dialogs())
    if not view.saved:
        yield from _shipped_retrieval(view)
    yield from _added_retrieval(view)


def _shipped_retrieval(view: View) -> Iterator[Block]:
    yield section(
        "Does it still help when the model is given a passage?",
        "The best passage of a search stands before the question, and is not steered.",
    )
    yield Beside(_retrieval(view), _reported_retrieval())
    yield Beside(_xquad_recall(), _dialog_recall(view))


@lru_cache(maxsize=8)
def _together(builder: Builder, *runs: QuestionRun) -> Table:
    """One table of several runs, since what a passage adds is found by comparing them."""
    return builder(runs)


def _shipped(view: View) -> list[QuestionRun]:
    """Gives the shipped task runs in order: short answers before dialogs, and no passage before ever longer queries."""

    def place(run: QuestionRun) -> tuple[bool, bool, bool]:
        search = run.manifest.data.retrieval
        return run.on_dialogs, bool(search), bool(search and search.query != "question")

    return sorted(view.shipped_tasks.values(), key=place)


def _dialogs(view: View, run: QuestionRun) -> Iterator[Block]:
    scores, by_language, letters = (run.of(each) for each in (tasks.dialogs, tasks.dialogs_by_language, tasks.letters))
    task = view.choose("task", "Dialog task", {name: _TASKS[name] for name in by_column(scores.records(), "task")})
    rows = [row | {"label": row["mix"].capitalize()} for row in scores.where(task=task).records()]
    rows += [row | {"label": row["languages"]} for row in by_language.where(task=task).records()]
    figure = charts.intervals(series_by("variant", rows), "label", "accuracy", "Accuracy, %. The dotted line is chance")
    totals = {row["variant"]: row for row in rows if row.get("mix") == ALL}
    base = totals.pop(BASE)
    said = [
        f"Base is right on {base['accuracy']:.1f}%, where chance is {base['chance']:.0f}%.{_unparsed(base)}",
        *(
            f"{names.in_sentence(variant)} {_change(row)} It fixes {counted(row['fixed'], 'answer')} and breaks "
            f"{row['broken']}.{_unparsed(row)}"
            for variant, row in totals.items()
        ),
        "Each mix of languages has few dialogs, so do not rank them by this chart.",
    ]
    origin = run.data if run.whose else _OUR_DIALOGS
    source = RunSource("measured", origin, run.model, counted(base["n"], "dialog"), (run.key,))
    # One download with every line of the chart. The two tables have the same columns.
    data = scores.model_copy(update={"rows": scores.rows + by_language.rows})
    title, figure = f"Accuracy: {_TASKS[task].lower()}", charts.mark_value(figure, base["chance"])
    yield Beside(Chart("dialogs", title, source, data, figure, " ".join(said)), _reported_dialogs())
    chosen = letters.where(task=task).without("run", "task")
    yield Chart("letters", "Which letters the model picks", source, chosen, caption=escape(letters.note))


def _unparsed(row: TableRow) -> str:
    return f" No option could be read from {row['unparsed']} of its replies." if row["unparsed"] else ""


def _change(row: TableRow, name: str = "gain") -> str:
    value, low, high = (row[name + end] for end in ("", "_low", "_high"))
    if low is None or low == high == 0:
        return f"changes that by {signed(value, 1)} points."
    if value == 0:
        return f"leaves that as it is ({signed(low, 1)} to {signed(high, 1)} points)."
    verdict = "which may be chance" if low <= 0 <= high else "a gain" if low > 0 else "a loss"
    return f"changes that by {signed(value, 1)} points ({signed(low, 1)} to {signed(high, 1)}), {verdict}."


def _retrieval(view: View) -> Chart | str:
    runs = _shipped(view)
    if not (found := _together(tasks.retrieval, *runs)).rows:
        return missing("The retrieval runs are not in this copy.")
    rows = found.where(task=(tasks.SHORT_ANSWER, KNOWLEDGE)).records()
    models = {run.key: run.model for run in runs}
    sentences = []
    for row in rows:
        data = "Knowledge questions, accuracy" if row["task"] == KNOWLEDGE else "Spliced XQuAD, F1"
        row["label"] = f"{data}\n{_QUERIES.get(row['query'], 'no passage')}"
        if row["passage_gain"] is not None:
            sentences.append(
                f"<b>{data}, {_QUERIES[row['query']]}:</b> on {escape(models[row['run']])}, the passage moves base by "
                f"{signed(row['passage_gain'], 1)} points to {row['base']:.1f}, and CANVAS {_change(row)}"
            )
    series = {looks.variant(name): [row | {"score": row[name]} for row in rows] for name in _PAIR}
    n = " and ".join(dict.fromkeys(f"{row['n']:,}" for row in rows)) + " questions"
    origins = dict.fromkeys("our model-written dialogs" if run.on_dialogs else "XQuAD" for run in runs)
    source = Source("measured", names.listed(list(origins)), ", ".join(dict.fromkeys(run.model for run in runs)), n)
    figure = charts.intervals(series, "label", "score", "F1, or accuracy in %")
    return Chart("retrieval", "With and without a passage", source, found, figure, " ".join(sentences))


@cache
def _xquad_recall() -> Chart | str:
    path = SHIPPED_TASKS / "xquad-recall.json"
    if not path.exists():
        return missing("The search on XQuAD is not in this copy.")
    found = Report.model_validate_json(path.read_bytes()).tables["recall"]
    rows = found.records()
    labelled = [row | {"label": language_name(row["language"])} for row in rows]
    series = {kind.capitalize(): [row for row in labelled if row["question"] == kind] for kind in ("pure", "mixed")}
    return Chart(
        "xquad-recall",
        "How often the search finds the right passage",
        Source("measured", "XQuAD (Artetxe et al. 2020)", "multilingual MiniLM", counted(rows[0]["n"], "question")),
        found,
        charts.intervals(series, "label", "recall_1", "Recall@1, %"),
        "The passages are in English. XQuAD has no mixed questions, so each is the opening of a question in one "
        "language joined to its end in the other. That is not how people speak, and it can lose a word.",
    )


def _dialog_recall(view: View) -> Chart | str:
    found = _together(tasks.recall, *(run for run in _shipped(view) if run.on_dialogs))
    if not found.rows:
        return missing("The search on the dialogs is not in this copy.")
    rows = found.where(language=ALL).records()
    labelled = [row | {"label": _QUERIES[row["query"]].capitalize()} for row in rows]
    return Chart(
        "dialog-recall",
        "Searching with the dialog too",
        Source("measured", _OUR_DIALOGS, "multilingual MiniLM", counted(rows[0]["n"], "question")),
        found,
        charts.intervals({"Recall@1": labelled}, "label", "recall_1", "Recall@1, %"),
        f"Among {rows[0]['passages']} passages. Each question points at something that only the dialog names, such as "
        "“the film that they chose”.",
    )


def _reported_dialogs() -> Chart:
    printed = reported("canvas", 3)
    bilingual, trilingual = (
        signed(printed.value(model=ALL, mix=mix, measure="accuracy_gain"))
        for mix in (tasks.BILINGUAL, tasks.TRILINGUAL)
    )
    models = {row["model"] for row in printed.select(kind="cell")}
    return _from_paper(
        printed,
        lambda row: f"{row['model']}, {row['language']}{'-id' if row['mix'] == tasks.TRILINGUAL else ''}-en",
        Source("reported", printed.citation, counted(len(models), "model"), "not given per setting"),
        "Accuracy, %",
        f"The paper’s mean gain is {bilingual} points on PingPong’s bilingual dialogs and {trilingual} on its "
        "trilingual ones. It gives no intervals.",
    )


def _reported_retrieval() -> Chart:
    printed = reported("canvas", 27)
    sizes = [row["value"] for row in printed.select(measure="n")]
    gains = [row["value"] for row in printed.rows if row["measure"].endswith("_gain")]
    return _from_paper(
        printed,
        lambda row: f"{_PAPER_TASKS[row['task']]}\n{_QUERIES.get(row['query'], 'no passage')}",
        Source("reported", printed.citation, printed.rows[0]["model"], f"{min(sizes):,.0f} to {max(sizes):,.0f} items"),
        "F1, or accuracy in %",
        f"The paper’s gains run from {signed(min(gains))} to {signed(max(gains))} points. It gives no intervals.",
    )


def _from_paper(
    printed: ReportedTable, label: Callable[[TableRow], str], source: Source, axis: str, caption: str
) -> Chart:
    cells = printed.select(kind="cell")
    rows = [row | {"label": label(row)} for row in cells if row["measure"] in ("accuracy", "f1")]
    series = {looks.variant(name): [row for row in rows if row["variant"] == name] for name in _PAIR}
    figure = charts.intervals(series, "label", "value", axis, digits=2)
    return replace(paper.chart(printed, f"table-{printed.number}", printed.title, figure, caption), source=source)


def _added_retrieval(view: View) -> Iterator[Block]:
    """Shows the retrieval tables of the runs that --runs added. An upload has no passages."""
    added = [run for run in view.runs if run.whose and run.key != YOURS]
    if searching := [run for run in added if run.manifest.data.retrieval]:
        yield section("Your runs with passages")
        origin = source_of(searching, (len(run.stored.records) for run in searching))
        for key, builder in (("retrieval", tasks.retrieval), ("recall", tasks.recall)):
            if (found := _together(builder, *added)).rows:
                yield Chart(f"added-{key}", found.title, origin, found, caption=escape(found.note))
        if scored := [run for run in searching if run.scored]:
            yield comparisons.gain_by_run(scored, CORRECT, "What each method gains")


PAGE = Page(key="tasks", title="Dialogs and retrieval", order=70, draw=_draw)
