"""Questions that are under way together share one decode, and none can tell."""

import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from pytest import approx

from canvas_core import Lab, ModelError
from canvas_core.engine.decoding import Batch

QUESTIONS = ["Germany의 수도는 어디인가요?", "Who wrote 오만과 편견 and when was it printed?", "Who?", "What is 埃及?"]


def talkative(folder):
    """A model that never stops, so that answers overlap."""
    lab = Lab.load(folder)
    lab.network.stop_ids = frozenset()
    return lab


@pytest.fixture(scope="module")
def lab(tiny_folder):
    return talkative(tiny_folder())


@pytest.fixture
def steps(monkeypatch):
    """The rows and columns of each decode step."""
    seen, step = [], Batch.step

    def noted(batch, tokens):
        seen.append(tuple(batch._mask.shape))
        return step(batch, tokens)

    monkeypatch.setattr(Batch, "step", noted)
    return seen


def staggered(lab, questions, tokens=10, gap=1):
    """Starts each question `gap` turns after the last, and takes turns until all are done."""
    waiting, streams, results = list(enumerate(questions)), {}, {}
    turn = 0
    while waiting or streams:
        if waiting and turn % gap == 0:
            index, question = waiting.pop(0)
            streams[index] = lab.stream(question, max_new_tokens=tokens)
        for index, stream in list(streams.items()):
            results[index] = next(stream)
            if results[index].done:
                del streams[index]
        turn += 1
    return [results[index] for index in range(len(questions))]


def assert_as_alone(lab, results):
    for result in results:
        for name, answer in lab.compare(**dict(result.request)).answers.items():
            assert result.answers[name].token_ids == answer.token_ids
            assert result.answers[name].logprobs == approx(answer.logprobs, abs=2e-3)


@pytest.mark.parametrize("family", ["llama", "qwen3_moe", "qwen3_5", "gemma2", "gemma3_text", "gpt2"])
def test_late_arrivals_join_the_batch_and_get_their_own_answers(tiny_folder, family, steps):
    lab = talkative(tiny_folder(family))
    steps.clear()
    results = staggered(lab, QUESTIONS)
    assert max(rows for rows, _ in steps) == 7
    assert_as_alone(lab, results)


def test_eight_threads_share_their_steps(lab, steps):
    together = threading.Barrier(8)

    def ask(question):
        stream = lab.stream(question, max_new_tokens=20)
        next(stream), next(stream)
        together.wait()
        next(stream)
        together.wait()
        return list(stream)[-1]

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(ask, QUESTIONS * 2))
    assert max(rows for rows, _ in steps) == 14
    assert len(steps) < 8 + 20
    assert_as_alone(lab, results)


def test_a_decode_that_never_rests_does_not_grow(lab, steps):
    staggered(lab, QUESTIONS[:1] * 12, gap=4)
    lengths = [columns for _, columns in steps]
    assert len(lengths) > 40
    # Unused columns are cut at each arrival, so a row holds its own answer and at most one earlier one.
    assert max(lengths) < min(lengths) + 2 * 10


def test_a_dropped_stream_leaves_the_batch_and_the_last_one_frees_it(lab, steps):
    staying, leaving = (lab.stream(question, max_new_tokens=12) for question in QUESTIONS[:2])
    for _ in range(4):
        next(staying), next(leaving)
    leaving.close()
    *_, result = staying
    assert [steps[-1][0], max(rows for rows, _ in steps)] == [2, 4]
    assert_as_alone(lab, [result])

    stream = lab.stream(QUESTIONS[0])
    next(stream), next(stream), next(stream)
    stream.close()
    gc.collect()
    assert not [each for each in gc.get_objects() if type(each) is Batch and each._network is lab.network]


def test_running_out_of_memory_in_a_shared_step_ends_only_the_request_that_does_not_fit(lab, monkeypatch):
    step = Batch.step
    prompt = lab.network.chat.prompt(lab.compare("Who?", max_new_tokens=1).request.instruction, QUESTIONS[1])

    def cramped(batch, tokens):
        if batch._mask.shape[1] > len(prompt.ids) + 3:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return step(batch, tokens)

    monkeypatch.setattr(Batch, "step", cramped)
    small, large = (lab.stream(question, max_new_tokens=10) for question in (QUESTIONS[3], QUESTIONS[1]))
    seen = []
    with pytest.raises(ModelError, match="not enough memory"):
        while True:
            seen.append(next(small))
            next(large)
    seen += small
    assert [len(result.base.token_ids) for result in seen] == list(range(11))
    assert_as_alone(lab, seen[-1:])
