"""The decode's cache against plain copies, under random steps, departures and arrivals."""

import random

import pytest
import torch
from torch.nn.functional import pad
from transformers.cache_utils import DynamicLayer

from canvas_core.engine import kv_cache
from canvas_core.engine.kv_cache import GrowableLayer, after_prefix, join, keep_rows


def layer_of(keys):
    layer = DynamicLayer()
    layer.update(keys, -keys)
    return layer


def states(rows, columns):
    return torch.rand(rows, 2, columns, 3)


@pytest.mark.parametrize("seed", range(20))
def test_it_holds_what_copying_would_and_leaves_its_source_alone(seed):
    chance = random.Random(seed)
    torch.manual_seed(seed)
    first = expected = states(4, 10)
    source = layer_of(first)
    layer = GrowableLayer(source)
    for _ in range(100):
        rows, _, columns, _ = expected.shape
        action = chance.choice(["step", "step", "leave", "arrive"])
        if action == "step":
            new = states(rows, 1)
            layer.update(new, -new)
            expected = torch.cat([expected, new], dim=2)
        elif action == "leave":
            kept = chance.sample(range(rows), max(1, rows - chance.randint(0, 3)))
            keep_rows([layer], kept, expected.device)
            expected = expected[kept]
        else:
            new, length = states(chance.randint(1, 3), chance.randint(1, 20)), max(1, columns + chance.randint(-4, 2))
            join([layer], [layer_of(new)], length)
            expected = torch.cat([pad(each, (0, 0, length - each.shape[2], 0)) for each in (expected, new)])
        assert torch.equal(layer.keys, expected)
        assert torch.equal(layer.values, -expected)
    assert torch.equal(source.keys, first)


def test_a_question_takes_the_place_of_another_without_a_copy_of_the_rest():
    layer = GrowableLayer(layer_of(states(2, 10)))
    join([layer], [layer_of(states(6, 10))], 10)
    memory = layer.keys.untyped_storage().data_ptr()
    keep_rows([layer], [0, 1, 6, 7, 4, 5], torch.device("cpu"))
    join([layer], [layer_of(states(2, 7))], 9)
    layer.update(states(8, 1), states(8, 1))
    assert layer.keys.untyped_storage().data_ptr() == memory


def test_a_prefix_for_each_language_is_read_once_as_far_as_the_memory_goes(tiny_lab, monkeypatch):
    network, prefixes, passes = tiny_lab.network, [(first, 5, 6) for first in range(10, 34)], []
    with network.layers[0].register_forward_hook(lambda *_: passes.append(1)):
        for prefix in prefixes * 2:
            after_prefix(network, prefix, 1)
    assert len(passes) == len(prefixes)

    monkeypatch.setattr(kv_cache, "_KEPT_BYTES", 2 * 3 * network.cache_bytes)
    after_prefix(network, prefixes[0], 1)
    assert list(network.prefixes) == [*prefixes[-2:], prefixes[0]]
