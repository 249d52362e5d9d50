"""What fits where, and both quantisations for real."""

import json
import logging
import shutil

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from benchmarks.tiny_models import save_tiny_model
from canvas_core import InputError, Lab, ModelError, Steering
from canvas_core.engine import hardware, loader
from canvas_core.engine.accel.linears import Int8Linear, has_fbgemm
from canvas_core.engine.placement import Wish, loading_options, place, size_of
from canvas_core.engine.presets import PAPER_MODELS, WORKING_BYTES
from ui.hosting.host import ModelHost
from ui.markup import masthead

QUESTION = "Who wrote 오만과 편견?"
LLAMA_8B, LLAMA_70B = (PAPER_MODELS[f"meta-llama/Llama-3.1-{size}-Instruct"] for size in ("8B", "70B"))
MIXTRAL = PAPER_MODELS["mistralai/Mixtral-8x7B-Instruct-v0.1"]


def placed(size, gigabytes, quantize="auto", dtypes=(torch.bfloat16,)):
    free = {torch.device("cuda", index): int(each * 1e9) for index, each in enumerate(gigabytes)}
    return place(size, Wish(torch.device("cuda"), dtypes, quantize), free)


@pytest.mark.parametrize(
    ("size", "gigabytes", "scheme", "gpus"),
    [
        (LLAMA_8B, [24], None, [0]),
        (LLAMA_8B, [2, 24], None, [1]),
        (LLAMA_8B, [12, 12], None, [0, 1]),
        (LLAMA_8B, [12], "int8", [0]),
        (LLAMA_8B, [8], "nf4", [0]),
        (LLAMA_70B, [48] * 4, None, [0, 1, 2, 3]),
        (LLAMA_70B, [48] * 2, "int8", [0, 1]),
        (LLAMA_70B, [48], "nf4", [0]),
    ],
)
def test_the_most_exact_way_that_fits_is_chosen(size, gigabytes, scheme, gpus):
    placement = placed(size, gigabytes)
    assert (placement.quantize, [device.index for device in placement.room]) == (scheme, gpus)
    assert bool(placement.reason) == bool(scheme)


def test_several_gpus_become_a_device_map_without_the_cpu():
    options = placed(LLAMA_8B, [12, 13]).loading_options()
    assert (options["device_map"], options["max_memory"]) == ("auto", {0: 11e9, 1: 12e9})


def test_what_is_asked_for_is_kept_or_refused_with_a_way_out():
    asked = placed(LLAMA_8B, [80], "nf4")
    assert (asked.quantize, asked.reason) == ("nf4", None)
    with pytest.raises(ModelError, match=r"needs 17\.0 GB and cuda:0 has 8\.0 GB free.*--quantize nf4"):
        placed(LLAMA_8B, [8], "none")
    with pytest.raises(ModelError, match="--dtype bfloat16"):
        placed(LLAMA_8B, [24], dtypes=(torch.float32,))
    with pytest.raises(ModelError, match=r"as nf4 .* Choose a smaller model\.$"):
        placed(MIXTRAL, [80])


def test_a_cpu_without_fast_bfloat16_still_prefers_it_to_quantising(monkeypatch):
    monkeypatch.setattr(hardware, "cpu_has_fast_bfloat16", lambda: False)
    wish = Wish.of("auto", "cpu", "auto")
    choices = [place(LLAMA_8B, wish, {wish.device: free}) for free in (40e9, 20e9)]
    assert [(each.dtype, each.quantize) for each in choices] == [(torch.float32, None), (torch.bfloat16, None)]


@pytest.mark.parametrize(("family", "name"), [("mixtral", "Mixtral"), ("phimoe", "Phi-3.5-MoE")])
def test_the_presets_whose_names_give_no_count_match_their_configuration(family, name):
    with torch.device("meta"):
        counted = size_of(AutoModelForCausalLM.from_config(AutoConfig.for_model(family)))
    (preset,) = [size for model, size in PAPER_MODELS.items() if name in model]
    assert preset.parameters == pytest.approx(counted.parameters, abs=0.05e9)
    assert preset.bytes_needed(quantize="nf4") == pytest.approx(counted.bytes_needed(quantize="nf4"), rel=0.03)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Wide enough for NF4's blocks, and calm enough that rounding stays small."""
    sizes = {"hidden_size": 64, "intermediate_size": 128, "initializer_range": 0.05}
    return save_tiny_model(tmp_path_factory.mktemp("wide"), "llama", **sizes)


@pytest.mark.parametrize(("scheme", "stored", "tolerance"), [("int8", torch.int8, 0.02), ("nf4", torch.uint8, 0.15)])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("optimize", [True, False])
def test_quantised_weights_steer_nearly_as_plain_ones_do(folder, scheme, stored, tolerance, dtype, optimize, caplog):
    lab = Lab.load(folder, dtype, quantize=scheme, optimize=optimize)
    down = lab.network.layers[0].mlp.down_proj
    if scheme == "int8" and optimize and lab.info.device == "cpu" and has_fbgemm():
        assert isinstance(down, Int8Linear)
    else:
        assert {weight.dtype for weight in lab.network.layers[0].mlp.parameters()} == {stored}
    result, plain = (each.compare(QUESTION, max_new_tokens=3) for each in (lab, Lab.load(folder, device="cpu")))
    assert (result.model.quantize, result.model.dtype) == (scheme, dtype)
    assert result.anchor_bias.canvas == pytest.approx(plain.anchor_bias.canvas, abs=tolerance)
    assert result.canvas.logprobs != result.base.logprobs
    idle = lab.compare(QUESTION, max_new_tokens=3, steering=Steering(alpha=0))
    assert idle.canvas.token_ids == idle.base.token_ids
    assert not [record for record in caplog.records if "MatMul8bitLt" in record.getMessage()]


@pytest.mark.parametrize("family", ["mixtral", "qwen3_5_text"])
def test_the_estimate_counts_just_what_bitsandbytes_quantises(tiny_folder, family):
    module = Lab.load(tiny_folder(family), device="cpu", quantize="int8", optimize=False).network.module
    size = size_of(AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(tiny_folder(family))))
    assert size.linear == sum(weight.numel() for weight in module.parameters() if weight.dtype == torch.int8)


def test_a_model_that_does_not_fit_is_quantised_and_the_page_and_the_log_say_so(folder, monkeypatch):
    said = []
    monkeypatch.setattr(loader.log, "handle", lambda record: said.append(record.getMessage()))
    loader.log.setLevel(logging.INFO)
    monkeypatch.setattr(
        hardware, "free_bytes", lambda _: WORKING_BYTES + (folder / "model.safetensors").stat().st_size / 3
    )
    lab = Lab.load(folder, "bfloat16", device="cpu")
    assert lab.info.quantize == "int8"
    assert said == [lab.info.quantize_reason, f"Using {folder} (8 layers, int8 weights, bfloat16 on cpu)."]
    assert all(part in masthead.status(ModelHost(lab)) for part in ("int8 weights", "quantised to fit", "In 16 bits"))

    monkeypatch.setattr(loader, "PRESETS", (str(folder),))
    with pytest.raises(ModelError, match="not enough memory"):
        Lab.load(None, "bfloat16", device="cpu")


def test_a_checkpoint_that_is_stored_quantised_is_named_so_and_not_quantised_again(folder, tmp_path):
    stored = shutil.copytree(folder, tmp_path / "stored")
    options = loading_options("nf4", torch.float32)
    AutoModelForCausalLM.from_pretrained(folder, device_map="cpu", **options).save_pretrained(stored)
    assert Lab.load(stored, device="cpu").info.quantize == "nf4"
    with pytest.raises(ModelError, match="stored as nf4"):
        Lab.load(stored, quantize="int8")


def test_an_unknown_quantisation_is_refused(folder):
    with pytest.raises(InputError, match=r"'fp3'.*nf4"):
        Lab.load(folder, quantize="fp3")


def test_a_models_own_code_is_never_run(folder, tmp_path):
    custom = shutil.copytree(folder, tmp_path / "custom")
    (custom / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (custom / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}))
    with pytest.raises(ModelError, match="unsupported"):
        Lab.load(custom)
    assert not (tmp_path / "ran").exists()
