"""A network around a model that the user has loaded, which must stay as it is."""

import hashlib
from pathlib import Path
from typing import Any

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from canvas_core.engine import adapters
from canvas_core.engine.accel.trial_run import speed_up
from canvas_core.engine.loading import stored_quantisation
from canvas_core.engine.network import Network
from canvas_core.engine.prompts import ChatFormat
from canvas_core.engine.templates import check_template
from canvas_core.errors import InputError, ModelError
from canvas_core.result import ModelInfo

_HASHED_OF_EACH_WEIGHT = 64


def borrow(model: Any, tokenizer: Any, template: str | None, revision: str | None) -> tuple[Network, ModelInfo]:
    """It gets no speed-up: each of them changes the model, or keeps states that training it would outdate."""
    # peft puts its layers into the model that it wraps.
    module = model.get_base_model() if hasattr(model, "get_base_model") else model
    if not isinstance(module, PreTrainedModel):
        raise InputError(
            f"from_model takes a transformers or peft model, not {type(model).__name__}. "
            "For a name or a folder, use Lab.load. For a compiled or wrapped model, give the one inside."
        )
    if not isinstance(tokenizer, PreTrainedTokenizerBase):
        raise InputError(f"from_model takes the model's tokenizer after the model, not {type(tokenizer).__name__}.")
    check_template(template)
    name = module.name_or_path or type(module).__name__
    try:
        if not module.can_generate() or getattr(module.config, "is_encoder_decoder", False):
            raise ModelError("it is not a causal language model. Load it with AutoModelForCausalLM.")
        adapter = adapters.describe(model)
        network = Network(module, ChatFormat(tokenizer, template), optimize=False, owner=model)
        speed_up(network)
    except ModelError as error:
        raise ModelError(f"Cannot use {name}: {error}") from None
    info = ModelInfo(
        name=name,
        revision=revision or (None if Path(name).is_dir() else _fingerprint(module)),
        device=str(network.device),
        device_count=len({weight.device for weight in module.parameters() if weight.is_cuda}) or 1,
        dtype=str(module.dtype).removeprefix("torch."),
        layers=network.depth,
        quantize=stored_quantisation(module.config),
        template_date=network.chat.date,
        adapter=adapter,
        template=template,
    )
    return network, info


def _fingerprint(module: Any) -> str:
    """A loaded model does not know its commit, so the first values of each weight tell checkpoints apart."""
    held = (weight.detach().flatten() for weight in module.parameters() if not weight.is_meta)
    values = [weight[:_HASHED_OF_EACH_WEIGHT].tolist() for weight in held]
    return f"{hashlib.sha256(repr(values).encode()).hexdigest()[:16]}-in-memory"
