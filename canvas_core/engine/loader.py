"""Makes a network that is known to work, from a model's name or around a model that the user has loaded."""

import copy
import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub.utils import httpx
from safetensors import SafetensorError
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from transformers.utils.logging import set_tqdm_hook

from canvas_core.engine import adapters, hardware, hub
from canvas_core.engine.accel import checkpoint, packing
from canvas_core.engine.accel.packing import start_packing
from canvas_core.engine.accel.trial_run import speed_up
from canvas_core.engine.network import Network
from canvas_core.engine.placement import SCHEMES, Placement, Wish, check_quantize, import_bitsandbytes, place, size_of
from canvas_core.engine.presets import PRESETS, Size
from canvas_core.engine.prompts import ChatFormat, check_template
from canvas_core.errors import InputError, ModelError
from canvas_core.progress import OnProgress, Progress
from canvas_core.result import ModelInfo

log = logging.getLogger(__name__)
_HASHED_OF_EACH_WEIGHT = 64


@dataclass(frozen=True)
class _Source:
    name: str
    revision: str | None
    adapter: str | None
    template: str | None


def load(
    name: str | None,
    dtype: str,
    device: str,
    on_progress: OnProgress,
    quantize: str = "auto",
    *,
    optimize: bool = True,
    trial: bool = True,
    trainable: bool = False,
    revision: str | None = None,
    adapter: str | None = None,
    template: str | None = None,
) -> tuple[Network, ModelInfo]:
    """Loads the named model or, with no name, the first preset that fits and downloads.

    Without `trial` the model is never run, and the caller owes it a `speed_up` where it can run.
    """
    check_quantize(quantize)
    check_template(template)
    if adapter and not name:
        name, adapter = adapter, None  # It names its own base model.
    if revision and not name:
        raise InputError(f"The revision {revision!r} needs a model. Name one.")
    # The next preset is the fallback for one that does not fit.
    wish = Wish.of(dtype, device, "none" if quantize == "auto" and not name else quantize)
    failures: list[str] = []
    if unused_gpu := device == "auto" and hardware.unusable_gpu():
        log.warning("%s", unused_gpu)
    for candidate in [_expanded(name)] if name else PRESETS:
        source = _Source(candidate, revision, adapter and _expanded(adapter), template)
        try:
            network, info = _load_one(source, wish, on_progress, optimize, trial, trainable)
        except ModelError as error:
            failures.append(f"Cannot load {candidate}: {error}")
            if not name:
                log.warning("%s", failures[-1])
            continue
        log.info("Using %s%s.", info.describe(), ", which was not the first choice" if failures else "")
        return network, info.model_copy(update={"passed_over": tuple(failures), "unused_gpu": unused_gpu or None})
    raise ModelError("\n".join(failures))


def _expanded(name: str) -> str:
    return str(Path(name).expanduser()) if name.startswith("~") else name


def _resolve(source: _Source) -> tuple[str, str | None, adapters.Adapter | None]:
    """The base model's name and commit, and its adapter. An adapter that is given as the model names its base."""
    commit, is_adapter = hub.locate(source.name, source.revision)
    if not is_adapter:
        return source.name, commit, adapters.find(source.adapter) if source.adapter else None
    if source.adapter:
        raise ModelError("it is an adapter itself, and takes no other. Name its base model instead.")
    adapter = adapters.find(source.name, commit)
    advice = "Name the base model, and give this as the adapter."
    if not (base := adapter.config.base_model_name_or_path):
        raise ModelError(f"it is an adapter that does not say what it was made for. {advice}")
    try:
        return base, hub.locate(base, adapter.config.revision).commit, adapter
    except ModelError as error:
        raise ModelError(f"it is an adapter for {base}, and {error} {advice}") from None


def check(name: str) -> None:
    """Raises if a model's configuration or tokenizer already rules it out. Its weights are not loaded."""
    with explained():
        _read_setup(*_resolve(_Source(_expanded(name), None, None, None)), None)


def _read_setup(
    name: str, revision: str | None, adapter: adapters.Adapter | None, template: str | None
) -> tuple[Any, ChatFormat]:
    config = AutoConfig.from_pretrained(name, revision=revision, trust_remote_code=False)
    if type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING or getattr(config, "is_encoder_decoder", False):
        raise ModelError(f"it is unsupported: {config.model_type} is not a causal language model.")
    if adapter and adapter.has_tokenizer:
        tokenizer = AutoTokenizer.from_pretrained(adapter.folder, config=config, trust_remote_code=False)
    else:
        tokenizer = AutoTokenizer.from_pretrained(name, revision=revision, trust_remote_code=False)
    return config, ChatFormat(tokenizer, template)


def _load_one(
    source: _Source, wish: Wish, on_progress: OnProgress, optimize: bool, trial: bool, trainable: bool
) -> tuple[Network, ModelInfo]:
    on_progress(Progress(f"Looking for {source.name}"))
    with explained():
        name, revision, adapter = _resolve(source)
        origin: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
        # Everything that can rule the model out comes before its weights are downloaded.
        config, chat = _read_setup(name, revision, adapter, source.template)
        with torch.device("meta"):
            skeleton = AutoModelForCausalLM.from_config(copy.deepcopy(config))
        on_cpu = optimize and wish.device.type == "cpu"
        # An adapter is merged into weights of the full precision, so those cannot stay as they are stored.
        packs = on_cpu and not stored_quantisation(config) and not adapter
        placement = _placement(config, _size_on_cpu(skeleton, config) if packs else size_of(skeleton), wish)
        if placement.reason:
            log.warning("%s", placement.reason)
        folder = hub.download_weights(name, revision, on_progress) if revision else Path(name)
        own_int8 = packs and placement.quantize == "int8" and packing.has_int8()
        with _loading_bar(name, on_progress):
            if packs and (own_int8 or not placement.quantize) and checkpoint.weight_files(folder):
                module, found = checkpoint.read(skeleton, folder, placement.dtype)
            else:
                options = replace(placement, quantize=None if own_int8 else placement.quantize).loading_options()
                # On a GPU it would otherwise fetch kernels from the Hub, which is remote code too.
                loaded: Any = AutoModelForCausalLM.from_pretrained(
                    name, use_kernels=False, output_loading_info=True, **origin, **options
                )
                module, found = loaded
        # transformers fills in what is missing at random, which would make every measurement noise.
        if missing := sorted(found["missing_keys"]):
            raise ModelError(f"its files lack {len(missing)} of its weights, such as {missing[0]}.")
        # What no GPU has room for, transformers would read from the disk at every step.
        if "disk" in getattr(module, "hf_device_map", {}).values():
            raise ModelError("there is not enough memory: its layers do not divide among the GPUs. Try --quantize.")
        quantize = placement.quantize or stored_quantisation(config)
        # Merging into quantised weights would round most of the adapter away.
        adapted = adapters.apply(module, adapter, merge=not quantize) if adapter else None
        network = Network(module.eval().requires_grad_(False), chat, optimize)
        info = ModelInfo(
            name=name,
            revision=revision,
            device=str(next(iter(placement.room)) if len(placement.room) == 1 else wish.device),
            device_count=len(placement.room),
            dtype=str(placement.dtype).removeprefix("torch."),
            layers=network.depth,
            quantize=quantize,
            quantize_reason=placement.reason,
            template_date=chat.date,
            adapter=adapted,
            template=source.template,
        )
        if revision:
            described = info.model_dump_json(exclude={"quantize_reason"})
            network.identity = f"{described} {own_int8} {transformers.__version__}"
            network.commit = None if adapter or placement.quantize else revision
        if on_cpu and not (adapter and quantize):
            packing.limit_compiled_shapes()
            packing.wrap(module, placement.dtype)
        if trial:
            on_progress(Progress(f"Warming up {name}"))
            speed_up(network)
        # After the trial, which could not tell int8's rounding from a fault.
        for share in packing.quantize(module) if own_int8 else ():
            on_progress(Progress(f"Quantising {name}", share))
        if on_cpu and not trainable:
            network.packing = start_packing(module, network.lock)
    network.info = info
    return network, info


def _size_on_cpu(skeleton: Any, config: Any) -> Size:
    """The model's size once it is packed.

    The configuration says how the weights are stored, before they are downloaded.
    """
    kept = {each for module in skeleton.modules() if checkpoint.stays_narrow(module) for each in module.parameters()}
    narrow = sum(each.numel() for each in kept) if config.dtype in (torch.bfloat16, torch.float16) else 0
    head = skeleton.get_output_embeddings().weight
    copied = head is skeleton.get_input_embeddings().weight and head.numel() <= packing.LARGEST_COPY
    return replace(size_of(skeleton), narrow=narrow, copied=head.numel() if copied else 0)


def _placement(config: Any, size: Size, wish: Wish) -> Placement:
    free = {device: hardware.free_bytes(device) for device in hardware.usable_devices(wish.device)}
    # Such a checkpoint is smaller than its parameter count says, and cannot be quantised again.
    if stored := stored_quantisation(config):
        if wish.quantize in SCHEMES and wish.quantize != stored:
            raise ModelError(f"it is stored as {stored}, and cannot become {wish.quantize}. Leave out --quantize.")
        if stored in (*SCHEMES, "fp4"):
            import_bitsandbytes()
        return Placement(wish.dtypes[0], None, free)
    return place(size, wish, free)


def stored_quantisation(config: Any) -> str | None:
    stored = getattr(config, "quantization_config", None)
    if not stored:
        return None
    stored = stored if isinstance(stored, dict) else stored.to_dict()
    if stored.get("load_in_4bit"):
        return stored.get("bnb_4bit_quant_type", "fp4")
    return "int8" if stored.get("load_in_8bit") else stored.get("quant_method", "quantised")


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except ModelError:
        raise
    except (OSError, SafetensorError, httpx.HTTPError) as error:
        cause = hub.outage(error) or f"its files cannot be downloaded or read. {_first_line(error)}"
        raise ModelError(cause) from error
    except (MemoryError, RuntimeError, ValueError, ImportError) as error:
        if hardware.is_out_of_memory(error):
            raise ModelError("there is not enough memory. Choose a smaller model or precision.") from error
        raise ModelError(f"it is unsupported. {_first_line(error)}") from error


@contextmanager
def _loading_bar(name: str, on_progress: OnProgress) -> Iterator[None]:
    bar = hub.reporting_bar(lambda bar: on_progress(Progress(f"Loading {name}", bar.n / (bar.total or 1))))
    previous = set_tqdm_hook(lambda _factory, args, kwargs: bar(*args, **kwargs))
    try:
        yield
    finally:
        set_tqdm_hook(previous)


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]


def around_model(model: Any, tokenizer: Any, template: str | None, revision: str | None) -> tuple[Network, ModelInfo]:
    """Makes a network around a model that the user has loaded. That model must stay as it is, so it gets no speed-up.

    Each of them changes the model, or keeps states that training it would outdate.
    """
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
    network.info = info
    return network, info


def _fingerprint(module: Any) -> str:
    """Hashes the first values of each weight to tell checkpoints apart, since a loaded model has no commit."""
    held = (weight.detach().flatten() for weight in module.parameters() if not weight.is_meta)
    values = [weight[:_HASHED_OF_EACH_WEIGHT].tolist() for weight in held]
    return f"{hashlib.sha256(repr(values).encode()).hexdigest()[:16]}-in-memory"
