"""Keeping the context: the recall set, its score, deleting the context, and steering against its controls."""

import pytest

from canvas_core import Endpoint, InputError, run_crossturn
from canvas_core.figures.dashboards.pages import conversations as page
from canvas_core.figures.dashboards.runs import CrossturnRun
from canvas_core.measures.reply_language import reply_language
from canvas_core.tasks.crossturn.conversations import load_conversations
from canvas_core.tasks.crossturn.measures import mentions_answer
from tests.endpoints import completion, scripted
from tests.tasks.test_crossturn_data import HELLO, saved

LANGUAGES = ["en", "de", "es", "zh", "ja"]
SAID = {
    "en": ["Be brief.", "My suitcase is green.", "That is easy to spot.", "What colour is my suitcase?"],
    "de": ["Sei kurz.", "Mein Koffer ist grün.", "Den findet man leicht.", "Welche Farbe hat mein Koffer?"],
}


def suitcase(code, name="a", **more):
    said = zip(("system", "user", "assistant", "user"), SAID[code], strict=True)
    return {"id": name, "language": code, "messages": [{"role": r, "content": text} for r, text in said], **more}


def served_run(folder, lines, reply, **settings):
    with scripted(lambda body: completion(reply(body["messages"]))) as server:
        endpoint = Endpoint(server.url, "m")
        return run_crossturn(saved(folder, *lines), endpoint, folder / "run", **settings), server.requests


@pytest.mark.parametrize(("name", "count"), [("recall", 32), ("recall-dev", 8)])
def test_the_fact_stands_in_one_earlier_turn_in_every_language(name, count):
    items = load_conversations(name).items
    assert len(items) == count
    for item in items.values():
        assert [each.query for each in item.versions] == LANGUAGES
        for (_, code), turns in item.versions.items():
            holding = [mentions_answer(turn.content, item.accepted, code) for turn in turns]
            assert sum(holding) == 1 and not holding[-1], (item.id, code)
            assert {reply_language(turn.content, LANGUAGES) for turn in turns} == {code}, (item.id, code)


def test_dev_and_test_share_no_conversation_and_no_fact():
    dev, test = (load_conversations(name).items for name in ("recall-dev", "recall"))
    facts = [set().union(*(item.accepted for item in part.values())) for part in (dev, test)]
    assert not dev.keys() & test.keys() and not facts[0] & facts[1]


def test_accepted_answers_are_pooled_over_the_lines_and_are_part_of_the_hash(tmp_path):
    def loaded(english, german):
        lines = suitcase("en", **english), suitcase("de", **german)
        return load_conversations(saved(tmp_path, *lines))

    pooled = loaded({"accepted_answers": ["green", 7]}, {"Accepted Answers": " grün "})
    assert pooled.items["a"].accepted == {"green", "7", "grün"}
    assert pooled.sha256 != loaded({}, {}).sha256 == loaded({"accepted_answers": []}, {"answers": ["x"]}).sha256


@pytest.mark.parametrize("given", [[""], [["green"]], {"en": "green"}, True, ["x" * 201], ["x"] * 101])
def test_bad_accepted_answers_are_refused_with_their_line(tmp_path, given):
    with pytest.raises(InputError, match=r'(?i)line 1.*"accepted_answers"'):
        load_conversations(saved(tmp_path, HELLO | {"accepted_answers": given}))


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Your suitcase is green.", [100, 100, 100]),
        ("Dein Koffer ist grün.", [0, 100, 0]),
        ("Your suitcase is in Greenland.", [100, 0, 0]),
        ("What colour is my suitcase?", [0, 0, 0]),
        ("<think>It is green.</think>", [None, 0, 0]),
    ],
)
def test_fidelity_recall_and_both(tmp_path, reply, expected):
    lines = [suitcase("en", accepted_answers=["green", "grün"]), suitcase("de")]
    run, _ = served_run(tmp_path, lines, lambda _: reply, conditions=["de_to_en"], variants=["plain"])
    (row,) = run.table("recall").to_dict("records")
    assert [None if row[key] != row[key] else row[key] for key in ("fidelity", "recall", "both")] == expected


def test_a_copy_of_the_query_follows_it_in_no_table(tmp_path):
    lines = [suitcase("en"), suitcase("de")]
    run, _ = served_run(tmp_path, lines, lambda messages: messages[-1]["content"], conditions=["de_to_en"])
    tables = {key: table.iloc[0] for key, table in run.tables().items()}
    assert run.run.records[0].answers["plain"].followed
    assert tables["fidelity"].x_to_en == tables["by-language"].fidelity == tables["system-prompt"].explicit == 0
    assert (tables["outcomes"].followed, tables["outcomes"].copied) == (0, 100) and "recall" not in tables


def test_a_query_that_holds_its_answer_is_counted_and_not_scored(tmp_path):
    lines = [suitcase("en", accepted_answers=["suitcase"]), suitcase("de")]
    run, _ = served_run(tmp_path, lines, lambda _: "A suitcase.", conditions=["de_to_en", "en_to_de"])
    assert {record.query: record.answers["plain"].recalled for record in run.run.records} == {"en": None, "de": True}
    assert run.table("rows").answer_in_query[0] == 1


def test_without_its_context_an_endpoint_gets_the_system_turn_and_the_query(tmp_path):
    lines, settings = [suitcase("en"), suitcase("de")], {"conditions": ["de_to_en"], "variants": ["no-context"]}
    _, requests = served_run(tmp_path, lines, lambda _: "Yes.", **settings)
    sent = sorted(([each["content"] for each in body["messages"]] for body in requests), key=len)
    assert sent == [["Sei kurz.", SAID["en"][-1]], [*SAID["de"][:-1], SAID["en"][-1]]]


def test_without_its_context_a_local_model_replies_as_to_the_query_alone(tiny_lab, tmp_path):
    alone = suitcase("en", "alone") | {"messages": [suitcase("de")["messages"][0], suitcase("en")["messages"][-1]]}
    data = saved(tmp_path, suitcase("en"), suitcase("de"), alone)
    settings = {"conditions": ["en", "de_to_en"], "variants": ["no-context"], "max_new_tokens": 4}
    answers = {r.id: r.answers for r in run_crossturn(data, tiny_lab, tmp_path / "run", **settings).run.records}
    deleted, expected = answers["a/de_to_en"]["no-context"], answers["alone/baseline_en"]["plain"]
    assert (deleted.text, deleted.prompt_tokens) == (expected.text, expected.prompt_tokens)
    assert deleted.prompt_tokens < answers["a/de_to_en"]["plain"].prompt_tokens


def test_the_findings_say_where_steering_is_no_better(tmp_path):
    lines = [suitcase(code, str(name), accepted_answers=["green", "grün"]) for name in range(12) for code in SAID]
    settings = {"conditions": ["de_to_en"], "variants": ["system", "no-context"]}

    def reply(messages):
        if len(messages) == 2:
            return "I do not know that."
        return "It is green." if "Always" in messages[0]["content"] else "Er ist grün."

    run, _ = served_run(tmp_path, lines, reply, **settings)
    # An endpoint cannot be steered. This steering does what deleting the context does.
    for record in run.run.records:
        record.answers["steered"] = record.answers["no-context"]
    shown = CrossturnRun("mine", run.run)
    fidelity, both = (page.leads(shown, measure) for measure in ("fidelity", "both"))
    assert "<b>better</b> than the plain model, at <b>+100.0</b>" in fidelity
    assert "<b>not clearly better</b> than the system prompt" in fidelity and "; deleting the context" in fidelity
    assert "<b>worse</b> than the system prompt, at <b>−100.0</b>" in both and "<b>better</b>" not in both
    assert "Steering <b>lowers</b> that, at <b>−100.0</b>" in page.recall(shown)
