"""A loaded model, and the one place where it is called."""

import math
import threading
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import Cache, DynamicCache

from canvas_core.engine.accel.openmp import ModelLock
from canvas_core.engine.accel.packing import BackgroundPacking
from canvas_core.engine.placement import allow_any_width
from canvas_core.engine.prompts import Around, ChatFormat, Examples, Prompt
from canvas_core.errors import InputError, ModelError
from canvas_core.result import ModelInfo

_LAYER_LISTS = ("layers", "h", "blocks")
_EXPERT_COUNTS = ("num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts")
# cuDNN's attention is left out, because it plans anew for every length: about 150 ms for each question on an H100.
_CUDA_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
# The tokens in a chunk of a long pass. A GPU would spend longer on starting a smaller one than on running it.
_CHUNK_TOKENS, _CHUNK_TOKENS_ON_CUDA = 1_024, 16_384
# Several networks may borrow one model.
_LOCKS: WeakKeyDictionary[nn.Module, ModelLock] = WeakKeyDictionary()


class CapturedStep(Protocol):
    """A decode step on buffers that one batch at a time borrows. See `accel.cuda_graphs`."""

    def fits(self, rows: int, length: int) -> bool: ...
    def lend(self, borrower: object, rows: int, length: int) -> bool: ...
    def load(self, cache: Cache) -> None: ...
    def step(self, ids: Tensor, positions: Tensor, mask: Tensor) -> Tensor: ...
    def give_back(self, cache: Cache, rows: int, length: int) -> None: ...


class SharedDecode(Protocol):
    """Decodes a `Decoder` together with those of other callers. See `continuous_batching`."""

    def for_prompts_of(self, tokens: float) -> "SharedDecode | None": ...
    def decode(self, decoder: Any) -> Generator[list[Any], None, None]: ...


@dataclass(eq=False)
class Network:
    module: Any  # a transformers causal language model
    chat: ChatFormat
    optimize: bool = True  # False leaves every speed-up out
    owner: Any = None  # the user's own model, if `module` is that one or is inside it
    # A key for all that decides the model's states, under which they may be kept on disk. It is None for a folder,
    # whose files can change.
    identity: str | None = None
    commit: str | None = None  # on the Hub, if the weights are just as they were published there
    info: ModelInfo | None = None
    # Whether the architecture can continue from a cached prefix and from a middle layer. Loading finds out.
    shortcuts: bool = True
    # Loading also finds out which of these speed-ups of a decode step work.
    takes_finished_mask: bool = False
    decode_graphs: list[CapturedStep] = field(default_factory=list)
    shared: SharedDecode | None = None
    packing: BackgroundPacking | None = None
    prefixes: dict[tuple[int, ...], Cache] = field(default_factory=dict)

    def __post_init__(self) -> None:
        allow_any_width(self.module)
        self.decoder: nn.Module = self.module.get_decoder()
        self.layers = _find_layers(self.decoder)
        self.depth = len(self.layers)
        self.device: torch.device = self.module.device
        # Hooks belong to the modules, which all threads share: one forward pass at a time.
        self.lock = _LOCKS.setdefault(self.module, ModelLock(self.device))
        # A long prompt holds its states while it gives way to others, so one is read at a time.
        self.long_prompt = ModelLock(self.device)
        self.chunk_tokens = _CHUNK_TOKENS_ON_CUDA if self.device.type == "cuda" else _CHUNK_TOKENS
        config = self.module.config.get_text_config(decoder=True)
        self.width: int = config.hidden_size
        rope = getattr(config, "rope_parameters", None) or {}
        self._one_rope_up_to = rope["original_max_position_embeddings"] if "long_factor" in rope else math.inf
        self.context: int | None = getattr(config, "max_position_embeddings", None)
        self.has_experts = any(getattr(config, name, None) not in (None, 0, 1) for name in _EXPERT_COUNTS)
        configured = self.module.generation_config.eos_token_id
        stops = [*(configured if isinstance(configured, list) else [configured]), self.chat.tokenizer.eos_token_id]
        self.stop_ids = frozenset(stop for stop in stops if stop is not None)

    def prompt(
        self,
        system: str,
        question: str,
        answer_tokens: int,
        name: str = "The question",
        examples: Examples = (),
        around: Around = ("", ""),
    ) -> Prompt:
        """A prompt that leaves room for its answer in the model's context."""
        prompt = self.chat.prompt(system, question, examples, around)
        if self.context is not None and len(prompt.ids) + answer_tokens > self.context:
            raise InputError(
                f"{name} takes {len(prompt.ids):,} tokens with its instructions and the answer up to "
                f"{answer_tokens:,}, but the model's context holds {self.context:,}. "
                "Shorten it or lower the answer length."
            )
        return prompt

    @torch.no_grad()
    def embed(self, tokens: str | Sequence[int]) -> Tensor:
        ids = self.chat.tokenizer.encode(tokens, add_special_tokens=False) if isinstance(tokens, str) else tokens
        return self.module.get_input_embeddings()(torch.tensor(ids, dtype=torch.long, device=self.device)).float()

    def check_not_steering(self) -> None:
        if self.lock.steering_thread == threading.get_ident():
            raise InputError("The model is being steered, so a Lab cannot use it. Make this call outside `with steer`.")

    @cached_property
    def state_bytes(self) -> int:
        """What one token's hidden states take in all layers."""
        return (self.depth + 1) * self.width * self.module.dtype.itemsize

    @cached_property
    def cache_bytes(self) -> int:
        """What one token's keys and values take at most."""
        config = self.module.config.get_text_config(decoder=True)
        heads = getattr(config, "num_attention_heads", None) or 1
        size = getattr(config, "head_dim", None) or self.width // heads
        return (
            self.depth * 2 * size * (getattr(config, "num_key_value_heads", None) or heads) * self.module.dtype.itemsize
        )

    def can_split(self, length: int) -> bool:
        """Whether a prompt's start can be read without its end. LongRoPE turns every position by the whole length."""
        return self.shortcuts and length <= self._one_rope_up_to

    @contextmanager
    def running(self) -> Iterator[None]:
        """Holds the model, without gradients. All work on its device belongs in here, not only the passes.

        On a Mac, operations from two threads at once can abort the process, and on a CPU they slow each other.
        """
        self.check_not_steering()
        with self.lock, torch.inference_mode():
            yield

    def finish_packing(self) -> None:
        if self.packing:
            self.packing.finish()

    def new_cache(self) -> Cache:
        return DynamicCache(config=self.module.config)

    def forward(
        self,
        ids: Tensor,
        positions: Tensor,
        mask: Tensor | None,
        cache: Cache,
        *,
        logits: bool,
        hooks: Iterable[AbstractContextManager[Any]] = (),
    ) -> Tensor | None:
        """Extends `cache` by `ids` [rows, tokens], with hooks attached for just this pass.

        Returns the last position's logits [rows, vocabulary] if asked for.
        """
        inputs = {"input_ids": ids, "position_ids": positions, "attention_mask": mask, "cache": cache}
        with self.running(), ExitStack() as attached:
            if self.device.type == "cuda" and self.optimize:
                attached.enter_context(sdpa_kernel(_CUDA_ATTENTION))
            if self.owner is not None:
                attached.enter_context(_evaluating(self.module))
            for hook in hooks:
                attached.enter_context(hook)
            if logits:
                # A slice, not a count: given a count, Gemma 4 drops the other positions from its upper layers.
                # And not an index, which would have to be sent to the GPU.
                last = 1 if ids.shape[1] == 1 else slice(-1, None)
                if min(ids.shape) > 1:
                    attached.enter_context(self._compacting())
                return self.module(**inputs, use_cache=True, logits_to_keep=last).logits[:, -1]
            self.decoder(**inputs, use_cache=True)
            return None

    def differentiable_forward(self, ids: Tensor, positions: Tensor, cache: Cache, first: int) -> Tensor:
        """The logits from column `first` on, outside inference mode."""
        self.check_not_steering()
        inputs = {"input_ids": ids, "position_ids": positions, "cache": cache}
        with self.lock, _evaluating(self.module), self._compacting():
            return self.module(**inputs, use_cache=True, logits_to_keep=slice(first, None)).logits

    def _compacting(self) -> AbstractContextManager[Any]:
        """Makes the output layer's input contiguous.

        Given a slice of rows, torch would copy that layer for each one.
        """
        head = self.module.get_output_embeddings()
        return head.register_forward_pre_hook(lambda _, inputs: tuple(each.contiguous() for each in inputs))


@contextmanager
def _evaluating(model: nn.Module) -> Iterator[None]:
    """Switches dropout off inside the block.

    Afterwards each module has its own mode again, which `train()` would not give it.
    """
    training = [module for module in model.modules() if module.training]
    try:
        for module in training:
            module.training = False
        yield
    finally:
        for module in training:
            module.training = True


def _find_layers(decoder: nn.Module) -> list[nn.Module]:
    for name in _LAYER_LISTS:
        if isinstance(layers := getattr(decoder, name, None), nn.ModuleList):
            return list(layers)
    raise ModelError(
        f"it is unsupported: {type(decoder).__name__} has no layer list named {' or '.join(_LAYER_LISTS)}."
    )
