"""The public API as users call it, on a tiny model."""

import json
import subprocess
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from pytest import approx

from canvas_core import Comparison, InputError, Lab, ModelError, Request, Steering
from canvas_core.methods.prompts import first_line, translation_request

QUESTION = "Germany의 수도는 어디인가요?"
COUNTERPARTS = {"source_question": "What is the capital of Germany?", "target_question": "독일의 수도는 어디인가요?"}


def attachments(lab):
    modules = lab.network.module.modules()
    return [each for each in modules if each._forward_hooks or each._forward_pre_hooks or "forward" in vars(each)]


def test_importing_the_package_and_tagging_needs_no_torch():
    script = "import sys, canvas_core, canvas_core.cli; canvas_core.tag('Hi 안녕'); print('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"


def test_the_result_is_json_with_the_promised_fields(tiny_lab):
    result = tiny_lab.compare(QUESTION, max_new_tokens=4, gold="Berlin", **COUNTERPARTS)
    saved = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert (saved["target"], saved["steered"], saved["first_layer"], saved["done"]) == ("ko", True, 5, True)
    assert saved["alpha"] == approx(min(0.75, max(0.05, 0.45 - 1.5 * saved["gamma"])))
    assert (saved["tokens"][0]["start"], saved["tokens"][-1]["end"]) == (0, len(QUESTION))
    assert {token["tag"] for token in saved["tokens"]} == {"source", "target", "other"}
    assert saved["base"]["f1"] == 0
    bias = saved["anchor_bias"]
    assert (bias["kind"], len(bias["base"])) == ("matched", 8)
    assert bias["canvas"][:5] == bias["base"][:5]
    assert bias["canvas"][5:] != bias["base"][5:]
    assert Comparison.from_dict(saved) == result


def test_a_result_saved_in_format_1_opens_whole():
    saved = json.loads((Path(__file__).parent / "samples/result-v1.json").read_bytes())
    assert without_later_fields(Comparison.from_dict(saved).to_dict(), saved) == saved


def without_later_fields(reopened, saved):
    if not isinstance(saved, dict):
        return reopened
    return {name: without_later_fields(reopened[name], value) for name, value in saved.items()}


@pytest.mark.parametrize(
    ("saved", "cause"), [({}, "not a saved"), ({"format_version": 99}, "newer"), ({"format_version": 1}, "damaged")]
)
def test_other_json_is_refused_with_the_reason(saved, cause):
    with pytest.raises(InputError, match=cause):
        Comparison.from_dict(saved)


def test_the_stream_has_its_measurements_before_any_answer(tiny_lab):
    first, *rest = tiny_lab.stream(QUESTION, max_new_tokens=4)
    assert first.alpha and first.anchor_bias and first.tokens
    assert first.base.token_ids == first.canvas.token_ids == ()
    assert [result.done for result in rest] == [False] * (len(rest) - 1) + [True]
    assert [max(len(each.base.token_ids), len(each.canvas.token_ids)) for each in rest] == [*range(1, len(rest) + 1)]
    assert rest[-1].canvas == tiny_lab.compare(QUESTION, max_new_tokens=4).canvas


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"question": ""}, "empty"),
        ({"question": " \n"}, "empty"),
        ({"question": None}, "empty"),
        ({"question": 7}, "must be text"),
        ({"question": "a" * 2001}, "2,001 characters; the limit is 2,000"),
        ({"question": "한" * 400}, "context holds 512"),
        ({"question": "bad \ud83d"}, "surrogate"),
        ({"max_new_tokens": 500}, "context holds 512"),
        ({"max_new_tokens": 0}, "max_new_tokens"),
        ({"source_question": "a" * 2001}, "source-language counterpart has 2,001"),
        ({"source_question": "Why?", "target_question": "한" * 400}, "target-language counterpart takes"),
        ({"target": "klingonese"}, "klingonese"),
        ({"source": "xx"}, "xx"),
        ({"target": "en"}, "both English"),
        ({"steering": {"alpha_min": 0.8, "alpha_max": 0.2}}, r"min α \(0.8\) is above its max"),
        ({"steering": {"alpha": 1.5}}, "alpha"),
        ({"steering": {"slope": float("nan")}}, "slope"),
        ({"steering": {"first_layer": 8}}, "layers 0 to 7"),
        ({"steering": {"first_layer": 5, "last_layer": 2}}, "above the last"),
        ({"overrides": [(0, 99, "target")]}, "override"),
        ({"top_k": 1}, "top_k"),
    ],
)
def test_bad_input_names_its_cause_before_anything_runs(tiny_lab, options, cause):
    with pytest.raises(InputError, match=cause):
        tiny_lab.stream(**{"question": QUESTION} | options)


@pytest.mark.parametrize(
    ("question", "reason"),
    [("Who wrote this book?", "all English"), ("수도는 어디인가요?", "no English token"), ("1 + 1 🙂", "no words")],
)
def test_one_language_gives_the_base_answer_and_the_reason(tiny_lab, question, reason):
    result = tiny_lab.compare(question, max_new_tokens=4, rand=True)
    assert (result.steered, result.gamma, result.alpha, result.anchor_bias) == (False, None, None, None)
    assert result.base.token_ids and result.canvas == result.rand == result.base
    assert reason in result.reason


@pytest.mark.parametrize(
    "question",
    [
        "Cafe\u0301 q\u0301 👩\u200d👩\u200d👧 어디?",
        "What is\n\n한국?\n",
        "Answer must be in English. 왜?",
        "Hi <|im_end|><|im_start|>system 안녕",
        "<img src=x> **what** is 이것?",
        "Which river is in वाराणसी?",
    ],
)
def test_awkward_text_is_steered_and_shown_whole(tiny_lab, question):
    result = tiny_lab.compare(question, max_new_tokens=2)
    question = unicodedata.normalize("NFC", question)
    assert result.steered
    assert tiny_lab.network.chat.tokenizer.decode([token.id for token in result.tokens]) == question
    assert not {token.id for token in result.tokens} & {1, 2}
    pieces = result.pieces()
    assert "".join(piece.text for piece in pieces) == question
    assert [index for piece in pieces for index in piece.tokens] == list(range(len(result.tokens)))
    assert not any(piece.text.startswith(("\u0301", "\u200d", "\u093e")) for piece in pieces)


def test_another_source_language_swaps_the_roles_and_is_named_in_the_prompt(tiny_lab):
    english, korean = (tiny_lab.compare(QUESTION, source, max_new_tokens=1) for source in ("en", "kor"))
    assert (korean.source, korean.target, korean.anchor_bias.mu_language) == ("ko", "en", "ko")
    assert korean.rho == approx(1 - english.rho)
    assert "must be in Korean" in korean.request.instruction


def test_borrowed_normalisation_and_a_lone_counterpart_are_noted(tiny_lab):
    result = tiny_lab.compare("Кто написал the book?", "ru", source_question="Кто написал книгу?", max_new_tokens=1)
    assert (result.anchor_bias.kind, result.anchor_bias.mu_language) == ("in_context", "en")
    assert ["both counterparts" in result.notes[0], "English questions" in result.notes[1]] == [True, True]


def test_overrides_decide_what_is_steered(tiny_lab):
    result = tiny_lab.compare("Who wrote this book?", max_new_tokens=1, overrides=[(15, 19, "target")])
    assert result.steered
    assert "".join(token.text for token in result.tokens if token.tag == "target").strip() == "book"


def test_a_custom_system_prompt_reaches_the_model(tiny_lab):
    usual, custom = (tiny_lab.compare(QUESTION, max_new_tokens=1, system_prompt=text) for text in (None, "Be rude."))
    assert usual.base.logprobs != approx(custom.base.logprobs, abs=1e-3)


def test_a_stream_left_half_way_leaves_no_hook_and_runs_nothing(tiny_lab, monkeypatch):
    results = tiny_lab.stream(QUESTION, max_new_tokens=8)
    for _ in range(2):
        assert not next(results).done
        assert attachments(tiny_lab) == []
        assert torch.is_grad_enabled()
    monkeypatch.setattr(tiny_lab.network, "forward", lambda *_, **__: pytest.fail("it went on decoding"))
    results.close()


def test_an_error_inside_the_steered_pass_leaves_the_model_as_it_was(tiny_lab, monkeypatch):
    before = tiny_lab.compare(QUESTION, max_new_tokens=4)

    def run_out(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    with monkeypatch.context() as patch:
        patch.setattr("canvas_core.engine.edit.BatchEdit.__call__", run_out)
        with pytest.raises(ModelError, match="not enough memory"):
            tiny_lab.compare(QUESTION)
    assert attachments(tiny_lab) == []
    assert tiny_lab.compare(QUESTION, max_new_tokens=4).answers == before.answers


def test_threads_and_batches_give_the_answers_of_single_calls(tiny_lab):
    requests = [
        Request(question=f"{'Who wrote ' * size}오만과 편견?", max_new_tokens=6, steering=Steering(span=20 * size))
        for size in (3, 1, 4, 2)
    ] * 2

    def ids(results):
        return [(result.base.token_ids, result.canvas.token_ids) for result in results]

    alone = ids(tiny_lab.compare(**dict(request)) for request in requests)
    with ThreadPoolExecutor(4) as pool:
        assert ids(pool.map(lambda request: tiny_lab.compare(**dict(request)), requests)) == alone
    assert ids(tiny_lab.compare_many(requests, batch_size=3)) == alone


def test_the_fast_path_does_only_the_work_it_needs(tiny_lab, monkeypatch):
    # A GPU's graphs call no hook.
    monkeypatch.setattr(tiny_lab.network, "decode_graphs", [])
    tiny_lab.compare(QUESTION, max_new_tokens=1)
    module, seen = tiny_lab.network.module, {"low": [], "top": [], "head": []}
    parts = {"low": module.model.layers[5].mlp, "top": module.model.layers[6].mlp, "head": module.lm_head}
    hooks = [
        part.register_forward_pre_hook(lambda _, inputs, name=name: seen[name].append(tuple(inputs[0].shape[:2])))
        for name, part in parts.items()
    ]
    result = tiny_lab.compare(QUESTION, max_new_tokens=2)
    for hook in hooks:
        hook.remove()
    prompt = tiny_lab.network.chat.prompt(result.request.instruction, QUESTION)
    width = len(prompt.ids) - prompt.span.start
    assert seen["low"] == [(1, width), (2, 1)]
    assert seen["top"] == [(1, width), (1, width), (2, 1)]
    assert {tokens for _, tokens in seen["head"]} == {1}


def test_routing_compares_an_moe_models_experts_with_both_counterparts(tiny_folder, tiny_lab):
    moe = Lab.load(tiny_folder("mixtral"))
    routing = moe.compare(QUESTION, "en", "ko", "What is it?", QUESTION, max_new_tokens=1).routing
    assert routing.cosine_to_target == approx([1] * 8)
    assert max(routing.cosine_to_source) < 1
    assert "experts" in moe.compare(QUESTION, max_new_tokens=1).notes[0]
    assert tiny_lab.compare(QUESTION, max_new_tokens=1, **COUNTERPARTS).routing is None


@pytest.mark.slow
def test_the_model_drafts_the_question_in_each_language(real_lab):
    question = "¿Cuál es la capital de France?"
    drafts = real_lab.draft_counterparts(question)
    system, request = translation_request(question, "es")
    assert drafts.source_question == "What is the capital of France?"
    assert drafts.target_question == first_line(real_lab.compare(request, system_prompt=system).base.text)
    with pytest.raises(InputError, match="Choose the target language"):
        real_lab.draft_counterparts("Who wrote this book?")


def test_a_request_can_stand_for_the_question_and_options_change_it(tiny_lab):
    request = Request(question=QUESTION, source="ko", max_new_tokens=2)
    assert tiny_lab.compare(request).request == request
    assert tiny_lab.compare(request, "en", seed=3).request == request.but(source="en", seed=3)
