"""A long prompt is read in chunks. It gets the same answers, and other streams go on meanwhile."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from pytest import approx
from torch.overrides import TorchFunctionMode

from benchmarks.plain import Plain
from benchmarks.tiny_models import FAMILIES, save_tiny_model
from canvas_core import Edit, Lab, Request
from canvas_core.comparison import prepare
from canvas_core.engine import pipeline
from canvas_core.engine.accel.openmp import ModelLock
from tests.engine.models import assert_same_outcome, lab_of, plain_of
from tests.hosting.processes import eventually

LONG = "Which 강 flows through the city, and who wrote 오만과 편견 there? 首都是哪里？"
SHORT = "Who wrote 햄릿?"


def centred(question):
    """Each token's new state depends on all of the others, so this could tell if it were given a chunk."""
    return Edit(layers=[2, 5], apply=lambda _, hidden: hidden.flip(0) - hidden.mean(0), after=lambda _, hidden: -hidden)


def asked(network, text, **changes):
    question = prepare(network, Request(question=text, max_new_tokens=3)).question
    return replace(question, **{"methods": {**question.methods, "centred": centred}} | changes)


def last(network, questions):
    return list(pipeline.stream(network, questions))[-1]


@pytest.mark.parametrize("family", FAMILIES)
def test_chunks_give_what_one_pass_gives(tiny_folder, family, monkeypatch):
    network = lab_of(tiny_folder(family)).network
    # The short row's padding reaches past its first chunk, and a chunk is longer than a sliding window.
    questions = [asked(network, LONG), asked(network, SHORT)]
    monkeypatch.setattr(network, "chunk_tokens", 10**6)
    expected = last(network, questions)
    monkeypatch.setattr(network, "chunk_tokens", 64)
    widths = []
    with network.layers[-1].register_forward_pre_hook(lambda _, inputs: widths.append(inputs[0].shape[:2].numel())):
        found = last(network, questions)
    assert 50 < max(widths) <= 64 + 4
    for outcome, wanted in zip(found, expected, strict=True):
        assert_same_outcome(outcome, wanted)
        if network.has_experts:
            assert np.array_equal(outcome.variants["base"].profile.experts, wanted.variants["base"].profile.experts)


@pytest.mark.parametrize("family", ["llama", "gemma3_text", "qwen3_5_text"])
@pytest.mark.parametrize("method", ["base", "canvas"])
def test_a_served_answer_equals_generate(tiny_folder, family, method, monkeypatch):
    network, plain = lab_of(tiny_folder(family)).network, plain_of(tiny_folder(family))
    monkeypatch.setattr(network, "chunk_tokens", 20)  # shorter than a sliding window
    question = asked(network, LONG, served=True, common_prefix=45)
    methods = {name: each for name, each in question.methods.items() if name == method}
    (outcome,) = last(network, [replace(question, methods=methods)])
    expected = plain.canvas(LONG, question.tags, 3).answer if methods else plain.generate(LONG, 3)
    assert outcome.variants[method].generation.ids == expected.ids
    assert outcome.variants[method].generation.logprobs == approx(expected.logprobs, abs=2e-3)


def test_a_model_that_turns_positions_by_the_whole_length_equals_generate(tmp_path):
    factors = {"short_factor": [1.0] * 6, "long_factor": [8.0] * 6}
    rope = {"rope_type": "longrope", "rope_theta": 1e4, "original_max_position_embeddings": 80} | factors
    folder = save_tiny_model(tmp_path, "phi3", rope_parameters=rope, original_max_position_embeddings=80)
    lab, plain = Lab.load(folder), Plain(folder)
    lab.network.chunk_tokens = 20
    assert lab.network.shortcuts
    assert len(plain.encode(LONG)[0][0]) > 80
    assert lab.compare(LONG, max_new_tokens=1).base.logprobs == approx(plain.generate(LONG, 1).logprobs, abs=2e-3)


def test_another_stream_takes_a_step_after_every_chunk(tiny_folder, monkeypatch):
    network, passes = lab_of(tiny_folder()).network, []
    monkeypatch.setattr(network, "chunk_tokens", 40)
    monkeypatch.setattr(network, "stop_ids", frozenset())
    other = asked(network, SHORT, max_new_tokens=60, methods={})
    stream = pipeline.stream(network, [other], share=True)
    next(stream), next(stream)

    def note(_module, inputs):
        passes.append("chunk" if inputs[0].shape[1] > 1 else "step")
        if passes[-1] == "chunk":
            eventually(lambda: len(network.lock._line) > 1)  # A real chunk takes far longer than coming back does.

    with ThreadPoolExecutor(1) as pool, network.layers[3].mlp.register_forward_pre_hook(note):
        with network.running():
            going_on = pool.submit(list, stream)
            last(network, [asked(network, LONG, methods={}, served=True, max_new_tokens=1)])
        (outcome,) = going_on.result()[-1]
    chunks = [place for place, kind in enumerate(passes) if kind == "chunk"]
    assert len(chunks) > 2
    assert min(np.diff(chunks)) > 1
    assert_same_outcome(outcome, last(network, [other])[0])


def test_the_lock_goes_to_whoever_has_waited_longest():
    lock, order = ModelLock(torch.device("cpu")), []

    def take(name):
        with lock:
            order.append(name)

    with ThreadPoolExecutor(3) as pool, lock, lock:
        for name in range(3):
            pool.submit(take, name)
            eventually(lambda: len(lock._line) == name + 2)  # noqa: B023
        lock.give_way()
        assert (order, lock.held) == ([0, 1, 2], True)
    assert not lock.wanted


@pytest.mark.parametrize("texts", [[LONG], [LONG, SHORT, "Who?"]], ids=["streamed", "batches"])
def test_no_tensor_is_touched_outside_the_models_lock(tiny_lab, texts):
    """On a Mac, operations from two threads at once can abort the process."""
    lock, outside = tiny_lab.network.lock, set()

    class Watching(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if not lock.held and function.__name__ not in ("__get__", "is_floating_point"):
                outside.add(function.__name__)
            return function(*args, **(kwargs or {}))

    options = {"source_question": "Who is it?", "target_question": "누구?", "temperature": 0.8, "top_p": 0.9}
    requests = [Request(question=text, max_new_tokens=4, rand=True, **options) for text in texts]
    with Watching():
        tiny_lab.compare_many(requests)
    assert not outside
