"""A model in this process, behind the engine. It can be steered by methods, and measured inside."""

import logging
import platform
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

import torch

from canvas_core.engine import pipeline
from canvas_core.engine.hardware import is_out_of_memory
from canvas_core.engine.hub import identity
from canvas_core.errors import InputError, out_of_memory
from canvas_core.lab import Lab
from canvas_core.methods.method import Method
from canvas_core.methods.registry import for_model
from canvas_core.study.format import Machine, ModelUsed, versions

log = logging.getLogger(__name__)

_Result = TypeVar("_Result")
_PACKAGES = ("canvas-lab", "torch", "transformers", "accelerate", "lingua-language-detector", "wordfreq")
# A run of up to this many rows would be over before the weights were packed.
_FEW_ROWS = 8


class LocalBackend:
    """A loaded model as the runner's backend, with `methods` from `load_methods`.

    A run that is `interactive` never waits for the weights to be packed.
    """

    def __init__(
        self,
        lab: Lab,
        batch_size: int = pipeline.BATCH_SIZE,
        methods: Mapping[str, Method] | None = None,
        *,
        interactive: bool = False,
    ) -> None:
        if batch_size < 1:
            raise InputError(f"The batch size must be at least 1, not {batch_size}.")
        self.lab, self.network, self.batch_size, self._interactive = lab, lab.network, batch_size, interactive
        self.methods = {name: for_model(method, lab.info) for name, method in (methods or {}).items()}

    @property
    def used(self) -> ModelUsed:
        info = self.lab.info
        name, revision = identity(info.name, info.revision)
        shared = info.model_dump(include={"dtype", "layers", "quantize", "template_date", "template"})
        adapter = info.adapter
        if adapter and Path(adapter.name).is_dir():  # As with a model's folder, the rest of its path is private.
            adapter = adapter.model_copy(update={"name": Path(adapter.name).resolve().name})
        return ModelUsed(name=name, revision=revision, adapter=adapter, **shared)

    def machine(self, processes: int) -> Machine:
        device = torch.device(self.lab.info.device)
        processor = f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}"
        return Machine(
            device=device.type,
            hardware=torch.cuda.get_device_name(device) if device.type == "cuda" else processor,
            system=platform.system(),
            processes=processes,
            threads=torch.get_num_threads(),
            batch_size=self.batch_size,
            versions=versions(_PACKAGES),
        )

    def warm_up(self, rows: int, *, timed: bool) -> None:
        """Finishes packing the weights before a long or timed run. In the background, that needs an idle model."""
        if rows and (rows > _FEW_ROWS or timed) and not self._interactive:
            if self.network.packing:
                log.info("Packing the model's weights for this processor.")
            self.network.finish_packing()

    def within_memory(self, work: Callable[[], _Result]) -> _Result:
        """Runs `work`, and each time that memory runs out, halves the `batch_size` that it reads and tries again."""
        while True:
            try:
                return work()
            except (MemoryError, RuntimeError) as error:
                if not is_out_of_memory(error):
                    raise
                if self.batch_size == 1:
                    raise out_of_memory(
                        "even for one row at a time",
                        "The rows written so far are kept. Free some memory and run the same command, "
                        "or use a smaller model",
                    ) from error
            # Tried again out here, where the traceback no longer holds the failed batch's tensors.
            self.batch_size //= 2
            log.warning("Out of memory: going on with batches of %d.", self.batch_size)
