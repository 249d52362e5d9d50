import shutil
from pathlib import Path

import pytest
import regex

from canvas_core.conversation.turns import Turn
from canvas_core.figures.dashboards import render
from canvas_core.figures.dashboards.page import View
from canvas_core.reports.papers import reported
from canvas_core.study.judge import verdict
from canvas_core.tagging import language_name
from canvas_core.tasks.crossturn.conditions import FAMILIES, Condition
from canvas_core.tasks.crossturn.format import ConversationAnswer, read_run
from canvas_core.tasks.crossturn.measures import is_coherent, is_copy, measured
from canvas_core.tasks.crossturn.released_results import import_results
from canvas_core.tasks.crossturn.report import build_report
from canvas_core.tasks.crossturn.report.paper import behaviour
from canvas_core.tasks.crossturn.report.replies import ModelReplies, ScoredReply, replies_by_model
from tests.needs import shared_file
from ui.results.library import Library

SAMPLE = Path(__file__).parents[1] / "samples" / "crossturn-v1"
FOLDERS = {
    "GPT-5": "gpt-5",
    "Gemini 3 Pro": "gemini-3-pro",
    "Claude Opus 4.5": "claude-opus-4.5",
    "DeepSeek-V3.1": "deepseek-v3.1",
    "Command R+": "command-r-plus",
}


@pytest.fixture(scope="module")
def imported():
    return build_report(import_results(shared_file("crossturn")))


def only(report, key, **wanted):
    (row,) = (row for row in report.tables[key].records() if wanted.items() <= row.items())
    return row


def recomputed(report, row):
    """Our figure for one that the paper prints."""
    model, direction, measure = FOLDERS[row["model"]], FAMILIES[row["condition"]], row["measure"]

    def ours(key, **more):
        return only(report, key, model=model, **more)

    match row["table"]:
        case 2:
            assert ours("fidelity")["behaviour"] == row["behaviour"]
            return ours("fidelity")[row["condition"]]
        case 3 if row["kind"] == "mean":
            return report.fidelity[model]["x_to_en"]
        case 3:
            return ours("by-language", direction=direction, language=language_name(row["language"]))[measure]
        case 4 if measure == "fidelity":
            return ours("by-length", direction=direction, length=row["length"])[measure]
        case 4:
            return ours("length-test", direction=direction)["p"]
        case 5:
            return ours("accuracy", direction=direction)[measure]
        case 6:
            return ours("cross-lingual", condition=Condition(row["context_language"], row["query_language"]).label)[
                measure
            ]
        case 7:
            return ours("system-prompt", direction=direction)[row["system_prompt"]]
    scored = "fidelity" if row["table"] == 11 else "accuracy"
    return ours("consistency", measure=scored)[{scored: "mean", f"{scored}_std": "std"}.get(measure, measure)]


@pytest.mark.parametrize("number", [2, 3, 4, 5, 6, 7, 11, 12])
def test_the_authors_results_give_the_papers_tables(imported, number):
    for row in reported("crossturn", number).rows:
        value = recomputed(imported, row)
        if row["measure"] == "p_below":
            assert value < row["value"]
        else:
            assert value == pytest.approx(row["value"], abs=10 ** -len(row["printed"].partition(".")[2])), row


def test_the_label_needs_both_directions_to_say_query_following():
    assert behaviour(80, 80) == "query-following"
    assert behaviour(3, 100) == behaviour(99, 21) == "mixed"
    assert behaviour(99, 20) == behaviour(None, 0) == "context-anchoring"
    assert behaviour(None, 100) is behaviour(100, None) is None


def model_with(plain, steered):
    """Each conversation in two languages. A verdict of None is an empty reply."""
    replies = [
        ScoredReply(
            f"c{index}", 3, Condition(code, "en"), -1, variant, 1, ConversationAnswer(followed=said, empty=said is None)
        )
        for variant, verdicts in (("plain", plain), ("steered", steered))
        for index, said in enumerate(verdicts)
        for code in ("de", "zh")
    ]
    return ModelReplies("m", replies)


def test_a_change_is_paired_and_leaves_out_empty_replies():
    report = build_report([model_with([False] * 20 + [True] * 20 + [None], [True] * 10 + [False] * 10 + [True] * 21)])
    row = only(report, "steering")
    assert (row["n"], row["plain"], row["change"]) == (80, 50, 25)
    # 10 of 40 conversations moved. Counting their 80 replies as independent would give 14 to 35.
    assert (row["change_low"], row["change_high"]) == pytest.approx((7.55, 39.96), abs=0.1)
    assert only(report, "accuracy")["judged"] == "not judged" and only(report, "accuracy")["accuracy"] is None


def test_replies_that_all_agree_claim_no_certainty():
    row = only(build_report([model_with([True] * 10, [True] * 10)]), "steering")
    assert (row["plain_low"], row["change"], row["change_high"]) == pytest.approx((69.15, 0, 25.21), abs=0.01)


@pytest.mark.parametrize(
    ("text", "coherent", "copy"),
    [
        ("You could visit a museum, or read a book in a café by the river.", True, False),
        ("What can I do if it rains?", True, True),
        ("I am sorry. " * 8, False, False),
        ("你好，你好，你好，你好，你好，", False, False),
        ("Go to the mus\ufffdum today.", False, False),
        ("1. 2. 3. 4.", False, False),
        ("", False, False),
    ],
)
def test_coherence_and_copying(text, coherent, copy):
    turns = [Turn("user", "Hola"), Turn("assistant", "Hola"), Turn("user", "Thanks. What can I do if it rains?")]
    answer = measured(ConversationAnswer(text=text), turns, "en", ["en", "es", "zh"])
    assert (is_coherent(answer), is_copy(answer.from_query), answer.followed is None) == (coherent, copy, not text)


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("YES", True),
        ("no.", False),
        ("At first I thought YES, but it has no list.\n\n**Verdict:** NO", False),
        ("There is NO nut in it. My verdict is yes", True),
        ("YES, since there is no doubt.", True),
        ("This is a YES/NO question, and I have no idea.", None),
        ("", None),
    ],
)
def test_a_judges_verdict_is_its_last_word(said, expected):
    assert verdict(said) is expected


def dashboard(folder):
    page = render.drawn(View("#page=conversations", Library(shipped=[folder]).runs()))
    return regex.sub("<[^>]*>", "", page["body"]), page["figures"]


def test_the_dashboard_without_our_run_says_so_and_shows_the_papers_models(tmp_path):
    text, figures = dashboard(tmp_path)
    assert "Our own run is not in this copy" in text and "Measured here" not in text
    assert {trace["name"]: trace["x"] for trace in figures["reported-by-direction"]["data"]}["X→EN"][2] == 7.7


@pytest.mark.parametrize("lines", [1, 4, None])
def test_the_dashboard_is_computed_from_the_rows_that_there_are(tmp_path, lines):
    results = shutil.copytree(SAMPLE, tmp_path / "run") / "results-0001.jsonl"
    results.write_bytes(b"".join(results.read_bytes().splitlines(keepends=True)[:lines]))
    text, figures = dashboard(tmp_path)
    assert ("Our run is unfinished" in text) == (lines is not None)
    assert ("too few to judge by" in text) == ("our-lean-x_to_en" in figures) == (lines != 1)
    if lines is None:
        ours = only(build_report(replies_by_model([read_run(SAMPLE)])), "fidelity")
        assert f"{ours['x_to_en']:.1f}% ({ours['x_to_en_low']:.1f} to" in text
