"""The device at hand, the precision that suits it, and how much memory it has left."""

import ctypes
import gc
import os
import platform
import shutil
import subprocess
from pathlib import Path

import psutil
import torch

from canvas_core.errors import InputError

DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
_LEAST_DRIVER = {"12": 525, "13": 580}  # by CUDA's major version
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def choose_device(name: str = "auto") -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        return torch.device(next(kind for kind, there in present.items() if there))
    kind, _, index = name.partition(":")
    if not present.get(kind) or (index and not (index.isdigit() and int(index) < max(1, torch.cuda.device_count()))):
        choices = ", ".join(kind for kind, there in present.items() if there)
        problem = (kind == "cuda" and unusable_gpu()) or f"There is no device {name!r} on this machine."
        raise InputError(f"{problem} Choose auto or one of: {choices}.")
    return torch.device(name)


def unusable_gpu() -> str | None:
    """Why torch cannot use this machine's NVIDIA GPU, and how to mend that. None if it can, or there is none."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if torch.cuda.is_available() or hidden or not (program := shutil.which("nvidia-smi")):
        return None
    query = [program, "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        listed = subprocess.run(query, capture_output=True, text=True, timeout=10, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return "NVIDIA's driver is installed but does not answer, so no GPU is used. Run nvidia-smi to see why."
    name, _, driver = listed.partition("\n")[0].strip().rpartition(", ")
    if not name:
        return None
    problem, builds = f"torch cannot use this machine's {name}", "from https://pytorch.org/get-started/locally/"
    if torch.version.cuda is None:
        return f"{problem}: it was built without CUDA. Install a CUDA build {builds}."
    needed = _LEAST_DRIVER.get(torch.version.cuda.partition(".")[0])
    if needed and driver[:3].isdigit() and int(driver[:3]) < needed:
        return (
            f"{problem}: it was built for CUDA {torch.version.cuda}, which needs driver {needed} or newer, and this "
            f"one is {driver}. Update the driver, or install a build for an older CUDA {builds}."
        )
    return f'{problem} (driver {driver}). Run python -c "import torch; torch.cuda.init()" to see why.'


def choose_dtype(name: str, device: torch.device) -> torch.dtype:
    if name in DTYPES:
        return DTYPES[name]
    if name != "auto":
        raise InputError(f"Unknown dtype {name!r}. Choose auto or one of: {', '.join(DTYPES)}.")
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    if device.type == "mps":
        return torch.bfloat16 if torch.backends.mps.is_macos_or_newer(14, 0) else torch.float16
    return torch.bfloat16 if cpu_has_fast_bfloat16() else torch.float32


def usable_devices(device: torch.device) -> list[torch.device]:
    """Gives the devices that a model may use. Plain `cuda` means every GPU, and `cuda:N` that one alone."""
    if device.type == "cuda" and device.index is None and torch.cuda.device_count() > 1:
        return [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    return [device]


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    free = psutil.virtual_memory().available
    # Inside a container, psutil reports the host's memory.
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        free = min(free, int(limit) - psutil.Process().memory_info().rss)
    return free


def release_memory() -> None:
    """Hands back what a dropped model held, so that the next one finds it free."""
    gc.collect()
    torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()
    release_free_pages()


def release_free_pages() -> None:
    """Makes glibc give freed memory back. It keeps each thread's for that thread, so a server would seem to leak."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an error is a lack of memory. The CPU and MPS allocators raise a plain RuntimeError for that."""
    phrases = ("out of memory", "can't allocate memory", "not enough memory")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or (
        isinstance(error, RuntimeError) and any(phrase in str(error) for phrase in phrases)
    )


def cpu_has_fast_bfloat16() -> bool:
    """Whether the processor has bfloat16 instructions. Without them it is emulated, and no faster than float32."""
    checks = ("_is_avx512_bf16_supported", "_is_amx_tile_supported")  # private, so a release may lack them
    return any(getattr(torch.cpu, name, bool)() for name in checks)
