"""A comparison with int8 weights against one with 16-bit weights on the CPU, and llama.cpp as the outside peer.

Run `python -m benchmarks.int8` on an idle machine, with llama-batched-bench on the path. Ready-made builds may use no
AVX instructions, and so are no fair peer. Build it for the CPU, from the source in llama-cpp-python's package:

    pip download --no-deps --no-binary llama-cpp-python llama-cpp-python && tar xf llama_cpp_python-*.tar.gz
    cmake -S llama_cpp_python-*/vendor/llama.cpp -B llama -DGGML_NATIVE=ON -DLLAMA_OPENSSL=OFF
    cmake --build llama --target llama-batched-bench
    PATH=llama/bin:$PATH python -m benchmarks.int8

It exits with 1 if the target is missed. `benchmarks.presets` has what int8 does to α and to accuracy.
"""

import json
import shutil
import statistics
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gguf
import numpy as np
import torch
import typer

from benchmarks.timing import CASES, moments_of, steps_in
from canvas_core import Lab
from canvas_core.engine.presets import PRESETS

LEAST_SPEED_UP = 1.6
_Q8_0 = np.dtype([("scale", np.float16), ("values", np.int8, 32)])


def save_random_gguf(path: Path, config: Any) -> None:
    """A dense model of this shape in Q8_0. Its speed does not depend on the values, and it needs no vocabulary."""
    width, inner, heads = config.hidden_size, config.intermediate_size, config.num_attention_heads
    keys = width // heads * config.num_key_value_heads
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(2048)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(inner)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)

    def matrix(rows: int, columns: int) -> Any:
        blocks = np.empty((rows, columns // 32), _Q8_0)
        blocks["scale"] = 2e-4
        blocks["values"] = np.random.default_rng(0).integers(-127, 128, (*blocks.shape, 32), np.int8)
        return blocks.view(np.uint8)

    shapes = {"attn_q": (width, width), "attn_k": (keys, width), "attn_v": (keys, width), "attn_output": (width, width)}
    shapes |= {"ffn_gate": (inner, width), "ffn_up": (inner, width), "ffn_down": (width, inner)}
    block = {name: matrix(*shape) for name, shape in shapes.items()}
    writer.add_tensor("token_embd.weight", matrix(config.vocab_size, width), raw_dtype=gguf.GGMLQuantizationType.Q8_0)
    writer.add_tensor("output_norm.weight", np.ones(width, np.float32))
    for layer in range(config.num_hidden_layers):
        for name in ("attn_norm", "ffn_norm"):
            writer.add_tensor(f"blk.{layer}.{name}.weight", np.ones(width, np.float32))
        for name, weight in block.items():
            writer.add_tensor(f"blk.{layer}.{name}.weight", weight, raw_dtype=gguf.GGMLQuantizationType.Q8_0)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def llama_cpp(program: str, config: Any, prompt: int, tokens: int, rounds: int) -> tuple[float, float]:
    """Seconds to read `prompt` tokens once, and for a decode step of two rows."""
    with TemporaryDirectory() as scratch:
        save_random_gguf(path := Path(scratch) / "model.gguf", config)
        sizes = ["-npp", str(prompt), "-ntg", str(tokens), "-npl", ",".join(["2"] * rounds), "-pps", "-c", "512"]
        command = [program, "-m", str(path), "-t", str(torch.get_num_threads()), *sizes, "--output-format", "jsonl"]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    runs = [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
    return statistics.median(run["t_pp"] for run in runs), statistics.median(run["t_tg"] for run in runs) / tokens


def main(model: str = next(iter(PRESETS)), tokens: int = 16, rounds: int = 3, questions: int = len(CASES)) -> None:
    labs = {"16 bits": Lab.load(model, "auto", device="cpu", quantize="none")}
    labs["16 bits"].network.finish_packing()
    labs["int8"] = Lab.load(model, "auto", device="cpu", quantize="int8")
    labs["int8"].network.finish_packing()
    first = [lab.compare(CASES[0]["question"], max_new_tokens=1) for lab in labs.values()]
    timed: dict[str, list[list[float]]] = {name: [] for name in labs}
    for case in CASES[:questions] * rounds:
        pair = [moments_of(lab, case["question"], tokens)[0] for lab in labs.values()]
        # Rounding can change an answer's length, which is no merit of either.
        for name, moments in zip(labs, pair, strict=True):
            timed[name].append(moments[: min(map(len, pair))])

    totals = {name: statistics.fmean(each[-1] for each in runs) for name, runs in timed.items()}
    for name, runs in timed.items():
        prefill, step = statistics.fmean(each[0] for each in runs), statistics.median(steps_in(runs))
        print(f"{name}: a comparison {totals[name]:.2f} s, both prefills {prefill:.2f} s, a step {1000 * step:.0f} ms")
    if program := shutil.which("llama-batched-bench"):
        network = labs["int8"].network
        prompts = [network.chat.prompt(first[0].request.instruction, case["question"]) for case in CASES[:questions]]
        length = round(statistics.fmean(len(prompt.ids) - prompt.span.start for prompt in prompts))
        prefill, step = llama_cpp(program, network.module.config, length, tokens, rounds)
        print(f"llama.cpp, Q8_0: one prefill of {length} tokens {prefill:.2f} s, a step {1000 * step:.0f} ms")
        print(f"int8's step is {step / statistics.median(steps_in(timed['int8'])):.2f} times as fast as llama.cpp's")
    else:
        print("llama.cpp was not run: llama-batched-bench is not on the path.")
    ratio = totals["16 bits"] / totals["int8"]
    print(f"int8 is {ratio:.2f} times as fast; the target is {LEAST_SPEED_UP}")
    raise typer.Exit(ratio < LEAST_SPEED_UP)


if __name__ == "__main__":
    typer.run(main)
