"""The engine under accelerate's real dispatch hooks, on imitated devices."""

import pytest
import torch
from accelerate import dispatch_model
from transformers import AutoModelForCausalLM

from canvas_core import Lab, Request, Steering
from canvas_core.engine.accel import packing, trial_run
from canvas_core.engine.network import Network
from tests.hosting.cards import Cards

QUESTION = "Germany의 수도는 어디인가요?"
OPTIONS = {
    "source_question": "What is the capital of Germany?",
    "target_question": "독일의 수도는 어디인가요?",
    "max_new_tokens": 3,
    "steering": Steering(span=70),
}


def spread(folder, whole):
    """Over three devices, so that the steered layers are on several and the logits on the last."""
    module = AutoModelForCausalLM.from_pretrained(folder, use_kernels=False).eval().requires_grad_(False)
    cards = {"model.embed_tokens": 0, "model.norm": 2, "model.rotary_emb": 2, "lm_head": 2}
    cards |= {f"model.layers.{layer}": layer // 3 for layer in range(8)}
    device_map = {name: f"cpu:{card}" for name, card in cards.items()}
    for name, card in cards.items():
        part = module.get_submodule(name)
        for tensor in (*part.parameters(), *part.buffers()):
            tensor.card = card
    with Cards():
        dispatch_model(module, device_map, "cpu:0", skip_keys=module._skip_keys_device_placement)
        network = Network(module, whole.network.chat)
        trial_run.speed_up(network)
    return Lab(network, whole.info)


def test_the_imitation_refuses_what_cuda_refuses():
    with Cards():
        first, second = torch.ones(2, device="cpu:0"), torch.ones(2, device="cpu:1")
        assert (first + second.to(first.device)).device == torch.device("cpu:0")
        for mixing in (lambda: first + second, lambda: second[first.long()], first.numpy):
            with pytest.raises(AssertionError):
                mixing()


@pytest.mark.parametrize("family", ["llama", "mixtral", "qwen3_5_text"])
def test_a_model_over_three_devices_gives_what_it_gives_on_one(tiny_folder, family, monkeypatch):
    # Not packed, which rounds differently, so that only the devices differ.
    monkeypatch.setattr(packing, "wrap", lambda *_: None)
    whole = Lab.load(tiny_folder(family), device="cpu")
    lab = spread(tiny_folder(family), whole)
    assert lab.network.shortcuts

    def results(lab):
        return (
            lab.compare(QUESTION, rand=True, **OPTIONS),
            lab.compare_many(
                Request(question=each, max_new_tokens=3) for each in (QUESTION, "Which 강 flows by Bonn?")
            ),
            lab.lens(QUESTION, **OPTIONS),
        )

    with Cards():
        assert [next(layer.parameters()).device.index for layer in lab.network.layers[2:]] == [0, 1, 1, 1, 2, 2]
        one, many, lens = results(lab)
    expected, expected_many, expected_lens = results(whole)
    for result, wanted in zip([one, *many], [expected, *expected_many], strict=True):
        for name, answer in wanted.answers.items():
            assert result.answers[name].token_ids == answer.token_ids
        assert result.anchor_bias.canvas == pytest.approx(wanted.anchor_bias.canvas, abs=1e-5)
    assert one.routing == expected.routing
    assert lens.guesses == expected_lens.guesses


def test_a_users_own_model_over_three_devices_is_steered(tiny_folder):
    whole = Lab.load(tiny_folder(), device="cpu")
    model, expected = spread(tiny_folder(), whole).model, whole.compare(QUESTION, **OPTIONS).canvas.token_ids
    with Cards():
        lab = Lab.from_model(model, whole.tokenizer)
        assert lab.compare(QUESTION, **OPTIONS).canvas.token_ids == expected
        with lab.steer(QUESTION, **OPTIONS) as inputs:
            assert int(model(**inputs).logits[0, -1].argmax()) == expected[0]
