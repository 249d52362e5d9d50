"""The methods that ask again, and the dictionary of the recommended one."""

import math
from dataclasses import replace
from types import SimpleNamespace

import pytest

from canvas_core import Edit, ModelError, Request, load_method, tag
from canvas_core.data.loader import load_questions
from canvas_core.engine import pipeline
from canvas_core.engine.decoding import Generation
from canvas_core.methods.builtin.combined import combined
from canvas_core.methods.builtin.prompt import prompt
from canvas_core.methods.builtin.translate import translate
from canvas_core.methods.dictionary import Entry
from canvas_core.methods.glosses import glossed, glosses, listed_glosses
from canvas_core.methods.method import Case, Choice
from canvas_core.methods.prompts import source_examples
from tests.tasks.studies import finish

HORSE = "What is a baby घोड़ा called?"


@pytest.fixture
def decide(tiny_lab, monkeypatch):
    known = {"घोड़ा": Entry("horse", 0.9)}
    small = SimpleNamespace(look_up=lambda words: [known.get(word, Entry("guess", 0.1)) for word in words])
    monkeypatch.setattr("canvas_core.methods.glosses.dictionary", lambda source: small)
    network = tiny_lab.network

    def said(text, probability):
        ids = (*network.chat.tokenizer.encode(text), 2)
        return Generation(ids, (math.log(probability),) * len(ids), "stop")

    def run(question, base, *replies, method=combined, source="en", **case):
        """The choice, and each question that was asked, with whether examples came first, or else "edit"."""
        request = Request(question=question, source=source)
        plan = method(Case(network, request, tag(question, source), {"base": said(*base)}, **case))
        asked, reply, replies = [], None, iter(replies)
        try:
            while True:
                sent = plan.send(reply)
                ids, span = sent.prompt.ids, sent.prompt.span
                how = "edit" if sent.methods else "Kilimanjaro" in network.chat.text(ids)
                asked.append((network.chat.text(ids[span.start : span.stop]), how))
                answer = SimpleNamespace(generation=said(*next(replies, ("", 0.01))))
                reply = SimpleNamespace(variants={"edit" if sent.methods else "base": answer})
        except StopIteration as end:
            return end.value, asked

    return run


@pytest.fixture
def with_edit(tiny_lab, monkeypatch):
    monkeypatch.setattr("canvas_core.methods.builtin.combined.shipped_file", lambda *_: "weights")
    monkeypatch.setattr("canvas_core.methods.builtin.combined.for_model", lambda method, _: method)


@pytest.mark.parametrize("method", [combined, prompt, translate])
def test_a_question_in_one_language_keeps_its_answer(decide, method):
    choice, asked = decide("What is a baby horse called?", ("Pony", 0.01), method=method)
    assert (choice.origin, asked) == ("base", [])


def test_a_sure_answer_is_kept_and_an_unsure_one_gives_way_only_to_a_surer(decide):
    assert decide(HORSE, ("Foal", 0.95))[1] == []
    choice, asked = decide(HORSE, ("Kid", 0.2), ("Foal", 0.6))
    assert asked == [("What is a baby horse called?", True)]
    assert (choice.origin, choice.restated_question) == ("glossed", "What is a baby horse called?")
    assert decide(HORSE, ("Foal", 0.3), ("Kid", 0.2))[0].origin == "base"
    assert decide(HORSE, ("घोड़ा", 0.99), ("Foal", 0.2))[0].origin == "glossed"


def test_it_stops_when_two_answers_agree_or_one_is_sure_and_else_goes_on(decide, with_edit):
    assert len(decide(HORSE, ("A foal", 0.2), ("Foal", 0.2))[1]) == 1
    choice, asked = decide(HORSE, ("Kid", 0.3), ("Foal", 0.2), ("foal", 0.25))
    assert (choice.origin, asked[1:]) == ("learned", [(HORSE, "edit")])
    choice, asked = decide(HORSE, ("Kid", 0.3), ("Cub", 0.2), ("Pup", 0.2), ("What is a colt?", 0.9), ("Foal", 0.4))
    assert (choice.origin, choice.restated_question, len(asked)) == ("restated", "What is a colt?", 4)


@pytest.mark.parametrize(("factor", "edits"), [(-3.0, 1), (2.0, 2)])
def test_an_edit_that_was_asked_for_by_name_is_not_run_again_unless_its_settings_differ(tiny_lab, factor, edits):
    calls = []

    def scale(question, factor: float = -3.0):
        calls.append(factor)
        return Edit(question.tagged("target"), [0], apply=lambda layer, hidden: factor * hidden)

    def edited(case):
        return Choice((yield from case.ask_with(load_method(scale).with_settings({"factor": factor}))), "edit", "")

    alone = tiny_lab.compare(HORSE, max_new_tokens=6, methods=[edited]).answers["edited"]
    calls.clear()
    beside = tiny_lab.compare(HORSE, max_new_tokens=6, methods=[scale, edited]).answers["edited"]
    assert (len(calls), beside.token_ids) == (edits, alone.token_ids)


def test_a_conversation_is_not_asked_with_the_edit(decide, with_edit):
    _, asked = decide(HORSE, ("Kid", 0.3), ("Cub", 0.2), in_conversation=True)
    assert [how for _, how in asked] == [True, False]


def test_a_model_without_weights_goes_on_without_the_edit_and_says_so(decide):
    choice, _ = decide(HORSE, ("Kid", 0.3), ("Cub", 0.2), ("What is a colt?", 0.9), ("Foal", 0.4))
    assert choice.origin == "restated"
    assert choice.reason.endswith("No learned edit comes with this model, so that was not tried.")


def test_a_romanised_question_is_asked_again_however_sure_the_model_is(decide):
    choice, asked = decide("Mozart ye desam lo puttadu?", ("1756", 0.95), ("Austria", 0.99))
    assert (choice.origin, asked) == ("glossed", [("Mozart which country in born?", True)])


def test_a_place_is_looked_up_however_sure_the_model_is(decide):
    choice, asked = decide("What is the capital of মিশর?", ("Dhaka", 0.95), ("Cairo", 0.99))
    assert (choice.origin, asked) == ("glossed", [("What is the capital of Egypt?", True)])


def test_a_doubtful_translation_is_not_used(decide):
    choice, asked = decide("What is a baby मेंढक called?", ("Kid", 0.2), ("Tadpole", 0.6))
    assert (choice.origin, choice.restated_question, asked) == (
        "prompted",
        None,
        [("What is a baby मेंढक called?", True)],
    )


def test_without_the_dictionary_it_still_answers_and_says_so(decide, monkeypatch):
    def offline(source):
        raise ModelError("There is no network.")

    monkeypatch.setattr("canvas_core.methods.glosses.dictionary", offline)
    choice, asked = decide("What is the मुद्रा of जापान?", ("Rupee", 0.2), ("Yen", 0.9))
    assert (choice.origin, asked) == ("without-dictionary", [("What is the मुद्रा of Japan?", True)])
    assert choice.reason.endswith("The dictionary could not be loaded.")


def test_without_the_dictionary_a_study_stops_and_stores_no_row(tiny_lab, tmp_path, monkeypatch):
    def offline(source):
        raise ModelError("There is no network.")

    monkeypatch.setattr("canvas_core.methods.glosses.dictionary", offline)
    with pytest.raises(ModelError, match=r"There is no network\. The study stops"):
        finish(tiny_lab, tmp_path, recommend=True)
    assert not list(tmp_path.glob("results*"))


def test_prompt_and_translate_always_ask(decide):
    assert decide(HORSE, ("Foal", 0.99), ("Kid", 0.1), method=prompt)[1] == [(HORSE, True)]
    assert decide("¿Qué es un घोड़ा?", ("Sí", 0.1), method=prompt, source="es")[0].origin == "base"
    choice, asked = decide(HORSE, ("Foal", 0.99), ("What is it?", 0.01), ("Kid", 0.1), method=translate)
    assert (choice.origin, asked[1]) == ("restated", ("What is it?", False))
    assert decide(HORSE, ("Foal", 0.1), ("What is a घोड़ा?", 0.9), method=translate)[0].origin == "base"


@pytest.mark.parametrize(
    ("question", "source", "expected"),
    [
        ("What is the capital of दक्षिण कोरिया?", "en", "What is the capital of South Korea?"),
        ("Is 法国bigger than 德国?", "en", "Is France bigger than Germany?"),
        ("¿Cuál es la capital de 독일?", "es", "¿Cuál es la capital de Alemania?"),
    ],
)
def test_place_names_come_from_the_cldr(question, source, expected):
    assert glossed(question, listed_glosses(tag(question, source))) == expected


def test_the_examples_teach_no_question_of_everyday():
    asked = {row.source_question for row in load_questions("everyday", "en").rows}
    assert not asked & {question for question, _ in source_examples("en")}


@pytest.mark.slow
def test_the_dictionary_knows_words_by_meaning_and_by_sound():
    for question, expected in (("Where does a कुत्ता sleep?", "dog"), ("Who invented the コンピューター?", "computer")):
        assert [each.text.removesuffix("s") for each in glosses(tag(question))] == [expected]


def test_methods_that_ask_the_same_share_one_answer_and_each_stops_it_where_it_wants(tiny_lab, monkeypatch):
    def stopping_at(tokens):
        def method(case):
            question = replace(next(case.ask("Say more.")), enough=lambda so_far: len(so_far.ids) >= tokens)
            return Choice((yield question).variants["base"].generation, "asked", "")

        return method

    methods = {"short": stopping_at(2), "long": stopping_at(4)}
    alone = {
        name: tiny_lab.compare(HORSE, max_new_tokens=6, methods={name: each}).variants[name]
        for name, each in methods.items()
    }
    sizes, steps = [], pipeline.steps
    monkeypatch.setattr(
        pipeline,
        "steps",
        lambda net, asked, *rest, **more: sizes.append(len(asked)) or steps(net, asked, *rest, **more),
    )
    together = tiny_lab.compare(HORSE, max_new_tokens=6, methods=methods).variants
    assert sizes == [1, 1]  # the question itself, and one further question for both
    assert [len(each.token_ids) for each in alone.values()] == [2, 4]
    assert all(
        (together[name].token_ids, together[name].finish) == (each.token_ids, each.finish)
        for name, each in alone.items()
    )
