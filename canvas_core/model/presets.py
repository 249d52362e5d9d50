"""The models tried, in order, when none is named."""

_SMALL = tuple(f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("1.7B", "360M", "135M"))
_ON_CPU = ("Qwen/Qwen3-1.7B", *_SMALL)
_ON_GPU = ("Qwen/Qwen3.5-4B", *_ON_CPU)


def default_models(device_type: str) -> tuple[str, ...]:
    return _ON_CPU if device_type == "cpu" else _ON_GPU
