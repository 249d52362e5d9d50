import pytest
import torch
from torch import nn

from canvas_core import Lab
from canvas_core.model import linears
from canvas_core.model.linears import NarrowLinear, OneDnnLinear
from canvas_core.model.packing import FusedLinear, pack, unpack
from tests.plain import Plain
from tests.test_equality import QUESTION, assert_same_answer
from tests.tiny import save_tiny_model


def test_fused_layers_give_what_each_gave_alone_and_can_be_taken_apart():
    torch.manual_seed(0)
    model = nn.ModuleDict({"q_proj": nn.Linear(8, 6), "k_proj": nn.Linear(8, 2), "v_proj": nn.Linear(8, 2)})
    one, other = torch.randn(2, 3, 8)
    calls = [("q_proj", one), ("k_proj", one), ("v_proj", one), ("k_proj", one), ("q_proj", other), ("v_proj", one)]

    @torch.inference_mode()
    def outputs():
        return [model[name](inputs) for name, inputs in calls]

    expected = outputs()
    pack(model.requires_grad_(False))
    if not isinstance(model["q_proj"], FusedLinear):
        pytest.skip("weights are packed only on x86 processors")
    torch.testing.assert_close(outputs(), expected)
    unpack(model)
    assert {type(linear) for linear in model.values()} == {nn.Linear}
    torch.testing.assert_close(outputs(), expected)


def two_layers(stored=torch.float32, dtype=torch.float32, scale=1.0):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(256, 128), nn.Linear(128, 256, bias=False)).requires_grad_(False)
    model[0].weight *= scale
    return model.to(stored).to(dtype)


@pytest.mark.parametrize(
    ("settings", "kind"),
    [
        ({}, OneDnnLinear),
        ({"stored": torch.bfloat16}, NarrowLinear),
        ({"stored": torch.float16}, NarrowLinear),
        ({"dtype": torch.bfloat16}, NarrowLinear),
        ({"dtype": torch.float16}, NarrowLinear),
        # Too small for float16, and too large.
        ({"stored": torch.bfloat16, "scale": 1e-5}, OneDnnLinear),
        ({"stored": torch.bfloat16, "scale": 1e7}, OneDnnLinear),
        ({"dtype": torch.bfloat16, "scale": 1e7}, nn.Linear),
    ],
)
def test_weights_are_narrowed_only_where_nothing_is_lost_and_can_be_put_back(monkeypatch, settings, kind):
    if not linears.can_pack() or not torch.cpu._is_avx2_supported():
        pytest.skip("weights are packed only on x86 processors with AVX2")
    monkeypatch.setattr(linears, "cpu_has_fast_bfloat16", lambda: False)
    model, original = two_layers(**settings), two_layers(**settings)
    inputs = torch.randn(3, 2, 256).to(model[0].weight.dtype).transpose(0, 1)
    expected = original(inputs)
    # A few roundings of the largest result.
    near = {"rtol": 0, "atol": 8 * torch.finfo(expected.dtype).eps * float(expected.abs().max())}

    pack(model)
    assert type(model[0]) is kind
    torch.testing.assert_close(model(inputs), expected, **near)
    unpack(model)
    assert type(model[0]) is nn.Linear
    torch.testing.assert_close(model.state_dict(), original.state_dict(), rtol=0, atol=2**-25)


@pytest.mark.parametrize("family", ["llama", "qwen3_5", "gemma3"])
def test_a_model_published_in_bfloat16_answers_in_float32_as_it_does_unpacked(tmp_path, family):
    save_tiny_model(tmp_path, family, stored=torch.bfloat16)
    lab, plain = Lab.load(tmp_path, device="cpu"), Plain(tmp_path, device="cpu")
    if not isinstance(lab.network.module.lm_head, NarrowLinear):
        assert not linears.can_pack() or not torch.cpu._is_avx2_supported()
        pytest.skip("weights are packed only on x86 processors with AVX2")
    assert_same_answer(lab.compare(QUESTION, max_new_tokens=8).base, plain.generate(QUESTION, 8))
