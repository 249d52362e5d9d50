"""Captured decode steps. Without a GPU, a function that repeats the same operations stands in for a CUDA graph."""

import logging
import warnings
from contextlib import nullcontext
from functools import partial

import pytest
import torch
from pytest import approx
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from benchmarks.tiny_models import save_tiny_model
from canvas_core import Lab
from canvas_core.engine import hardware
from canvas_core.engine.accel import cuda_graphs, trial_run
from canvas_core.engine.accel.trial_run import capture_steps
from canvas_core.engine.presets import WORKING_BYTES
from tests.engine.test_continuous_batching import QUESTIONS, staggered, talkative


def operations_again(step):
    """Like a graph, it runs no Python of the model again: every number that is not in a tensor stays as it was."""
    noted = []

    class Noting(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            noted.append((operation, (args, kwargs or {}), operation(*args, **(kwargs or {}))))
            return noted[-1][2]

    with Noting():
        logits = step()

    def again():
        fresh = {}

        def latest(value):
            return fresh.get(id(value), value)

        for operation, arguments, result in noted:
            args, kwargs = tree_map(latest, arguments)
            pairs = zip(tree_leaves(result), tree_leaves(operation(*args, **kwargs)), strict=True)
            fresh |= {id(old): new for old, new in pairs if isinstance(old, torch.Tensor)}
        return fresh[id(logits)]

    return again


def captured(folder):
    lab = talkative(folder)
    if lab.network.device.type != "cuda":
        capture_steps(lab.network, operations_again)
    return lab


@pytest.mark.parametrize("family", ["llama", "qwen3_5"])
def test_captured_steps_equal_ordinary_ones(tiny_folder, family, monkeypatch):
    ordinary = talkative(tiny_folder(family))
    ordinary.network.decode_graphs = []
    expected = staggered(ordinary, QUESTIONS)
    # So that the longest question outgrows the buffers on its way.
    longest = ordinary.network.chat.prompt(expected[1].request.instruction, QUESTIONS[1])
    monkeypatch.setattr(cuda_graphs, "_COLUMNS", len(longest.ids) + 7)
    lab, launched, step = captured(tiny_folder(family)), [], cuda_graphs.DecodeGraph.step
    monkeypatch.setattr(
        cuda_graphs.DecodeGraph, "step", lambda own, *args: launched.append(len(own._ids)) or step(own, *args)
    )

    for result, wanted in zip(staggered(lab, QUESTIONS), expected, strict=True):
        for name, answer in wanted.answers.items():
            assert result.answers[name].token_ids == answer.token_ids
            assert result.answers[name].logprobs == approx(answer.logprobs, abs=2e-3)
    assert set(launched) == {2, 4, 8}


def test_a_step_that_asks_the_host_is_never_captured(tiny_folder, caplog):
    lab = Lab.load(tiny_folder())
    lab.network.layers[3].register_forward_hook(lambda _module, _inputs, output: output if output.sum() else None)
    with caplog.at_level(logging.INFO):
        capture_steps(lab.network, lambda step: pytest.fail("It was captured."))
    assert lab.network.decode_graphs == []
    assert "waits for the host" in caplog.text


def test_a_graph_that_gives_other_logits_is_not_used(tiny_folder):
    def stuck(step):
        logits = step()
        return lambda: logits

    lab = Lab.load(tiny_folder())
    capture_steps(lab.network, stuck)
    assert lab.network.decode_graphs == []


def test_only_the_steps_that_there_is_memory_for_are_captured(tiny_folder, monkeypatch):
    lab = Lab.load(tiny_folder())
    config = lab.network.module.config
    row_bytes = 2 * config.num_hidden_layers * config.num_key_value_heads * config.head_dim * 4 * cuda_graphs._COLUMNS
    monkeypatch.setattr(hardware, "free_bytes", lambda _: WORKING_BYTES + 7 * row_bytes)
    capture_steps(lab.network, operations_again)
    assert [len(each._ids) for each in lab.network.decode_graphs] == [2, 4]


def test_a_gpu_captures_steps_in_one_pool_and_nothing_in_int8(tiny_folder, monkeypatch):
    def captures(**options):
        network, seen = Lab.load(tiny_folder(), device="cpu", optimize=False, **options).network, []
        network.optimize = True
        with monkeypatch.context() as patch:
            patch.setattr(trial_run, "_is_on_one_gpu", lambda _: True)
            patch.setattr(torch.cuda, "device", lambda _: nullcontext())
            patch.setattr(torch.cuda, "graph_pool_handle", object)
            patch.setattr(trial_run, "cuda_graph", lambda run, pool: seen.append(pool) or operations_again(run))
            trial_run.speed_up(network)
        return len(network.decode_graphs), len(set(seen))

    assert captures() == (4, 1)
    monkeypatch.setattr(trial_run, "capture_steps", lambda *_: pytest.fail("It was tried."))
    assert captures(quantize="int8") == (0, 0)


def calls_that_would_wait(work):
    class Counting(TorchFunctionMode):
        count = 0

        def __torch_function__(self, function, types, args=(), kwargs=None):
            waits = {"cpu", "item", "tolist", "nonzero", "bincount", "equal", "__bool__", "__float__", "__int__"}
            self.count += function.__name__ in waits
            return function(*args, **(kwargs or {}))

    with Counting() as mode:
        work()
    return mode.count


def waits_that_cuda_reports(work):
    if not torch.cuda.is_available():
        pytest.skip("it needs a CUDA device")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            work()
        finally:
            torch.cuda.set_sync_debug_mode("default")
    return sum("called a synchronizing" in str(warning.message) for warning in caught)


@pytest.mark.parametrize("count", [calls_that_would_wait, waits_that_cuda_reports])
@pytest.mark.parametrize("family", ["llama", "qwen3_5_text"])
def test_the_host_is_not_asked_once_per_layer(tmp_path, family, count):
    counts = []
    for layers in (4, 12):
        lab = talkative(save_tiny_model(tmp_path / str(layers), family, num_hidden_layers=layers))
        lab.compare(QUESTIONS[0], max_new_tokens=1)
        counts.append(count(partial(lab.compare, QUESTIONS[0], max_new_tokens=3)))
    assert 0 < counts[0] == counts[1]
