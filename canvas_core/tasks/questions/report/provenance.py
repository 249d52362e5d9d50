"""What was run, on which data, and what a reader must know before trusting its figures."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

from canvas_core.data.faults import FAULTS, Fault
from canvas_core.measures.scores import RULES
from canvas_core.reports.frame import Lines
from canvas_core.reports.scores import QUESTIONS
from canvas_core.reports.spec import Group, N, Spec, count, methods_spec, noted, optional, parts, words
from canvas_core.reports.table import keys
from canvas_core.tagging.catalogue import catalogue
from canvas_core.tasks.questions.format import SOURCE, TARGET, WORDINGS
from canvas_core.tasks.questions.report.runs import CANVAS, RAND, LabelledRun


def name_of(code: str) -> str:
    """Gives a language's name, or its code if the run is from a later release that knows more languages."""
    return catalogue()[code].name if code in catalogue() else code


def _runs_note(every: Sequence[Lines]) -> str:
    unfinished = ", ".join(lines.run.name for lines in every if not lines.run.stored.finished)
    return (f"Not finished: {unfinished}. " if unfinished else "") + (
        "Anchor bias is matched where a run has both counterparts, and otherwise the in-context estimate. "
        "Scores are out of 100. Intervals take the rows of a source question as one group."
    )


def _steered_layers(lines: Lines) -> str:
    manifest = lines.run.manifest
    return f"{manifest.first_layer} to {manifest.last_layer} of {manifest.model.layers}"


def _own_tagger(lines: Lines) -> str | None:
    tagger = lines.run.manifest.settings.tagger
    return None if tagger == "default" else tagger


def _own_answering(lines: Lines) -> str | None:
    settings = lines.run.manifest.settings
    return settings.answer_by if settings.by_likelihood else None


def _anchors(lines: Lines) -> str | None:
    return lines.run.anchors if lines.run.with_anchors(lines.run.answered) else None


runs = Spec(
    "Runs",
    _runs_note,
    rows=lambda run: run.written,
    statistics=[
        words("model", "Model", lambda lines: lines.run.manifest.model.name),
        words("dtype", "Precision", lambda lines: lines.run.manifest.model.dtype),
        words("layers", "Steered layers", _steered_layers),
        words("data", "Data", lambda lines: lines.run.manifest.data.name),
        words("source", "Source", lambda lines: lines.run.manifest.settings.source),
        optional(words("system_prompt", "System prompt", lambda lines: lines.run.manifest.settings.system_prompt)),
        optional(words("tagger", "Tagger", _own_tagger)),
        optional(words("answer_by", "Answered by", _own_answering)),
        words("anchors", "Anchors", _anchors),
        count("rows", "Rows", len),
        count("not_run", "Not run", lambda lines: len(lines) - len(lines.run.answered)),
        count("left", "Left", lambda lines: max(0, lines.run.manifest.rows - len(lines))),
    ],
)

methods = methods_spec("run")


def why_nothing_was_steered(run: LabelledRun) -> str | None:
    """Explains why CANVAS steered no row of a run. Gives None if it steered some, or could not have."""
    steered = any(run.answered.of(name).known("alpha") for name in run.variants if name not in run.manifest.methods)
    if steered or run.manifest.model.endpoint or not run.answered:
        return None
    source = name_of(run.manifest.settings.source)
    reasons = {1.0: f"all {source}", 0.0: f"without a word of {source}", None: "without a word in any language"}
    counts = Counter(reasons.get(rho, "left alone by the method") for rho in run.answered.values("rho"))
    found = ", ".join(f"{n:,} {'is' if n == 1 else 'are'} {reason}" for reason, n in counts.most_common())
    opening = "CANVAS steered nothing" if run.manifest.methods else "Nothing was steered"
    return (
        f"{opening}, so a gain of 0 says nothing about CANVAS. It needs a question that mixes {source} with "
        f"another language, and of these questions {found}. Check the question column and the source language."
    )


def cautions_on(run: LabelledRun) -> Iterator[tuple[str, str]]:
    """Yields each caution on a run, after its topic. The terminal, the report and the page all show them."""
    manifest = run.manifest
    if reason := why_nothing_was_steered(run):
        yield "steering", reason
    if manifest.mu_language != manifest.settings.source and run.with_anchors(run.answered):
        source = name_of(manifest.settings.source)
        yield (
            "mu",
            f"Anchor bias is normalised with μ from {name_of(manifest.mu_language)} questions, not {source} ones, so "
            "its sign holds and its size may not. A new run takes μ from its own source questions if it has enough.",
        )
    if manifest.scoring < RULES and run.answered.known("correct"):
        remedy = (
            "`canvas bench rescore` scores them again." if manifest.data.stores_answers else "Only a new run helps."
        )
        yield (
            "scores",
            "Some or all of its answers were scored by earlier rules, which counted an answer as right wherever it "
            f"contained the gold one. {remedy}",
        )
    if manifest.data.name == "cmu-qa":
        yield "data", "People typed these questions. Their English wordings and gold answers are model-written."
    if run.only_tuning:
        yield "tuning", "The built-in methods were tuned on these rows, so they give times but no ranking."
    elif run.tuned_on and any(name not in (CANVAS, RAND) for name in run.steered()):
        yield "tuning", "The built-in methods were tuned on its dev rows, which flatter them. Report with --split test."
    if len(run.scored.known("other_language")) < len(run.scored):
        yield "languages", "The language of its answers is not known: it has neither their text nor their language."


cautions = Spec(
    "Cautions",
    "What to know before reading the other tables.",
    rows=lambda run: run.written,
    by=[Group(keys("about"), lambda lines: (lines.noting(about=a, caution=c) for a, c in cautions_on(lines.run)))],
    statistics=[words("caution", "Caution", noted("caution"))],
)


def _language_sizes(lines: Lines) -> list[int]:
    return [len(part) for part in lines.by("language").values()]


def _cell_sizes(lines: Lines) -> list[int]:
    """Counts the rows of each language in each condition, including the pairs that have none."""
    sizes = Counter(zip(lines.values("language"), lines.values("condition"), strict=True))
    conditions = lines.distinct("condition")
    return [sizes[language, condition] for language in lines.distinct("language") for condition in conditions]


def _wordings(lines: Lines) -> list[int]:
    return [sum(answered) for answered in zip(*(lines.has(name).tolist() for name in WORDINGS), strict=True)]


def _matched(lines: Lines) -> int:
    pairs = zip(lines.values("matched.scaled"), lines.once(_wordings), strict=True)
    return sum(scaled is not None or wordings == len(WORDINGS) for scaled, wordings in pairs)


dataset = Spec(
    "The data (Table 8)",
    "A cell is one language in one condition. A matched row was run with its source and its target question. "
    "Wordings counts those two and the mixed one, and inputs counts the wordings that were answered in all rows.",
    rows=lambda run: run.written,
    only=len,
    statistics=[
        QUESTIONS,
        count("languages", "Languages", lambda lines: len(lines.known("language").distinct("language"))),
        count("conditions", "Conditions", lambda lines: len(lines.known("condition").distinct("condition"))),
        count("rows", "Rows", len),
        count("per_language_min", "Smallest language", lambda lines: min(_language_sizes(lines))),
        count("per_language_max", "Largest language", lambda lines: max(_language_sizes(lines))),
        count("per_cell_min", "Smallest cell", lambda lines: min(lines.once(_cell_sizes))),
        count("per_cell_max", "Largest cell", lambda lines: max(lines.once(_cell_sizes))),
        count("matched", "Matched", _matched),
        count("variants", "Wordings", lambda lines: max(lines.once(_wordings))),
        count("inputs", "Inputs", lambda lines: sum(lines.once(_wordings))),
    ],
)


def _listing(lines: Lines, column: str, name: str) -> Lines:
    """The lines whose list in `column` has this name."""
    return lines.where([name in names for names in lines.values(column)])


def _by_fault(lines: Lines) -> Iterator[tuple[str, Lines]]:
    for fault in sorted(set(chain.from_iterable(lines.distinct("faults")))):
        yield fault, _listing(lines, "faults", fault)


def _fault(lines: Lines) -> Fault:
    return FAULTS.get(lines.keys["fault"], Fault("", ""))


faults = Spec(
    "Faulty rows",
    "Each such row lists its faults in the run's results. Without its target question, a row has no target answer "
    "and no matched anchor bias.",
    rows=lambda run: run.written.filled("faults"),
    by=[parts("fault", _by_fault)],
    statistics=[
        N,
        words("meaning", "Meaning", lambda lines: _fault(lines).meaning),
        words("effect", "Effect", lambda lines: _fault(lines).effect),
    ],
)

drafts = Spec(
    "Drafted counterparts",
    "A model wrote these and nobody checked them. Source and target answers and matched anchor bias rest on them.",
    rows=lambda run: run.written,
    only=lambda lines: lines.run.manifest.data.drafter,
    statistics=[
        words("drafter", "Drafted by", lambda lines: lines.run.manifest.data.drafter),
        N,
        count("source", "Source", lambda lines: len(_listing(lines, "drafted", SOURCE))),
        count("target", "Target", lambda lines: len(_listing(lines, "drafted", TARGET))),
    ],
)
