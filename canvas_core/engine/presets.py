"""The models known by name: those tried when none is named, and the paper's 13 with the memory that they need."""

from dataclasses import dataclass

# The memory for caches and activations, beside the weights.
WORKING_BYTES = 1.0e9
# NF4 keeps a float32 scale for every 64 weights.
_QUANTISED_BYTES = {"int8": 1.0, "nf4": 0.5 + 4 / 64}


@dataclass(frozen=True)
class Size:
    parameters: float
    linear: float  # those that can be quantised: not the embeddings, the output layer or fused experts
    narrow: float = 0  # those that a CPU keeps in 16 bits whatever the dtype; if any, the linear ones are among them
    copied: float = 0  # those that a CPU holds twice: an output layer tied to the embeddings

    def bytes_needed(self, itemsize: int = 2, quantize: str | None = None) -> float:
        narrow = 0 if quantize == "nf4" else self.narrow  # bitsandbytes has a loader of its own
        total = (self.parameters - narrow) * itemsize + (narrow + self.copied) * 2
        saved = self.linear * ((2 if narrow else itemsize) - _QUANTISED_BYTES[quantize]) if quantize else 0
        return total - saved + WORKING_BYTES


def _dense(billions: float, vocabulary: int, width: int, *, tied: bool = False) -> Size:
    return Size(billions * 1e9, billions * 1e9 - vocabulary * width * (1 if tied else 2))


def _experts(billions: float) -> Size:
    return Size(billions * 1e9, 0)


# Estimates for the picker: loading counts the model's real configuration. Each count is the one in the model's name,
# but for Phi's and Mixtral's, which are those of transformers' default PhimoeConfig and MixtralConfig.
PAPER_MODELS = {
    "meta-llama/Llama-3.2-1B-Instruct": _dense(1, 128_256, 2048, tied=True),
    "Qwen/Qwen3.5-4B": _dense(4, 248_320, 2560, tied=True),
    "mistralai/Mistral-7B-Instruct-v0.1": _dense(7, 32_000, 4096),
    "CohereLabs/aya-expanse-8b": _dense(8, 256_000, 4096, tied=True),
    "meta-llama/Llama-3.1-8B-Instruct": _dense(8, 128_256, 4096),
    "Qwen/Qwen3.5-9B": _dense(9, 248_320, 4096),
    "Qwen/Qwen3.5-27B": _dense(27, 248_320, 5120),
    "Qwen/Qwen3-30B-A3B": _experts(30),
    "Qwen/Qwen3.6-35B-A3B": _experts(35),
    "microsoft/Phi-3.5-MoE-instruct": _experts(41.9),
    "mistralai/Mixtral-8x7B-Instruct-v0.1": _experts(46.7),
    "meta-llama/Llama-3.1-70B-Instruct": _dense(70, 128_256, 8192),
    "meta-llama/Llama-3.3-70B-Instruct": _dense(70, 128_256, 8192),
}
# The first of these that fits is the default. docs/usage.md has the measurements behind the order.
PRESETS = {
    "ibm-granite/granite-3.3-2b-instruct": _dense(2.53, 49_159, 2048, tied=True),
    "ibm-granite/granite-3.1-1b-a400m-instruct": _experts(1.33),
    "ibm-granite/granite-4.0-350m": _dense(0.35, 100_352, 1024, tied=True),
}
SMALL_MODELS = PRESETS | {
    "HuggingFaceTB/SmolLM3-3B": _dense(3.08, 128_256, 2048, tied=True),
    "Qwen/Qwen3-1.7B": _dense(1.7, 151_936, 2048, tied=True),
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": _dense(1.7, 49_152, 2048, tied=True),
    "HuggingFaceTB/SmolLM2-360M-Instruct": _dense(0.36, 49_152, 960, tied=True),
    "HuggingFaceTB/SmolLM2-135M-Instruct": _dense(0.135, 49_152, 576, tied=True),
}

_GRANITE_LANGUAGES = ("en", "de", "es", "fr", "ja", "pt", "ar", "cs", "it", "ko", "nl", "zh")
# The languages that each model's card on the Hub calls supported. SmolLM3's also names Arabic, Chinese and Russian, but
# as seen less in training.
CARD_LANGUAGES: dict[str, tuple[str, ...]] = {
    "ibm-granite/granite-3.3-2b-instruct": _GRANITE_LANGUAGES,
    "ibm-granite/granite-3.1-1b-a400m-instruct": _GRANITE_LANGUAGES,
    "ibm-granite/granite-4.0-350m": _GRANITE_LANGUAGES,
    "HuggingFaceTB/SmolLM3-3B": ("en", "fr", "es", "de", "it", "pt"),
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": ("en",),
    "HuggingFaceTB/SmolLM2-360M-Instruct": ("en",),
    "HuggingFaceTB/SmolLM2-135M-Instruct": ("en",),
}
