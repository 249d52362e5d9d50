import json
import shutil
import sys

import peft
import pytest
import torch
from huggingface_hub import constants
from pytest import approx
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.tiny_models import CHATML, save_tiny_model, tiny_tokenizer
from canvas_core import InputError, Lab, ModelError
from tests.engine.test_templates import PAIR, QUESTION


def with_lora(folder, seed=0):
    torch.manual_seed(seed)
    config = peft.LoraConfig(
        task_type="CAUSAL_LM", r=4, lora_dropout=0.5, target_modules=["q_proj", "down_proj"], init_lora_weights=False
    )
    return peft.get_peft_model(AutoModelForCausalLM.from_pretrained(folder, use_kernels=False), config)


@pytest.fixture(scope="module")
def lora(tiny_folder, tmp_path_factory):
    with_lora(tiny_folder()).save_pretrained(folder := tmp_path_factory.mktemp("lora"))
    return folder


def answer(lab):
    return lab.compare(QUESTION, max_new_tokens=4).canvas


def test_every_way_to_give_an_adapter_is_the_same_model(tiny_folder, tiny_lab, lora):
    own = Lab.from_model(with_lora(tiny_folder()), AutoTokenizer.from_pretrained(tiny_folder()))
    expected, method = answer(own), own.fit("direction", [PAIR])
    assert expected.logprobs[0] != approx(answer(tiny_lab).logprobs[0], abs=1e-2)
    for lab in (Lab.load(tiny_folder(), adapter=lora), Lab.load(lora), Lab.load(adapter=lora)):
        assert (lab.info.name, lab.info.adapter.name) == (str(tiny_folder()), str(lora))
        assert answer(lab).logprobs == approx(expected.logprobs, abs=2e-3)
        method.check_ready(lab.info)
    for other in (tiny_lab, Lab.from_model(with_lora(tiny_folder(), seed=1), own.tokenizer)):
        with pytest.raises(InputError, match=r"fitted for .*adapter default"):
            other.compare(QUESTION, methods=[method])


def test_revisions_and_adapters_on_the_hub_are_recorded_and_kept_apart(tiny_folder, lora, tmp_path, monkeypatch):
    def cached(name, branch, commit, folder):
        repository = tmp_path / f"models--lab--{name}"
        (repository / "refs").mkdir(parents=True, exist_ok=True)
        (repository / "refs" / branch).write_text(commit * 40)
        return shutil.copytree(folder, repository / "snapshots" / (commit * 40))

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    cached("base", "main", "a", tiny_folder())
    cached("base", "early", "b", save_tiny_model(tmp_path / "early", num_hidden_layers=4))
    config = cached("lora", "main", "c", lora) / "adapter_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"base_model_name_or_path": "lab/base"}))

    choices = [{}, {"revision": "early"}, {"adapter": "lab/lora"}, {"template": "{question}"}]
    labs = [Lab.load("lab/base", **options) for options in choices]
    assert [(lab.info.revision, lab.info.layers) for lab in labs[:2]] == [("a" * 40, 8), ("b" * 40, 4)]
    assert len({lab.network.identity for lab in labs}) == 4
    assert [lab.network.commit for lab in labs[:3]] == ["a" * 40, "b" * 40, None]
    assert Lab.load("lab/lora").info == labs[2].info


def test_quantised_weights_keep_the_adapter_apart(tiny_folder, lora):
    adapted, plain = (Lab.load(tiny_folder(), quantize="nf4", adapter=each) for each in (lora, None))
    assert any("lora_A" in name for name, _ in adapted.model.named_modules())
    assert answer(adapted).logprobs[0] != approx(answer(plain).logprobs[0], abs=1e-2)


def test_an_adapters_own_tokenizer_is_used(lora, tmp_path):
    tiny_tokenizer("Trained. " + CHATML).save_pretrained(copy := shutil.copytree(lora, tmp_path / "lora"))
    chat = Lab.load(copy).network.chat
    assert chat.spelling(chat.prompt("S", "b").ids).startswith("Trained. ")


@pytest.mark.parametrize("sizes", [{"num_hidden_layers": 4}, {"num_hidden_layers": 9}, {"intermediate_size": 32}])
def test_an_adapter_for_another_model_is_refused(lora, tmp_path, sizes):
    with pytest.raises(ModelError, match="does not fit its layers"):
        Lab.load(save_tiny_model(tmp_path, **sizes), adapter=lora)


def test_other_mistakes_are_named(tiny_folder, lora, tmp_path, monkeypatch):
    moved = shutil.copytree(lora, tmp_path / "moved")
    config = json.loads((moved / "adapter_config.json").read_text())
    (moved / "adapter_config.json").write_text(json.dumps(config | {"base_model_name_or_path": "/no/such/base"}))
    for model, options, said in [
        (moved, {}, "an adapter for /no/such/base, and it is unknown"),
        (tiny_folder(), {"adapter": tiny_folder()}, "a whole model, not an adapter"),
        (tiny_folder(), {"adapter": "/no/such/adapter"}, "the adapter /no/such/adapter cannot be used"),
        (lora, {"adapter": lora}, "an adapter itself"),
        (tiny_folder(), {"revision": "step-100"}, "only a model on the Hub has revisions"),
    ]:
        with pytest.raises(ModelError, match=said):
            Lab.load(model, **options)
    with pytest.raises(InputError, match="needs a model"):
        Lab.load(revision="main")
    monkeypatch.setitem(sys.modules, "peft", None)
    with pytest.raises(ModelError, match=r"needs the extra `adapters`.*pip install peft"):
        Lab.load(lora)
