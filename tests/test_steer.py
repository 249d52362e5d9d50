"""`steer` and `activations`, on a model that the user has loaded."""

import copy
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from pytest import approx
from transformers import AutoModelForCausalLM, AutoModelForImageTextToText, AutoTokenizer, TextIteratorStreamer

from benchmarks.tiny_models import FAMILIES
from canvas_core import Edit, InputError, Lab, MethodError, Request, Steering
from tests.test_lab import attachments

QUESTIONS = ["Who wrote 오만과 편견 and when was it printed?", "What is 埃及?", "Who wrote it?"]
TOKENS = 4


def everywhere(question):
    """It differs from question to question, so that an edit in the wrong row shows."""
    push = question.states[3].mean(0)
    return Edit(
        layers=[2, 5],
        tokens=question.tagged("target"),
        apply=lambda layer, hidden: hidden / 2,
        before=lambda layer, hidden: hidden * 1.1,
        after=lambda layer, hidden: hidden + push / 4,
        generated=lambda layer, hidden: hidden - push,
    )


def borrowed(folder, kind=AutoModelForCausalLM):
    return Lab.from_model(kind.from_pretrained(folder, use_kernels=False), AutoTokenizer.from_pretrained(folder))


@pytest.fixture(scope="module")
def lab(tiny_folder):
    return borrowed(tiny_folder())


def expected(lab, method="canvas", questions=QUESTIONS, **options):
    requests = [Request(question=each, max_new_tokens=TOKENS, **options) for each in questions]
    return [each.variants[getattr(method, "__name__", method)] for each in lab.compare_many(requests, methods=[method])]


def assert_greedy_equals(model, inputs, answers, **options):
    settings = {"max_new_tokens": TOKENS, "output_logits": True, "return_dict_in_generate": True}
    output = model.generate(**inputs, **settings, **options)
    logprobs = torch.stack(output.logits, dim=1).log_softmax(-1).amax(-1).tolist()
    for ids, own, answer in zip(output.sequences[:, inputs.input_ids.shape[1] :], logprobs, answers, strict=True):
        assert tuple(ids[: len(answer.token_ids)].tolist()) == answer.token_ids
        assert own[: len(answer.logprobs)] == approx(answer.logprobs, abs=2e-3)


def scores(model, ids, mask, length):
    """The log-probability of each of the last `length` tokens."""
    logits = model(input_ids=ids, attention_mask=mask).logits[:, -length - 1 : -1]
    return logits.log_softmax(-1).gather(-1, ids[:, -length:, None])[..., 0]


@pytest.mark.parametrize("family", FAMILIES)
def test_greedy_equals_compare(tiny_folder, family):
    wrapped = family in ("gemma3", "qwen3_5")
    lab = borrowed(tiny_folder(family), AutoModelForImageTextToText if wrapped else AutoModelForCausalLM)
    strong = Steering(alpha=1, span=100)
    requests = [Request(question=each, max_new_tokens=TOKENS, steering=strong) for each in QUESTIONS]
    results = lab.compare_many(requests, methods=[everywhere])
    assert results[0].canvas.logprobs != approx(results[0].base.logprobs, abs=2e-3)
    for name, method in [("canvas", "canvas"), ("everywhere", everywhere)]:
        with lab.steer(QUESTIONS, method, steering=strong) as inputs:
            assert_greedy_equals(lab.model, inputs, [result.variants[name] for result in results])


@pytest.mark.parametrize("options", [{"use_cache": False}, {"cache_implementation": "static", "disable_compile": True}])
def test_any_cache_or_none(lab, options):
    answers = expected(lab, everywhere)
    with lab.steer(QUESTIONS, everywhere) as inputs:
        assert_greedy_equals(lab.model, inputs, answers, **options)


def test_a_loaded_model_with_the_options_of_compare(tiny_lab):
    options = {"steering": Steering(alpha=0.9, span=80), "passage": "It is a book.", "seed": 3}
    answers = expected(tiny_lab, "rand", QUESTIONS[:1], **options)
    with tiny_lab.steer(QUESTIONS[0], "rand", **options) as inputs:
        assert_greedy_equals(tiny_lab.model, inputs, answers)


@pytest.mark.parametrize("options", [{"num_beams": 3}, {"do_sample": True, "top_k": 0}])
def test_beams_and_samples_score_as_they_do_alone(lab, options):
    torch.manual_seed(0)
    settings = {"num_return_sequences": 2, "max_new_tokens": 3, "eos_token_id": 2, "output_scores": True}
    with lab.steer(QUESTIONS[:2], everywhere) as inputs:
        output = lab.model.generate(**inputs, **settings, **options, return_dict_in_generate=True)
    beams = output.get("beam_indices")
    found = lab.model.compute_transition_scores(output.sequences, output.scores, beams, normalize_logits=True)
    for row, sequence in enumerate(output.sequences):
        with lab.steer(QUESTIONS[row // 2], everywhere) as alone:
            ids = torch.cat([alone.input_ids, sequence[None, -3:]], dim=1)
            assert scores(lab.model, ids, None, 3)[0].tolist() == approx(found[row].tolist(), abs=2e-3)


def test_scoring_padded_rows_with_absolute_positions_and_gradients(tiny_folder):
    lab = borrowed(tiny_folder("gpt2"))
    answers = expected(lab, everywhere)
    tails = torch.tensor([[*each.token_ids, *[0] * (TOKENS - len(each.token_ids))] for each in answers])
    with lab.steer(QUESTIONS, everywhere) as inputs:
        ids = torch.cat([inputs.input_ids, tails], dim=1)
        found = scores(lab.model, ids, torch.cat([inputs.attention_mask, torch.ones_like(tails)], dim=1), TOKENS)
    for row, answer in zip(found.tolist(), answers, strict=True):
        assert row[: len(answer.logprobs)] == approx(answer.logprobs, abs=2e-3)
    found.sum().backward()
    assert lab.model.get_input_embeddings().weight.grad.any()


def test_a_streamer_on_its_own_thread(lab):
    (answer,) = expected(lab, questions=QUESTIONS[:1])
    streamer = TextIteratorStreamer(lab.tokenizer, skip_prompt=True, timeout=60)
    with lab.steer(QUESTIONS[0]) as inputs, ThreadPoolExecutor() as pool:
        done = pool.submit(lab.model.generate, **inputs, streamer=streamer, max_new_tokens=TOKENS)
        assert "".join(streamer) == lab.tokenizer.decode(answer.token_ids)
    assert tuple(done.result()[0, inputs.input_ids.shape[1] :].tolist()) == answer.token_ids


@torch.no_grad()
def test_chosen_rows_and_a_copied_cache_keep_their_edits(lab):
    answers = expected(lab, everywhere)
    with lab.steer(QUESTIONS, everywhere) as inputs:
        ids, mask = inputs.input_ids[[1, 0]], inputs.attention_mask[[1, 0]]
        first = lab.model(ids, mask)
        mask = torch.nn.functional.pad(mask, (0, 1), value=1)
        second = lab.model(first.logits[:, -1:].argmax(-1), mask, cache=copy.deepcopy(first.cache))
    found = second.logits[:, -1].log_softmax(-1).amax(-1).tolist()
    assert found == approx([answers[1].logprobs[1], answers[0].logprobs[1]], abs=2e-3)


@torch.no_grad()
def test_other_inputs_are_refused(lab):
    model = lab.model
    with lab.steer(QUESTIONS) as inputs:
        ids, mask = inputs.input_ids, inputs.attention_mask
    unsteered, longer = model(ids, mask).cache, torch.nn.functional.pad(mask, (0, 1), value=1)
    with lab.steer(QUESTIONS):
        for wrong, said in [
            (lab.tokenizer(QUESTIONS[0], return_tensors="pt"), "Row 0 does not start"),
            ({"input_ids": ids}, "Row 1 does not start"),
            ({"input_ids": ids[:, :-1], "attention_mask": mask[:, :-1]}, "whole prompt"),
            ({"inputs_embeds": model.get_input_embeddings()(ids)}, "Without input_ids"),
            ({"input_ids": ids[:, -1:], "attention_mask": longer, "cache": unsteered}, "This cache has not read"),
            ({"input_ids": ids[:, -1:], "attention_mask": longer.flip(0), "cache": model(ids, mask).cache}, "order"),
        ]:
            with pytest.raises(InputError, match=said):
                model(**wrong)
    assert not attachments(lab)


def test_a_labs_calls_are_refused_in_the_block_and_wait_on_other_threads(lab):
    twin = Lab.from_model(lab.model, lab.tokenizer)
    before, begun = lab.compare(QUESTIONS[0], max_new_tokens=2), threading.Event()

    def later():
        begun.set()
        return twin.compare(QUESTIONS[0], max_new_tokens=2)

    with ThreadPoolExecutor() as pool, lab.steer(QUESTIONS[0]) as inputs:
        waiting = pool.submit(later)
        begun.wait()
        for each in (lab, twin):
            with pytest.raises(InputError, match="being steered"):
                each.compare(QUESTIONS[0])
        with pytest.raises(InputError, match="being steered"), lab.steer(QUESTIONS[0]):
            pass
        lab.model(**inputs)
        assert not waiting.done()
    assert waiting.result().variants == before.variants


def test_a_method_that_fails_is_named_and_leaves_no_hook(lab):
    def broken(question):
        return Edit(layers=[1], generated=lambda layer, hidden: 1 / 0)

    with pytest.raises(MethodError, match="broken"), lab.steer(QUESTIONS, broken) as inputs:
        lab.model.generate(**inputs, max_new_tokens=3)
    assert not attachments(lab)
    assert lab.compare(QUESTIONS[0], max_new_tokens=1).done


@pytest.mark.parametrize(
    ("questions", "options", "said"),
    [
        ([], {}, "no question"),
        (None, {}, "must be text|is empty"),
        (QUESTIONS, {"method": "restate"}, "chooses among answers"),
        (QUESTIONS, {"temperature": 0.7}, "own generate"),
    ],
)
def test_bad_requests(lab, questions, options, said):
    with pytest.raises(InputError, match=said), lab.steer(questions, **options):
        pass


def test_the_method_none_gives_the_unsteered_baseline(lab):
    base = [each.base for each in lab.compare_many(Request(question=each, max_new_tokens=TOKENS) for each in QUESTIONS)]
    with lab.steer(QUESTIONS, method="none") as inputs:
        assert_greedy_equals(lab.model, inputs, base)


def test_activations_are_the_models_own_states_with_their_tags(tiny_folder, tiny_lab):
    many, lab = tiny_lab.activations(QUESTIONS), borrowed(tiny_folder())
    assert [each.text for each in many] == QUESTIONS
    one, tokens = lab.activations(QUESTIONS[1]), lab.compare(QUESTIONS[1], max_new_tokens=1).tokens
    assert list(zip(one.tokens, one.tags, strict=True)) == [(token.text, token.tag) for token in tokens]
    prompt = lab.network.prompt(Request(question=QUESTIONS[1]).instruction, QUESTIONS[1], 0)
    plain = lab.model(torch.tensor([prompt.ids]), output_hidden_states=True).hidden_states
    for seen in (one, many[1]):
        assert torch.allclose(seen.states[2], plain[3][0, prompt.span], atol=1e-3)
        assert torch.allclose(seen.states[-1], plain[-1][0, prompt.span], atol=1e-3)
    assert len(repr(one)) < 500
