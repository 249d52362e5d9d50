"""From the start of a process to its first answer, and its peak memory, beside plain transformers.

Run `python -m benchmarks.startup` on an idle machine, with the model downloaded. It exits with 1 if a target is missed.
"""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import typer
from huggingface_hub import snapshot_download
from huggingface_hub.constants import HF_HUB_CACHE

from canvas_core.engine.presets import PRESETS
from canvas_core.request import default_system_prompt

MOST_AT_FIRST, MOST_LATER = 1.5, 1.2  # times the wait for plain transformers
MOST_FOR_DICTIONARY = 15  # seconds
QUESTION = "Germany의 수도는 어디인가요?"

# Each prints a line at its first answer. Ours then packs and answers on, since its peak may come later.
_OURS = """
import resource, sys
from canvas_core import Lab
model, question, _, quantize = sys.argv[1:]
lab = Lab.load(model, "auto", device="cpu", quantize=quantize)
print(repr(lab.compare(question, max_new_tokens=16).base.text), flush=True)
if sys.stdin.read():
    lab.network.finish_packing()
    lab.compare("¿Cuál es la capital de Spain?", "en", None, "What is the capital of Spain?", "¿Y de España?", 16)
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""
# The embedder's download is left out, if it has been made before.
_DICTIONARY = """
import sys, time
from canvas_core.lab import Lab
from canvas_core.methods.dictionary import dictionary
began = time.perf_counter()
dictionary("en").look_up(["수도"])
seconds = time.perf_counter() - began
print("Ready", flush=True)
sys.stdin.read()
print(seconds)
"""
_PLAIN = """
import sys
from transformers import AutoModelForCausalLM, AutoTokenizer
name, question, system, dtype = sys.argv[1:]
model, tokenizer = AutoModelForCausalLM.from_pretrained(name, dtype=dtype), AutoTokenizer.from_pretrained(name)
turns = [{"role": "system", "content": system}, {"role": "user", "content": question}]
inputs = tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_tensors="pt", enable_thinking=False)
ids = model.generate(**inputs, max_new_tokens=16, do_sample=False)[0, inputs["input_ids"].shape[1] :]
print(repr(tokenizer.decode(ids, skip_special_tokens=True)), flush=True)
"""


def first_answer(script: str, model: str, setting: str, cache: str, *, go_on: bool = False) -> tuple[float, str]:
    """The seconds until it, and what the process printed afterwards."""
    command = [sys.executable, "-c", script, model, QUESTION, default_system_prompt("en"), setting]
    variables = os.environ | {
        "XDG_CACHE_HOME": cache,
        "HF_HUB_CACHE": HF_HUB_CACHE,
        "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    }
    started = time.perf_counter()
    with subprocess.Popen(command, env=variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        if not (child.stdout and child.stdout.readline()):
            sys.exit("There was no answer.")
        seconds = time.perf_counter() - started
        return seconds, child.communicate("go on" if go_on else "")[0]


def weight_files(model: str) -> list[Path]:
    return list(Path(snapshot_download(model, allow_patterns="model*.safetensors")).glob("model*.safetensors"))


def main(model: str = next(iter(PRESETS)), quantize: str = "none", rounds: int = 2, memory: bool = True) -> None:
    """Each round has a very first start, with an empty cache folder, a later one, and transformers in two dtypes."""
    for path in weight_files(model):  # Into the system's file cache, so that no side pays for the disk.
        with path.open("rb") as file:
            while file.read(2**24):
                pass
    sides = [(_PLAIN, "bfloat16"), (_PLAIN, "float32"), (_OURS, quantize), (_OURS, quantize)]
    timed = []
    for _ in range(rounds):
        with TemporaryDirectory() as cache:
            timed.append([first_answer(code, model, setting, cache)[0] for code, setting in sides])
    *plain, first, later = map(statistics.median, zip(*timed, strict=True))
    print(f"{model}: transformers answers after {plain[0]:.1f} s in bfloat16 and {plain[1]:.1f} s in float32")
    print(
        f"our very first start after {first:.1f} s: {first / min(plain):.2f} times the quicker; target {MOST_AT_FIRST}"
    )
    print(f"a later one after {later:.1f} s: {later / min(plain):.2f} times; target {MOST_LATER}")
    missed = first > MOST_AT_FIRST * min(plain) or later > MOST_LATER * min(plain)
    with TemporaryDirectory() as cache:
        waited = float(first_answer(_DICTIONARY, model, quantize, cache)[1])
    print(f"the English dictionary is ready in {waited:.1f} s at the very first start; target {MOST_FOR_DICTIONARY}")
    missed |= waited > MOST_FOR_DICTIONARY
    if memory:
        with TemporaryDirectory() as cache:
            peak = int(first_answer(_OURS, model, quantize, cache, go_on=True)[1])
        size = sum(path.stat().st_size for path in weight_files(model))
        allowed = 1.2 * size + 1.2e9
        print(f"files {size / 1e9:.2f} GB, peak memory {peak / 1e9:.2f} GB, allowed {allowed / 1e9:.2f} GB")
        missed |= peak > allowed
    raise typer.Exit(missed)


if __name__ == "__main__":
    typer.run(main)
