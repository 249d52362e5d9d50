"""What a manifest says about the model and the machine."""

import hashlib
import platform
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import torch

from canvas_core.backends.provenance import Machine, ModelUsed
from canvas_core.result import ModelInfo

_PACKAGES = ("canvas-lab", "torch", "transformers", "accelerate", "lingua-language-detector", "wordfreq")
_PIECE_BYTES, _PIECES = 1 << 16, 64


def model_used(info: ModelInfo) -> ModelUsed:
    name, revision = identity(info.name, info.revision)
    shared = info.model_dump(include={"dtype", "layers", "quantize", "template_date"})
    return ModelUsed(name=name, revision=revision, **shared)


def identity(name: str, commit: str | None) -> tuple[str, str]:
    """A Hub id and its commit, or a folder's own name and a fingerprint of its files."""
    if commit is not None:
        return name, commit
    folder = Path(name).resolve()
    return folder.name, f"files-{_fingerprint(folder)}"


def machine(info: ModelInfo, processes: int, batch_size: int) -> Machine:
    device = torch.device(info.device)
    processor = f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}"
    return Machine(
        device=device.type,
        hardware=torch.cuda.get_device_name(device) if device.type == "cuda" else processor,
        system=platform.system(),
        processes=processes,
        threads=torch.get_num_threads(),
        batch_size=batch_size,
        versions={"python": platform.python_version()} | {name: _version(name) for name in _PACKAGES},
    )


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:  # run from a checkout
        return "unknown"


def _fingerprint(folder: Path) -> str:
    """Tells one checkpoint from another by evenly spaced pieces of its files, since all of them may be 100 GB."""
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in (".json", ".jinja", ".safetensors", ".bin") and path.is_file():
            size = path.stat().st_size
            with path.open("rb") as file:
                for start in range(0, size, max(_PIECE_BYTES, size // _PIECES)):
                    file.seek(start)
                    digest.update(file.read(_PIECE_BYTES))
    return digest.hexdigest()[:16]
