"""From a model's name to a network that is known to work."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from huggingface_hub.utils import httpx
from safetensors import SafetensorError
from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, AutoConfig, AutoModelForCausalLM, AutoTokenizer
from transformers.utils.logging import set_tqdm_hook

from canvas_core.errors import ModelError
from canvas_core.model import files, hardware, quantizing
from canvas_core.model.network import Network
from canvas_core.model.presets import default_models
from canvas_core.model.probe import speed_up
from canvas_core.model.prompts import ChatFormat
from canvas_core.progress import OnProgress, Progress
from canvas_core.result import ModelInfo

log = logging.getLogger(__name__)

# Caches and activations, beside the weights.
_WORKING_BYTES = 1.0e9


def load(
    name: str | None, dtype: str, device: str, on_progress: OnProgress, quantize: str = "auto"
) -> tuple[Network, ModelInfo]:
    """The named model or, with no name, the first preset that fits and downloads."""
    place = hardware.choose_device(device)
    precision = hardware.choose_dtype(dtype, place)
    quantizing.check_choice(quantize)
    scheme = quantize if quantize in quantizing.SCHEMES else None
    failures: list[str] = []
    for candidate in (
        [str(Path(name).expanduser()) if name.startswith("~") else name] if name else default_models(place.type)
    ):
        try:
            network, revision = _load_one(candidate, precision, place, scheme, on_progress)
        except ModelError as error:
            failures.append(f"Cannot load {candidate}: {error}")
            if not name:
                log.warning("%s", failures[-1])
            continue
        info = ModelInfo(
            name=candidate,
            revision=revision,
            device=str(place),
            dtype=str(precision).removeprefix("torch."),
            layers=network.depth,
            passed_over=tuple(failures),
            quantize=scheme,
        )
        log.info("Using %s%s.", info.describe(), ", which was not the first choice" if failures else "")
        return network, info
    raise ModelError("\n".join(failures))


def _load_one(
    name: str, dtype: torch.dtype, device: torch.device, scheme: str | None, on_progress: OnProgress
) -> tuple[Network, str | None]:
    on_progress(Progress(f"Looking for {name}"))
    with _explained():
        revision = files.locate(name)
        origin: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
        # Everything that can rule the model out comes before its weights are downloaded.
        config = AutoConfig.from_pretrained(name, **origin)
        if type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING or getattr(config, "is_encoder_decoder", False):
            raise ModelError(f"it is unsupported: {config.model_type} is not a causal language model.")
        chat = ChatFormat(AutoTokenizer.from_pretrained(name, **origin))
        _check_fit(config, dtype, device)
        if revision:
            files.download_weights(name, revision, on_progress)
        with _loading_bar(name, on_progress):
            loaded: Any = AutoModelForCausalLM.from_pretrained(
                name,
                dtype=dtype,
                device_map=device,
                output_loading_info=True,
                **origin,
                **quantizing.loading_options(scheme, dtype),
            )
        module, found = loaded
        # transformers fills in what is missing at random, which would make every measurement noise.
        if missing := sorted(found["missing_keys"]):
            raise ModelError(f"its files lack {len(missing)} of its weights, such as {missing[0]}.")
        on_progress(Progress(f"Warming up {name}"))
        network = Network(module.eval().requires_grad_(False), chat)
        speed_up(network)
    return network, revision


def _check_fit(config: Any, dtype: torch.dtype, device: torch.device) -> None:
    # A checkpoint that is stored quantised is smaller than its parameter count says.
    if getattr(config, "quantization_config", None):
        return
    with torch.device("meta"):
        parameters = AutoModelForCausalLM.from_config(config).num_parameters()
    needed, free = parameters * dtype.itemsize + _WORKING_BYTES, hardware.free_bytes(device)
    if needed > free:
        raise ModelError(
            f"there is not enough memory: it needs {needed / 1e9:.1f} GB and {device} has {free / 1e9:.1f} GB free. "
            f"Choose a smaller model{' or --dtype bfloat16' if dtype == torch.float32 else ''}."
        )


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except ModelError:
        raise
    except (OSError, SafetensorError, httpx.HTTPError) as error:
        raise ModelError(f"its files cannot be downloaded or read. {_first_line(error)}") from error
    except (MemoryError, RuntimeError, ValueError, ImportError) as error:
        if hardware.is_out_of_memory(error):
            raise ModelError("there is not enough memory. Choose a smaller model or precision.") from error
        raise ModelError(f"it is unsupported. {_first_line(error)}") from error


@contextmanager
def _loading_bar(name: str, on_progress: OnProgress) -> Iterator[None]:
    bar = files.reporting_bar(lambda bar: on_progress(Progress(f"Loading {name}", bar.n / (bar.total or 1))))
    previous = set_tqdm_hook(lambda _factory, args, kwargs: bar(*args, **kwargs))
    try:
        yield
    finally:
        set_tqdm_hook(previous)


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]
