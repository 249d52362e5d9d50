"""The equality tests and the speed benchmark on CUDA, with random weights. It needs no Gradio and no download.

Run `python -m benchmarks.gpu`. It exits with 1 if a test fails or a target is missed.
`--device cpu --size tiny` only shows that the command works.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import torch
import typer
from transformers import AutoConfig, AutoModelForCausalLM, GenerationConfig

from benchmarks.plain import Plain
from benchmarks.timing import speed_up
from benchmarks.tiny_models import FAMILIES, tiny_tokenizer
from canvas_core import Lab
from canvas_core.engine.hardware import release_memory

LEAST_SPEED_UP = 4.0
MOST_SECONDS_TO_CURVES = 0.1

_EQUALITY_TESTS = (
    "tests/test_equality.py",
    "tests/engine/test_continuous_batching.py",
    "tests/engine/test_cuda_graphs.py",
)
# The shapes of the published models' language parts.
SIZES: dict[str, dict[str, Any]] = {
    "granite-3.3-2b": {
        "model_type": "granite",
        "vocab_size": 49_159,
        "hidden_size": 2048,
        "intermediate_size": 8192,
        "num_hidden_layers": 40,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
        "max_position_embeddings": 131_072,
        "tie_word_embeddings": True,
    },
    "granite-3.1-1b-a400m": {
        "model_type": "granitemoe",
        "vocab_size": 49_155,
        "hidden_size": 1024,
        "intermediate_size": 512,
        "num_hidden_layers": 24,
        "num_attention_heads": 16,
        "num_key_value_heads": 8,
        "num_local_experts": 32,
        "num_experts_per_tok": 8,
        "tie_word_embeddings": True,
    },
    "Qwen3.5-4B": {
        "model_type": "qwen3_5_text",
        "vocab_size": 248_320,
        "hidden_size": 2560,
        "intermediate_size": 9216,
        "num_hidden_layers": 32,
        "num_attention_heads": 16,
        "num_key_value_heads": 4,
        "head_dim": 256,
        "linear_num_key_heads": 16,
        "linear_num_value_heads": 32,
        "tie_word_embeddings": True,
    },
    "Llama-3.1-8B": {
        "model_type": "llama",
        "vocab_size": 128_256,
        "hidden_size": 4096,
        "intermediate_size": 14_336,
        "num_hidden_layers": 32,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
    },
    "tiny": {"model_type": "llama", "vocab_size": 512, **FAMILIES["llama"]},
}


def save_random_model(folder: Path, size: str, device: str) -> None:
    with torch.device(device):
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model(**SIZES[size]), dtype=torch.bfloat16)
    model.generation_config = GenerationConfig(eos_token_id=2, pad_token_id=0)
    model.save_pretrained(folder)
    tiny_tokenizer().save_pretrained(folder)


def meets_targets(size: str, device: str, tokens: int, rounds: int) -> bool:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch) / size
        save_random_model(folder, size, device)
        release_memory()
        lab = Lab.load(folder, "bfloat16", device=device, quantize="none")
        print(f"\n{size}. Recorded: {len(lab.network.decode_graphs)} steps")
        ratio, times = speed_up(lab, Plain(folder, torch.bfloat16, device), tokens, rounds)
    return ratio >= LEAST_SPEED_UP and times.first_result <= MOST_SECONDS_TO_CURVES


def main(
    size: Annotated[list[str] | None, typer.Option(help=f"Any of {', '.join(SIZES)}.")] = None,
    device: str = "cuda",
    tests: bool = True,
    tokens: int = 16,
    rounds: int = 3,
) -> None:
    if device == "cuda" and not torch.cuda.is_available():
        sys.exit("There is no CUDA device here.")
    print(torch.cuda.get_device_name() if device == "cuda" else device, f"with torch {torch.__version__}")
    # The engine avoids it. The plain procedure would be slowed by its planning, which is no merit of ours.
    torch.backends.cuda.enable_cudnn_sdp(False)
    passed = [not tests or subprocess.run([sys.executable, "-m", "pytest", "-q", *_EQUALITY_TESTS]).returncode == 0]
    passed += [meets_targets(each, device, tokens, rounds) for each in size or list(SIZES)[:-1]]
    print(f"\ntargets: a speed-up of {LEAST_SPEED_UP}, and curves within {1000 * MOST_SECONDS_TO_CURVES:.0f} ms")
    raise typer.Exit(not all(passed))


if __name__ == "__main__":
    typer.run(main)
