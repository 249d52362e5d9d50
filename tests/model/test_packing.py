import pytest
import torch
from torch import nn

from canvas_core.model.packing import FusedLinear, pack, unpack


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
