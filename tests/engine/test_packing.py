"""Weights on a CPU: loaded narrow, run unpacked, then packed. Each stage must give plain transformers' answers."""

import gc
import threading
import weakref

import platformdirs
import pytest
import torch
from pytest import approx
from torch import nn

from benchmarks.plain import Plain
from benchmarks.tiny_models import FAMILIES, save_tiny_model
from canvas_core import Lab, ModelError
from canvas_core.engine import hardware, loader
from canvas_core.engine.accel import checkpoint, linears, packing, trial_run
from canvas_core.engine.accel.experts import SplitExperts
from canvas_core.engine.accel.linears import (
    CpuLinear,
    Float16Linear,
    Int8Linear,
    OneDnnLinear,
    UnpackedLinear,
    has_fbgemm,
)
from canvas_core.engine.accel.packing import FusedLinear
from canvas_core.engine.presets import WORKING_BYTES
from tests.hosting.processes import eventually
from tests.test_equality import COUNTERPARTS, QUESTION, assert_same_answer, tags_of

needs_x86 = pytest.mark.skipif(not has_fbgemm(), reason="weights are packed only on x86 processors with AVX2")


def packed(model, dtype=torch.float32):
    packing.wrap(model.requires_grad_(False), dtype)
    list(packing.pack(model))
    return model


def kinds_in(lab):
    return {type(module) for module in lab.network.module.modules() if isinstance(module, CpuLinear | nn.Linear)}


@pytest.fixture(autouse=True)
def without_fast_bfloat16(monkeypatch):
    monkeypatch.setattr(linears, "cpu_has_fast_bfloat16", lambda: False)


@pytest.fixture
def unpacked(monkeypatch):
    """Tiny models wait for `finish_packing`, as a large one waits for an idle moment."""
    monkeypatch.setattr(packing, "_MOST_PACKED_AT_ONCE", 0)
    monkeypatch.setattr(packing.BackgroundPacking, "start", lambda _: None)


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("bf16"), "granite", stored=torch.bfloat16, tie_word_embeddings=True)


def test_a_narrow_weight_gives_the_plain_gradient_and_keeps_no_wide_copy_for_it(monkeypatch):
    monkeypatch.setattr(linears, "_WIDENED_AT_ONCE", 40)  # three blocks, the last one shorter
    torch.manual_seed(0)
    weight, bias, gradient = torch.randn(12, 8).bfloat16(), torch.randn(12), torch.randn(2, 3, 12)
    inputs, kept = torch.randn(2, 3, 8, requires_grad=True), []

    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: kept.append(tensor) or tensor, lambda tensor: tensor):
        outputs = UnpackedLinear(weight, bias, torch.float32)(inputs)

    plain = nn.functional.linear(inputs, weight.float(), bias)
    torch.testing.assert_close(outputs, plain)
    torch.testing.assert_close(*(torch.autograd.grad(each, inputs, gradient) for each in (outputs, plain)))
    assert not [tensor for tensor in kept if tensor.dtype == torch.float32]


@needs_x86
def test_fused_layers_give_what_each_gave_alone():
    torch.manual_seed(0)
    model = nn.ModuleDict({"q_proj": nn.Linear(8, 6), "k_proj": nn.Linear(8, 2), "v_proj": nn.Linear(8, 2)})
    one, other = torch.randn(2, 3, 8)
    calls = [("q_proj", one), ("k_proj", one), ("v_proj", one), ("k_proj", one), ("q_proj", other), ("v_proj", one)]

    @torch.inference_mode()
    def outputs():
        return [model[name](inputs) for name, inputs in calls]

    expected = outputs()
    assert isinstance(packed(model)["q_proj"], FusedLinear)
    torch.testing.assert_close(outputs(), expected)


def two_layers(stored=torch.float32, dtype=torch.float32, scale=1.0):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(256, 128), nn.Linear(128, 256, bias=False)).requires_grad_(False)
    model[0].weight *= scale
    model[0].bias *= scale
    return model.to(stored).to(dtype)


@needs_x86
@pytest.mark.parametrize(
    ("settings", "kind"),
    [
        ({}, OneDnnLinear),
        ({"stored": torch.bfloat16}, Float16Linear),
        ({"stored": torch.float16}, Float16Linear),
        ({"dtype": torch.bfloat16}, Float16Linear),
        ({"dtype": torch.float16}, Float16Linear),
        # Too small for float16 as they are, and too large.
        ({"stored": torch.bfloat16, "scale": 1e-5}, Float16Linear),
        ({"stored": torch.bfloat16, "scale": 1e7}, Float16Linear),
    ],
)
def test_weights_are_kept_in_16_bits_where_nothing_is_lost(monkeypatch, settings, kind):
    monkeypatch.setattr(linears, "_PACKED_AT_ONCE", 256 * 50)
    monkeypatch.setattr(linears, "_WIDENED_AT_ONCE", 256 * 30)
    model, original = two_layers(**settings), two_layers(**settings)
    inputs = torch.randn(3, 2, 256).to(model[0].weight.dtype).transpose(0, 1)
    expected = original(inputs)
    assert type(packed(model, expected.dtype)[0]) is kind
    # A few roundings of the largest result.
    near = 8 * torch.finfo(expected.dtype).eps * float(expected.abs().max())
    torch.testing.assert_close(model(inputs), expected, rtol=0, atol=near)


@needs_x86
def test_a_layer_that_packing_would_round_stays_unpacked():
    model = two_layers()
    model[0].weight[0] = 1  # Its first row looks like 16 bits.
    assert type(packed(model)[0]) is UnpackedLinear


@needs_x86
@pytest.mark.parametrize("fault", ["missing", "wrong"])
def test_a_private_kernel_that_is_missing_or_wrong_is_done_without(published, monkeypatch, fault):
    class Kernels:
        if fault == "wrong":
            linear_dynamic_fp16 = torch.ops.quantized.linear_dynamic_fp16
            linear_prepack_fp16 = staticmethod(lambda weight, bias: prepack(weight * 1.001, bias))

    prepack = torch.ops.quantized.linear_prepack_fp16
    monkeypatch.setattr(torch.ops, "quantized", Kernels)
    monkeypatch.setattr(torch.ops, "onednn", Kernels)
    lab = Lab.load(published, device="cpu")
    assert (kinds_in(lab), packing.has_int8()) == ({UnpackedLinear}, False)
    assert_same_answer(lab.compare(QUESTION, max_new_tokens=8).base, Plain(published).generate(QUESTION, 8))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_model_published_in_bfloat16_answers_in_float32_before_and_after_packing(tmp_path, family, unpacked):
    save_tiny_model(tmp_path, family, stored=torch.bfloat16)
    lab, plain = Lab.load(tmp_path, device="cpu"), Plain(tmp_path)
    module = lab.network.module
    assert (module.dtype, module.lm_head.stored.dtype) == (torch.float32, torch.bfloat16)
    assert any(isinstance(each, SplitExperts) for each in module.modules()) == lab.network.has_experts
    before = lab.compare(QUESTION, max_new_tokens=6, **COUNTERPARTS)
    lab.network.finish_packing()
    assert isinstance(module.lm_head, Float16Linear) == has_fbgemm()
    base, canvas = plain.generate(QUESTION, 6), plain.canvas(QUESTION, tags_of(before), 6).answer
    for result in (before, lab.compare(QUESTION, max_new_tokens=6, **COUNTERPARTS)):
        assert_same_answer(result.base, base)
        assert_same_answer(result.canvas, canvas)
        assert (result.routing is not None) == lab.network.has_experts


def test_shards_of_mixed_precision_lose_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "_LEAST_MAPPED", 3000)
    model = Plain(save_tiny_model(tmp_path)).model
    model.model.layers[:4].to(torch.bfloat16)
    (tmp_path / "model.safetensors").unlink()
    model.save_pretrained(tmp_path, max_shard_size="100KB")
    assert len(checkpoint.weight_files(tmp_path)) > 1
    result = Lab.load(tmp_path, device="cpu").compare(QUESTION, max_new_tokens=8)
    assert result.base.logprobs == approx(Plain(tmp_path).generate(QUESTION, 8).logprobs, abs=2e-4)


def test_an_architecture_that_reads_a_layers_weight_gets_plain_layers(published, monkeypatch):
    def reading(self, states):
        return self.down_proj(self.act_fn(states @ self.gate_proj.weight.T) * self.up_proj(states))

    plain = Plain(published)
    expected = plain.generate(QUESTION, 8)
    monkeypatch.setattr(type(plain.blocks[0].mlp), "forward", reading)
    lab = Lab.load(published, device="cpu")
    assert kinds_in(lab) == {nn.Linear}
    assert_same_answer(lab.compare(QUESTION, max_new_tokens=8).base, expected)


def test_experts_that_gate_in_their_own_way_are_left_whole(tmp_path, monkeypatch):
    plain = Plain(save_tiny_model(tmp_path, "mixtral", stored=torch.bfloat16))
    kind = type(plain.blocks[0].mlp.experts)
    forward = kind.forward
    monkeypatch.setattr(kind, "forward", lambda *args: 2 * forward(*args))
    lab = Lab.load(tmp_path, device="cpu")
    assert type(lab.network.layers[0].mlp.experts) is kind
    assert_same_answer(lab.compare(QUESTION, max_new_tokens=8).base, plain.generate(QUESTION, 8))


def test_without_optimize_it_is_plain_transformers(published):
    lab, plain = Lab.load(published, device="cpu", optimize=False), Plain(published)
    network, result = lab.network, lab.compare(QUESTION, max_new_tokens=8)
    assert list(map(type, network.module.modules())) == list(map(type, plain.model.modules()))
    assert not (network.shortcuts or network.shared or network.takes_finished_mask or network.prefixes)
    assert_same_answer(result.canvas, plain.canvas(QUESTION, tags_of(result), 8).answer)


def test_a_later_start_takes_the_trials_verdict_from_the_disk(published, tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda _: tmp_path)
    first, later, other = (loader.load(str(published), "float32", "cpu", print, trial=False)[0] for _ in range(3))
    first.identity, later.identity, other.identity = "one", "one", "another"
    trial_run.speed_up(first)
    monkeypatch.setattr(trial_run, "_try", lambda _: 1 / 0)
    trial_run.speed_up(later)
    assert later.shortcuts and later.takes_finished_mask and later.shared
    with pytest.raises(ZeroDivisionError):
        trial_run.speed_up(other)


def test_the_fit_check_counts_weights_as_they_are_held(published, monkeypatch):
    stored = (published / "model.safetensors").stat().st_size
    monkeypatch.setattr(hardware, "free_bytes", lambda _: WORKING_BYTES + 1.2 * stored)
    assert Lab.load(published, "float32", device="cpu", quantize="none").info.dtype == "float32"
    with pytest.raises(ModelError, match="not enough memory"):
        Lab.load(published, "float32", device="cpu", quantize="none", optimize=False)
    # The output layer is tied, so its packed copy counts too.
    monkeypatch.setattr(hardware, "free_bytes", lambda _: WORKING_BYTES + stored)
    with pytest.raises(ModelError, match="not enough memory"):
        Lab.load(published, "float32", device="cpu", quantize="none")


@needs_x86
def test_a_large_model_is_packed_once_it_is_idle_and_never_during_a_pass(published, monkeypatch):
    monkeypatch.setattr(packing, "_MOST_PACKED_AT_ONCE", 0)
    monkeypatch.setattr(packing, "_IDLE_SECONDS", 3600)
    monkeypatch.setattr(packing, "_FIRST_ANSWERS_SECONDS", 3600)
    lab = Lab.load(published, device="cpu")
    before = lab.compare(QUESTION, max_new_tokens=8)
    assert kinds_in(lab) == {UnpackedLinear}
    monkeypatch.setattr(packing, "_IDLE_SECONDS", 0)
    meanwhile = lab.compare(QUESTION, max_new_tokens=8)
    eventually(lambda: lab.network.packing.done)
    assert kinds_in(lab) == {Float16Linear}
    assert meanwhile.canvas.token_ids == before.canvas.token_ids


def test_a_model_that_is_dropped_before_it_is_packed_is_freed(published, monkeypatch):
    monkeypatch.setattr(packing, "_MOST_PACKED_AT_ONCE", 0)
    monkeypatch.setattr(packing, "_IDLE_SECONDS", 3600)
    others = set(threading.enumerate())
    module = weakref.ref(Lab.load(published, device="cpu").network.module)
    (thread,) = [each for each in set(threading.enumerate()) - others if each.name == "packing"]
    eventually(lambda: gc.collect() is not None and module() is None and not thread.is_alive())


@needs_x86
@pytest.mark.filterwarnings("error")
def test_int8_bears_huge_inputs_and_no_row_depends_on_its_batch():
    torch.manual_seed(0)
    weight, bias, inputs = torch.randn(64, 512), torch.randn(64), torch.randn(3, 2, 512)
    weight[:, 7], inputs[..., 7] = 0, 30  # Unrotated, this value would leave the others about two levels.
    inputs[0, 0] *= 1000
    layer, expected = Int8Linear(weight, bias, torch.float32), inputs @ weight.T + bias
    assert float(((layer(inputs) - expected).norm(dim=-1) / expected.norm(dim=-1)).max()) < 0.04
    torch.testing.assert_close(layer(inputs[1, 1:]), layer(inputs)[1, 1:])
    torch.testing.assert_close(layer(torch.zeros(1, 512))[0], bias)


@needs_x86
def test_int8_sums_do_not_overflow_when_every_integer_is_the_largest():
    weight, inputs = torch.zeros(8, 256), torch.zeros(1, 256)
    weight[:, ::128] = inputs[:, ::128] = 1  # The rotation spreads each of these evenly.
    assert Int8Linear(weight, None, torch.float32)(inputs).tolist() == [approx([2] * 8, rel=1e-4)]


@needs_x86
def test_int8s_rounding_is_not_taken_for_an_architecture_without_shortcuts(published, monkeypatch):
    forward = Int8Linear.forward
    noisy = lambda layer, rows: forward(layer, rows) * (1 + 0.02 * torch.randn(layer.out_features))  # noqa: E731
    monkeypatch.setattr(Int8Linear, "forward", noisy)
    monkeypatch.setattr(trial_run, "_TOLERANCE", 1e-3)
    lab = Lab.load(published, device="cpu", quantize="int8")
    assert Int8Linear in kinds_in(lab)
    assert lab.network.shortcuts
