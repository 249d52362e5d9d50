"""Adapters such as LoRA, through peft."""

import hashlib
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from canvas_core.engine import hub
from canvas_core.errors import ModelError
from canvas_core.result import AdapterInfo

_SCALE = ("lora_alpha", "alpha_pattern", "use_rslora")


@dataclass(frozen=True)
class Adapter:
    name: str
    folder: Path
    config: Any  # peft's

    @property
    def has_tokenizer(self) -> bool:
        """Whether the adapter has its own tokenizer. Training often adds a chat template, which is saved with that."""
        return (self.folder / "tokenizer.json").is_file()


def find(name: str, revision: str | None = None) -> Adapter:
    try:
        commit, is_adapter = hub.locate(name, revision)
    except ModelError as error:
        raise ModelError(f"the adapter {name} cannot be used: {error}") from None
    if not is_adapter:
        raise ModelError(f"{name} is a whole model, not an adapter. Give it as the model.")
    peft = _peft()
    folder = hub.download_adapter(name, commit) if commit else Path(name)
    try:
        config = peft.PeftConfig.from_pretrained(str(folder))
    except (KeyError, TypeError, ValueError) as error:
        raise ModelError(f"peft cannot read the adapter_config.json of {name} ({error}).") from error
    _check_supported(config)
    return Adapter(name, folder, config)


def apply(module: Any, adapter: Adapter, *, merge: bool) -> AdapterInfo | None:
    """Applies an adapter to `module` in place. Once merged, it costs no time and the layers can be packed."""
    try:
        adapted = _peft().PeftModel(module, adapter.config)
        adapted.load_adapter(str(adapter.folder), "default", torch_device="cpu", strict_adapter_check="error")
    except (RuntimeError, ValueError) as error:
        base = adapter.config.base_model_name_or_path
        raise ModelError(f"the adapter {adapter.name} does not fit its layers. It was made for {base}.") from error
    info = describe(adapted, adapter.name)
    if merge:
        adapted.merge_and_unload()
    return info


def describe(model: Any, name: str | None = None) -> AdapterInfo | None:
    """Describes the adapters that are active in a model, whether peft or transformers put them there."""
    if not getattr(model, "peft_config", None):
        return None
    active = model.active_adapters() if callable(model.active_adapters) else model.active_adapters
    digest = hashlib.sha256()
    for adapter in active:
        config = model.peft_config[adapter]
        _check_supported(config)
        digest.update(repr([getattr(config, setting, None) for setting in _SCALE]).encode())
        for key, weight in model.named_parameters():
            if adapter in key.split(".") and not weight.is_meta:
                # Rounded, so that the hash does not depend on the precision that it was loaded in.
                digest.update(weight.detach().to("cpu", torch.bfloat16).flatten().view(torch.uint8).numpy().data)
    return AdapterInfo(name=name or "+".join(active), sha256=digest.hexdigest())


def _check_supported(config: Any) -> None:
    if config.is_prompt_learning or getattr(config, "alora_invocation_tokens", None):
        raise ModelError("it is unsupported: its adapter adds tokens or is switched on by them. Use one such as LoRA.")


def _peft() -> Any:
    try:
        return import_module("peft")
    except ImportError as error:
        raise ModelError("an adapter needs the extra `adapters`. Install it with pip install peft.") from error
