"""Users' edits against a plain hooked `model.generate`, in float32, on every family."""

from contextlib import ExitStack
from functools import cache
from itertools import zip_longest

import pytest
import torch
from pytest import approx
from transformers import GenerationConfig

from benchmarks.tiny_models import FAMILIES, save_tiny_model
from canvas_core import Edit, Lab, MethodError, Request, load_method
from canvas_core.comparison import prepare
from canvas_core.conversation.replies import question as conversation
from canvas_core.conversation.replies import tag_turns
from canvas_core.conversation.turns import Turn
from canvas_core.engine import pipeline
from canvas_core.engine.accel.trial_run import capture_steps
from canvas_core.request import Steering
from tests.engine.models import lab_of, plain_of
from tests.engine.test_cuda_graphs import operations_again

TOKENS = 4
HALVED = range(3, 7)  # CANVAS steers 5 to 7
QUESTIONS = ["Germany의 수도는 어디인가요?", "Who wrote 오만과 편견 and when was it printed?", "What is 埃及?"]


def halve(question):
    return Edit(layers=HALVED, tokens=question.tagged("target"), apply=lambda layer, hidden: hidden / 2)


def bend(layer, hidden):
    """Depends on the layer and on the order of the tokens, and changes its argument."""
    hidden += torch.arange(1, len(hidden) + 1, device=hidden.device)[:, None].sqrt() * hidden.roll(layer + 1, -1) / 4
    return hidden


def at(*parts, layers=(1, 4)):
    return lambda question: Edit(layers=layers, **dict.fromkeys(parts, bend))


PARTS = ("before", "apply", "after", "generated")
EVERYWHERE = {part: at(part) for part in PARTS} | {"all": at(*PARTS, layers=[5, 0, 2])}


def hooked(plain, question, layers, parts, change=bend, tags=None, tokens=TOKENS):
    ids, span = plain.encode(question)
    places = {
        "before": list(range(span[0])),
        "apply": [at for at, tag in zip_longest(span, tags or ()) if tag in (None, "target")],
        "after": list(range(span[-1] + 1, ids.shape[1])),
    }

    def hook(layer, output):
        states = (output[0] if isinstance(output, tuple) else output)[0]
        now = places if len(states) > 1 else {"generated": [0]}
        for part in now.keys() & set(parts):
            states[now[part]] = change(layer, states[now[part]])

    with ExitStack() as hooks:
        for layer in layers:
            block = plain.blocks[layer]
            hooks.enter_context(block.register_forward_hook(lambda _, __, output, layer=layer: hook(layer, output)))
        return plain.generate(question, tokens)


@cache
def expected_everywhere(plain, question, tokens=TOKENS):
    each = {part: hooked(plain, question, (1, 4), [part], tokens=tokens) for part in PARTS}
    return each | {
        "all": hooked(plain, question, (0, 2, 5), PARTS, tokens=tokens),
        "base": plain.generate(question, tokens),
    }


def assert_same(ids, logprobs, expected):
    assert ids == expected.ids
    assert logprobs == approx(expected.logprobs, abs=3e-3)


def assert_all_same(result, expected):
    for name, wanted in expected.items():
        assert_same(result.variants[name].token_ids, result.variants[name].logprobs, wanted)


def one_batch(lab, requests, methods):
    """Straight to the engine, so that very different lengths share one padded batch."""
    loaded = {name: load_method(method) for name, method in methods.items()}
    *_, outcomes = pipeline.stream(lab.network, [prepare(lab.network, each, loaded).question for each in requests])
    return [{name: variant.generation for name, variant in each.variants.items()} for each in outcomes]


@pytest.mark.parametrize("family", FAMILIES)
def test_halve_alone_and_in_a_batch_beside_canvas_and_rand(tiny_folder, family):
    lab, plain = lab_of(tiny_folder(family)), plain_of(tiny_folder(family))
    requests = [Request(question=question, max_new_tokens=3, rand=True) for question in QUESTIONS[:2]]

    for request, together in zip(requests, one_batch(lab, requests, {"halve": halve}), strict=True):
        result, without = lab.compare(**dict(request), methods={"halve": halve}), lab.compare(**dict(request))
        tags = [token.tag for token in result.tokens]
        expected = hooked(plain, request.question, HALVED, ["apply"], lambda _, h: h / 2, tags, 3)
        assert_all_same(result, {"halve": expected})
        assert_same(together["halve"].ids, together["halve"].logprobs, expected)
        assert result.variants["halve"].logprobs != approx(result.base.logprobs, abs=3e-3)
        for name, answer in without.variants.items():
            assert result.variants[name].token_ids == together[name].ids == answer.token_ids
            assert result.variants[name].logprobs == approx(answer.logprobs, abs=3e-3)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_part_of_the_text_can_be_edited(tiny_folder, family):
    lab, plain = lab_of(tiny_folder(family)), plain_of(tiny_folder(family))
    # Rows end at different steps, and are dropped.
    requests = [Request(question=QUESTIONS[1], max_new_tokens=2), Request(question=QUESTIONS[0], max_new_tokens=TOKENS)]
    for request, together in zip(requests, one_batch(lab, requests, EVERYWHERE), strict=True):
        expected = expected_everywhere(plain, request.question, request.max_new_tokens)
        for name, wanted in expected.items():
            assert_same(together[name].ids, together[name].logprobs, wanted)
    for name, method in EVERYWHERE.items():
        result = lab.compare(**dict(requests[1]), methods={name: method})
        assert_all_same(result, {name: expected[name], "base": expected["base"]})
        assert len(expected["base"].ids) == 1 or expected[name].logprobs != approx(expected["base"].logprobs, abs=1e-2)
    # The cached prefix is still clean.
    assert_all_same(lab.compare(**dict(requests[1])), {"base": expected["base"]})


@pytest.fixture(scope="module")
def endless(tmp_path_factory):
    folder = save_tiny_model(tmp_path_factory.mktemp("endless"))
    GenerationConfig(eos_token_id=2, pad_token_id=0).save_pretrained(folder)
    return folder


@pytest.mark.parametrize("speed_ups", ["captured", "usual", "no shortcuts"])
def test_edits_follow_their_rows_through_a_shared_decode(endless, speed_ups):
    lab, plain = Lab.load(endless), plain_of(endless)
    if speed_ups == "captured" and lab.network.device.type != "cuda":
        capture_steps(lab.network, operations_again)
        assert lab.network.decode_graphs
    lab.network.shortcuts = speed_ups != "no shortcuts"
    # The first is decoding before the others join, and goes on after they have left.
    asked = [(QUESTIONS[0], 16, {}), (QUESTIONS[1], 4, EVERYWHERE), (QUESTIONS[2], 7, {"generated": at("generated")})]
    streams = [lab.stream(question, max_new_tokens=tokens, methods=methods) for question, tokens, methods in asked]
    results = {}
    for step in range(20):
        for index, stream in enumerate(streams):
            if step >= 3 * index:
                results[index] = next(stream, results.get(index))
    for (question, tokens, methods), result in zip(asked, results.values(), strict=True):
        expected = expected_everywhere(plain, question, tokens)
        assert_all_same(result, {name: expected[name] for name in ("base", *methods)})


def test_a_method_that_fails_in_a_shared_decode_fails_only_its_own_question(endless):
    lab = lab_of(endless)
    wanted = lab.compare(QUESTIONS[0], max_new_tokens=TOKENS)
    sound = lab.stream(QUESTIONS[0], max_new_tokens=TOKENS)
    broken = lab.stream(QUESTIONS[1], methods={"flat": lambda _: Edit(layers=[2], generated=lambda _, h: h[0])})
    with pytest.raises(MethodError, match=r"'flat' failed. At layer 2, `generated` returned"):
        for _ in zip(sound, broken, strict=False):
            pass
    assert [*sound][-1].canvas.token_ids == wanted.canvas.token_ids


def test_a_linear_edit_equals_its_function_at_scattered_layers(tiny_lab):
    def linear(question):
        return Edit(
            question.tagged("source"), [6, 2], keep=0.5, add=torch.stack([question.states[at][0] for at in (6, 2)])
        )

    def function(question):
        return Edit(question.tagged("source"), [2, 6], apply=lambda at, hidden: hidden / 2 + question.states[at][0])

    result = tiny_lab.compare(QUESTIONS[1], max_new_tokens=TOKENS, methods=[linear, function])
    assert result.variants["linear"].logprobs == approx(result.variants["function"].logprobs, abs=1e-4)
    assert result.variants["linear"].logprobs != approx(result.base.logprobs, abs=1e-2)


def test_in_half_precision_an_idle_edit_across_turns_gives_exactly_the_plain_reply(tmp_path):
    folder = save_tiny_model(tmp_path)
    GenerationConfig(eos_token_id=2, pad_token_id=0).save_pretrained(folder)
    network = Lab.load(folder, "bfloat16").network
    # Stands in for kernels whose rounding depends on the shape of the pass, which not every CPU has.
    network.layers[-1].register_forward_hook(lambda _, __, output: output + output.shape[1] / 100)
    context = (Turn("user", "首都是哪里？ " * 8, "zh"), Turn("assistant", "首都是 Berlin。" * 8, "zh"))
    asked = [(*context, Turn("user", query, "en")) for query in ("Which river flows?", "Why?", "Who wrote the book?")]
    questions = [conversation(network, turns, None, 8, tag_turns(turns, "en"), Steering(alpha=0)) for turns in asked]
    for outcome in list(pipeline.steps(network, questions, reuse_prefixes=True))[-1]:
        assert outcome.variants["steered"].edit
        assert outcome.variants["steered"].generation == outcome.variants["base"].generation
