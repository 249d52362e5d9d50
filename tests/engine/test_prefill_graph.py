"""Captured passes over a prompt. Without a GPU, the stand-in of `test_decode_graph` captures them."""

import logging

import pytest
import torch
from pytest import approx

from canvas_core import Lab, Steering
from canvas_core.engine.accel.cuda_graphs import cuda_graph
from canvas_core.engine.accel.prefill_graph import WIDTHS, PrefillGraph
from canvas_core.engine.accel.trial_run import capture_prefills
from tests.engine.test_continuous_batching import QUESTIONS, staggered, talkative
from tests.engine.test_decode_graph import captured, operations_again
from tests.test_equality import COUNTERPARTS, QUESTION

TOKENS = 6


def with_captured_prefills(folder):
    lab = captured(folder)
    capture_prefills(lab.network, cuda_graph if lab.network.device.type == "cuda" else operations_again)
    return lab


def without_graphs(folder):
    lab = talkative(folder)
    lab.network.decode_graphs, lab.network.prefill_graphs = [], []
    return lab


@pytest.fixture(scope="module", params=["llama", "qwen3", "qwen3_5", "gpt2"])
def labs(request, tiny_folder):
    folder = tiny_folder(request.param)
    return with_captured_prefills(folder), without_graphs(folder)


@pytest.fixture
def launched(labs, monkeypatch):
    """The kind and width of each launched pass."""
    seen = []

    def noted(run):
        return lambda own, *args: seen.append((run.__name__, own.width)) or run(own, *args)

    for run in (PrefillGraph.clean, PrefillGraph.steered):
        monkeypatch.setattr(PrefillGraph, run.__name__, noted(run))
    return seen


def assert_same(result, wanted):
    assert (result.gamma, result.alpha) == approx((wanted.gamma, wanted.alpha), abs=1e-4)
    for name, answer in wanted.answers.items():
        assert result.answers[name].token_ids == answer.token_ids
        assert result.answers[name].logprobs == approx(answer.logprobs, abs=2e-3)
    if wanted.anchor_bias:
        assert result.anchor_bias.base == approx(wanted.anchor_bias.base, abs=1e-4)
        assert result.anchor_bias.canvas == approx(wanted.anchor_bias.canvas, abs=1e-4)


@pytest.mark.parametrize(
    ("options", "passes"),
    [
        ({}, ["clean", "steered"]),
        ({"rand": True}, ["clean", "steered", "steered"]),
        (COUNTERPARTS, ["clean", "clean", "clean", "steered"]),
        ({"steering": Steering(alpha=0.9, first_layer=2, last_layer=4)}, ["clean"]),
        ({"passage": "A long road. " * (max(WIDTHS) // 10), "steering": Steering(alpha=1, span=70)}, []),
    ],
    ids=["default", "rand", "counterparts", "other-layers", "too-long"],
)
def test_captured_passes_equal_ordinary_ones(labs, launched, options, passes):
    result, wanted = (lab.compare(QUESTION, max_new_tokens=TOKENS, **options) for lab in labs)
    assert_same(result, wanted)
    assert wanted.canvas.logprobs != approx(wanted.base.logprobs, abs=1e-2)
    assert [kind for kind, _ in launched] == passes


def test_questions_under_way_keep_nothing_in_the_buffers(labs, launched):
    questions = [*QUESTIONS, "Which 강 flows through " + "the old town and " * 10 + "the park?"]
    for result, wanted in zip(*(staggered(lab, questions) for lab in labs), strict=True):
        assert_same(result, wanted)
    assert len({width for _, width in launched}) > 1


def test_the_sweep_and_the_lens_are_the_same_with_graphs(labs):
    sweep, wanted = (lab.sweep(QUESTION, [0, 0.3, 1], max_new_tokens=TOKENS) for lab in labs)
    for point, expected in zip(sweep.points, wanted.points, strict=True):
        assert point.answer.token_ids == expected.answer.token_ids
        assert point.anchor_bias == approx(expected.anchor_bias, abs=1e-3)
    lens, wanted = (lab.lens(QUESTION, max_new_tokens=TOKENS) for lab in labs)
    for name, layers in wanted.guesses.items():
        for guesses, expected in zip(lens.guesses[name], layers, strict=True):
            assert [guess.probability for guess in guesses] == approx([each.probability for each in expected], abs=1e-3)


def test_no_layer_runs_in_python_before_the_first_result(labs):
    called = []
    for lab in labs:
        called.append([])
        with lab.network.layers[-1].register_forward_hook(lambda *_: called[-1].append(1)):
            assert next(lab.stream(QUESTION, **COUNTERPARTS)).anchor_bias.canvas
    assert called[0] == [] != called[1]


@pytest.mark.parametrize("family", ["llama", "qwen3_5"])
def test_a_captured_pass_makes_no_tensor_on_the_host(tiny_folder, family):
    def away_from_the_default_device(run):
        with torch.device("meta"):
            assert not run().is_meta
        return run

    lab = Lab.load(tiny_folder(family))
    capture_prefills(lab.network, away_from_the_default_device)
    assert lab.network.prefill_graphs


def test_a_model_with_experts_takes_ordinary_passes(tiny_folder):
    lab = Lab.load(tiny_folder("qwen3_moe"))
    capture_prefills(lab.network, lambda run: pytest.fail("It was captured."))
    assert lab.network.prefill_graphs == []


def test_a_pass_that_sends_an_index_to_the_device_is_never_captured(tiny_folder, caplog):
    lab = Lab.load(tiny_folder())
    lab.network.layers[3].register_forward_hook(lambda _module, _inputs, output: output[list(range(len(output)))])
    with caplog.at_level(logging.INFO):
        capture_prefills(lab.network, lambda run: pytest.fail("It was captured."))
    assert lab.network.prefill_graphs == []
    assert "waits for the host" in caplog.text


@pytest.mark.parametrize("stuck", [0, 1], ids=["clean", "steered"])
def test_a_graph_that_gives_other_results_is_not_used(tiny_folder, stuck, caplog):
    made = []

    def capture(run):
        made.append(run())
        return (lambda: made[stuck]) if len(made) == stuck + 1 else run

    lab = Lab.load(tiny_folder())
    with caplog.at_level(logging.INFO), torch.inference_mode():
        capture_prefills(lab.network, capture)
    assert lab.network.prefill_graphs == []
    assert "other results" in caplog.text
