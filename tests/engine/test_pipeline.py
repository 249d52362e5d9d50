"""Work that the engine leaves out, and that leaving it out changes no answer."""

from dataclasses import replace

import pytest
import torch
from numpy.testing import assert_allclose
from pytest import approx

from canvas_core import Edit, Lab, Request, in_one_pass, load_method
from canvas_core.comparison import prepare
from canvas_core.engine import batching, pipeline
from canvas_core.engine.accel.experts import SplitExperts, can_split
from canvas_core.engine.batching import Load, batches
from canvas_core.engine.decoding import Batch
from canvas_core.engine.pipeline import BASE, Question
from tests.engine.models import assert_same_outcome, lab_of

QUESTIONS = [f"Who wrote {'그 책 ' * count}in {1900 + count}?" for count in range(1, 25)]


def scaling(layer):
    return lambda question: Edit(layers=[layer], apply=lambda _, hidden: hidden.roll(1, -1))


def same(ours, theirs):
    return ours.ids == theirs.ids and ours.logprobs == approx(theirs.logprobs, abs=1e-3)


@pytest.fixture
def tokens_read(tiny_lab):
    """By layer, counted where the work is done."""
    read = [0] * tiny_lab.network.depth

    def counter(layer):
        def count(_module, inputs):
            read[layer] += inputs[0].shape[:2].numel()

        return count

    hooks = [each.mlp.register_forward_pre_hook(counter(at)) for at, each in enumerate(tiny_lab.network.layers)]
    yield read
    for hook in hooks:
        hook.remove()


@pytest.mark.parametrize("family", ["llama", "gemma2", "qwen3_5", "granitemoe"])
def test_many_questions_and_edits_get_the_answers_that_each_gets_alone(tiny_folder, family):
    network = lab_of(tiny_folder(family)).network
    methods = {name: load_method(scaling(layer), name) for name, layer in (("low", 0), ("twin", 0), ("middle", 3))}
    requests = [
        Request(question=text, max_new_tokens=2 + at % 7) for at, text in enumerate(["Hello?", *QUESTIONS[:12]])
    ]
    questions = [prepare(network, request, methods).question for request in requests]
    outcomes = pipeline.run(network, questions, batch_size=4)
    for question, outcome in list(zip(questions, outcomes, strict=True))[::2]:
        for name, method in question.methods.items():
            (alone,) = pipeline.run(network, [replace(question, methods={name: method})])
            assert all(
                same(outcome.variants[each].generation, alone.variants[each].generation) for each in (BASE, name)
            )
            assert_allclose(
                outcome.variants[name].profile.span, alone.variants[name].profile.span, rtol=1e-3, atol=1e-3
            )


def test_an_edit_in_a_low_layer_does_not_make_the_others_start_there(tiny_lab, tokens_read):
    tiny_lab.compare(QUESTIONS[0], max_new_tokens=1)
    question = prepare(tiny_lab.network, Request(question=QUESTIONS[0], max_new_tokens=1)).question
    tokens_read[:] = [0] * len(tokens_read)
    pipeline.run(tiny_lab.network, [replace(question, methods={"low": scaling(0), "high": scaling(5)})])
    assert [count / tokens_read[0] for count in tokens_read] == [1, 2, 2, 2, 2, 2, 3, 3]


@pytest.mark.parametrize("part", ["before", "apply", "after", "generated"])
def test_a_method_that_reads_no_states_takes_one_pass(tiny_lab, tokens_read, part):
    def bend(question):
        return Edit(layers=[1], **{part: lambda _, hidden: hidden.roll(1, -1)}) if question.is_mixed else None

    network, marked = tiny_lab.network, load_method(in_one_pass(lambda question: bend(question)))
    asked = [
        prepare(network, Request(question=text, max_new_tokens=3)).question for text in (QUESTIONS[0], "Who is it?")
    ]
    expected = pipeline.run(network, [replace(each, methods={"bend": bend}) for each in asked])
    tokens_read[:] = [0] * len(tokens_read)
    found = pipeline.run(network, [replace(each, methods={"bend": marked}, answer_base=False) for each in asked])
    assert len(set(tokens_read)) == 1
    assert all(
        same(a.variants["bend"].generation, b.variants["bend"].generation) for a, b in zip(found, expected, strict=True)
    )
    assert not same(found[0].variants["bend"].generation, expected[0].variants[BASE].generation)
    tokens_read[:] = [0] * len(tokens_read)
    (served,) = pipeline.run(network, [replace(asked[0], methods={"bend": marked}, served=True)])
    assert len(set(tokens_read)) == 1
    assert same(served.variants["bend"].generation, expected[0].variants["bend"].generation)


def test_a_batch_has_one_opening_and_on_a_cpu_little_padding(tiny_folder):
    network = Lab.load(tiny_folder(), device="cpu").network
    prompts = [network.prompt(system, text, 1) for system in ("Be brief.", "Be quick.") for text in QUESTIONS]
    found = batches(network, list(map(Load, prompts)), 32)
    assert sorted(index for batch in found for index in batch) == list(range(len(prompts)))
    for batch in found:
        lengths = [len(prompts[index].ids) for index in batch]
        assert len({index < len(QUESTIONS) for index in batch}) == 1
        assert len(batch) * max(lengths) - sum(lengths) <= 96
    assert max(map(len, found)) > 2


@pytest.mark.parametrize("reuse_prefixes", [False, True])
def test_a_study_keeps_within_its_memory_and_gets_the_same_answers(tiny_folder, monkeypatch, reuse_prefixes):
    network = Lab.load(tiny_folder(), device="cpu").network
    network.stop_ids = frozenset()
    methods = {f"layer {layer}": load_method(scaling(layer), "scaling") for layer in range(1, 6)}
    requests = [Request(question=text, max_new_tokens=2 + at) for at, text in enumerate(QUESTIONS[:6])]
    questions = [prepare(network, request, methods if at == 2 else {}).question for at, request in enumerate(requests)]
    held, step = [], Batch.step
    monkeypatch.setattr(Batch, "step", lambda own, ids: held.append(len(ids) * own.columns) or step(own, ids))
    expected = pipeline.run(network, questions)

    # Room for base and three edits of one question.
    budget = questions[2].load._replace(edits=3).bytes_on(network)
    assert max(held) * network.cache_bytes > 2 * budget
    monkeypatch.setattr(batching, "_BYTES_ON_CPU", budget)
    held.clear()
    *_, outcomes = pipeline.steps(network, questions, reuse_prefixes=reuse_prefixes)
    assert max(held) * network.cache_bytes <= 1.5 * budget
    for outcome, wanted in zip(outcomes, expected, strict=True):
        assert_same_outcome(outcome, wanted)


def test_the_output_layer_never_gets_a_slice_of_several_rows(tiny_folder):
    network, given = Lab.load(tiny_folder(), optimize=False).network, []
    network.module.lm_head.register_forward_hook(lambda _, inputs, __: given.append(inputs[0]))
    pipeline.run(network, [Question(network.prompt("Be brief.", text, 1), 1) for text in QUESTIONS[:2]])
    assert [(len(each), each.is_contiguous()) for each in given] == [(2, True)]


@pytest.mark.parametrize("tokens", [1, 7, 90])
def test_rounding_up_an_experts_rows_changes_nothing(tiny_folder, tokens):
    module = Lab.load(tiny_folder("granitemoe"), device="cpu", optimize=False).network.module
    experts, chance = next(filter(can_split, module.modules())), torch.Generator().manual_seed(tokens)
    weights, chosen = torch.rand(tokens, experts.num_experts, generator=chance).topk(2)
    inputs = (torch.randn(tokens, module.config.hidden_size, generator=chance), chosen, weights)
    assert torch.allclose(SplitExperts(experts, few_shapes=True)(*inputs), experts(*inputs), atol=1e-4)
