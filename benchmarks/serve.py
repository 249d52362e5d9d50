"""`canvas serve --method none` against `transformers serve`: the same answers, and throughput for eight clients.

    python -m benchmarks.serve [--model M] [--peer "--dtype float32 --continuous-batching --compile"]

It is for a CPU. The peer runs at each of its settings, and its best counts. Ours runs before and after them, and
its worse run counts.
"""

import argparse
import json
import shlex
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle, islice
from typing import Any, NamedTuple

import openai

from benchmarks.server import CANVAS, PATIENCE_SECONDS, started
from canvas_core.data_files import ASSETS
from canvas_core.engine.hardware import cpu_has_fast_bfloat16

CLIENTS = 8
# Left alone, its cache takes most of the machine's memory. This is room for all eight, with no wait.
_BATCHING = "--continuous-batching --cb-block-size 32 --cb-num-blocks 128 --cb-max-batch-tokens 512"
# The first is plain `generate`, whose answers ours must equal.
PEER_SETTINGS = ["--dtype float32", f"--dtype float32 {_BATCHING}"]
if cpu_has_fast_bfloat16():  # Without that, it is several times slower.
    PEER_SETTINGS.append(f"--dtype bfloat16 {_BATCHING}")

Messages = list[Any]


class Answer(NamedTuple):
    text: str
    finish: str
    prompt_tokens: int
    tokens: int


def conversations(count: int) -> list[Messages]:
    """In five languages: whole ones, and first messages under a system prompt."""
    whole = [json.loads(line)["messages"] for line in (ASSETS / "conversations.jsonl").read_bytes().splitlines()]
    system = {"role": "system", "content": "You are a travel agency's assistant. Be helpful."}
    both = [each for messages in whole for each in (messages, [system, messages[0]])]
    return list(islice(cycle(both), count))


def _ask(client: openai.OpenAI, model: str, tokens: int, messages: Messages) -> Answer:
    done = client.chat.completions.create(model=model, messages=messages, max_tokens=tokens, temperature=0)
    assert done.usage
    (choice,) = done.choices
    return Answer(
        choice.message.content or "", choice.finish_reason, done.usage.prompt_tokens, done.usage.completion_tokens
    )


def measure(name: str, arguments: list[str], status: str, args: argparse.Namespace) -> tuple[float, list[Answer]]:
    """Reply tokens a second, and the answers."""
    with started(arguments, status) as server, ThreadPoolExecutor(CLIENTS) as pool:
        url = f"{server.http.base_url}/v1"
        client = openai.OpenAI(base_url=url, api_key="none", timeout=PATIENCE_SECONDS, max_retries=0)
        list(pool.map(partial(_ask, client, args.model, 3), [[{"role": "user", "content": "Hello!"}]] * CLIENTS))
        begun = time.perf_counter()
        answers = list(pool.map(partial(_ask, client, args.model, args.tokens), conversations(args.count)))
        rate = sum(answer.tokens for answer in answers) / (time.perf_counter() - begun)
    print(f"{rate:6.1f} tokens a second: {name}", flush=True)
    return rate, answers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--count", type=int, default=24)
    parser.add_argument("--tokens", type=int, default=32)
    parser.add_argument("--peer", action="append", default=[], help="More flags to try it with. Repeatable.")
    args = parser.parse_args()

    command = [*CANVAS, "serve", "--model", args.model, "--device", "cpu"]
    ours = partial(measure, "canvas serve", [*command, "--method", "none", "--dtype", "float32"], "ready", args)
    peer = ["-m", "transformers.cli.transformers", "serve", args.model, "--device", "cpu"]
    before = ours()
    theirs = [
        measure(f"transformers serve {flags}", [*peer, *shlex.split(flags)], "ok", args)
        for flags in (*PEER_SETTINGS, *args.peer)
    ]
    after = ours()

    # The peer says "length" also where the last token allowed was the model's own end.
    same = sum(
        len({each._replace(finish="") if each.tokens == args.tokens else each for each in answers}) == 1
        for answers in zip(theirs[0][1], before[1], after[1], strict=True)
    )
    ratio = min(before[0], after[0]) / max(rate for rate, _ in theirs)
    print(f"{same} of {args.count} answers are the same, with their token counts")
    print(f"{ratio:.2f} times the peer's best throughput, for {CLIENTS} clients; the target is 1")
    raise SystemExit(same < args.count or ratio < 1)


if __name__ == "__main__":
    main()
