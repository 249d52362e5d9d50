import copy

import peft
import pytest
import torch
from pytest import approx
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

from canvas_core import Edit, InputError, Lab, MethodError, ModelError
from canvas_core.engine.placement import SCHEMES, loading_options
from tests.engine.test_adapters import with_lora
from tests.engine.test_templates import PAIR, QUESTION
from tests.test_steer import assert_greedy_equals, expected


def load(folder, **options):
    return AutoModelForCausalLM.from_pretrained(folder, use_kernels=False, **options)


@pytest.fixture(scope="module")
def tokenizer(tiny_folder):
    return AutoTokenizer.from_pretrained(tiny_folder())


def state(model):
    modules = [
        (name, each, each.training, sorted(each.__dict__), [*each._forward_hooks, *each._forward_pre_hooks])
        for name, each in model.named_modules()
    ]
    weights = [(id(each), each.requires_grad, each.is_inference(), each.tolist()) for each in model.parameters()]
    return modules, weights, model.config.to_dict(), model.generation_config.to_dict(), torch.get_rng_state().tolist()


def failing(question):
    return Edit(layers=[3], apply=lambda layer, hidden: 1 / 0)


@pytest.mark.parametrize("make", [lambda folder: load(folder, attention_dropout=0.5), with_lora], ids=["plain", "peft"])
def test_a_model_in_training_stays_as_it_was_and_answers_without_dropout(tiny_folder, tokenizer, make):
    model = make(tiny_folder()).train()
    model.get_decoder().layers[1].eval().requires_grad_(False)
    before, settings = state(model), (tokenizer.padding_side, tokenizer.pad_token, tokenizer.chat_template)
    lab = Lab.from_model(model, tokenizer)
    result = lab.compare(QUESTION, max_new_tokens=4, rand=True)
    lab.lens(QUESTION, max_new_tokens=1)
    with pytest.raises(MethodError):
        lab.compare(QUESTION, methods=[failing])
    with pytest.raises(KeyboardInterrupt), lab.steer(QUESTION):
        raise KeyboardInterrupt
    assert lab.model is model
    assert state(model) == before
    assert (tokenizer.padding_side, tokenizer.pad_token, tokenizer.chat_template) == settings

    with lab.steer(QUESTION) as inputs:
        assert_greedy_equals(model.eval(), inputs, [result.canvas])
        loss = model(**inputs, labels=inputs.input_ids).loss
    assert float(loss.detach()) != approx(float(model(**inputs, labels=inputs.input_ids).loss.detach()), abs=1e-3)
    loss.backward()


def test_it_gives_what_load_gives_and_follows_the_weights(tiny_folder, tiny_lab, tokenizer):
    lab = Lab.from_model(model := load(tiny_folder()), tokenizer)
    own, loaded = (each.compare(QUESTION, max_new_tokens=4) for each in (lab, tiny_lab))
    assert own.canvas.logprobs == approx(loaded.canvas.logprobs, abs=2e-3)
    assert own.anchor_bias.canvas == approx(loaded.anchor_bias.canvas, abs=1e-4)
    lab.fit("direction", [PAIR]).check_ready(tiny_lab.info)
    with torch.no_grad():
        model.get_input_embeddings().weight.mul_(-1)
    fresh = Lab.from_model(copy.deepcopy(model), tokenizer)
    assert expected(lab) == expected(fresh) != expected(tiny_lab)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_quantised_model(tiny_folder, tokenizer, scheme):
    model = load(tiny_folder(), device_map="cpu", **loading_options(scheme, torch.float32))
    # As on a CPU with bfloat16, whose way of packing nf4 does not take this model's widths.
    for layer in (each for each in model.modules() if hasattr(each, "support_avx512bf16_for_cpu")):
        layer.support_avx512bf16_for_cpu = True
    lab = Lab.from_model(model, tokenizer)
    assert lab.info.quantize == scheme
    result = lab.compare(QUESTION, max_new_tokens=1)
    with lab.steer(QUESTION) as inputs:
        assert model.generate(**inputs, max_new_tokens=1)[0, -1] == result.canvas.token_ids[0]
    assert result.canvas.logprobs != result.base.logprobs


def test_checkpoints_without_a_folder_are_told_apart(tiny_folder, tokenizer):
    first, second = (AutoModelForCausalLM.from_config(load(tiny_folder()).config) for _ in range(2))
    first.name_or_path = second.name_or_path = "lab/model"
    revisions = [Lab.from_model(each, tokenizer).info.revision for each in (first, first, second)]
    assert revisions[0] == revisions[1] != revisions[2]
    info = Lab.from_model(first, tokenizer, revision="abc", template="{question}").info
    assert (info.name, info.revision, info.template) == ("lab/model", "abc", "{question}")


def test_the_wrong_calls_name_the_right_one(tiny_folder, tokenizer):
    model = load(tiny_folder())
    for call in (Lab, Lab.load):
        with pytest.raises(InputError, match=r"Lab\.from_model\(model, tokenizer\)"):
            call(model, tokenizer)
    for arguments, said in [(("a/name", tokenizer), r"Lab\.load"), ((model, None), "tokenizer after the model")]:
        with pytest.raises(InputError, match=said):
            Lab.from_model(*arguments)
    with pytest.raises(ModelError, match="AutoModelForCausalLM"):
        Lab.from_model(AutoModel.from_pretrained(tiny_folder(), use_kernels=False), tokenizer)
    prompted = peft.get_peft_model(model, peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2))
    with pytest.raises(ModelError, match="adds tokens"):
        Lab.from_model(prompted, tokenizer)


def test_experts_that_cannot_be_found_get_a_note(tiny_folder, tokenizer):
    class Unknown(torch.nn.Module):
        def __init__(self, experts):
            super().__init__()
            self.inner = experts

        def forward(self, *args):
            return self.inner(*args)

    def compared(model):
        result = Lab.from_model(model, tokenizer).compare(**dict(PAIR.but(max_new_tokens=1)))
        return result.routing is not None, any("routers were not found" in note for note in result.notes)

    model = load(tiny_folder("mixtral"))
    assert compared(model) == (True, False)
    for layer in model.get_decoder().layers:
        layer.mlp.experts = Unknown(layer.mlp.experts)
    assert compared(model) == (False, True)
