"""What `canvas serve --endpoint --reply-in user` adds to the first token, and whether it holds many streams at once.

    python -m benchmarks.proxy [--requests 100] [--streams 200]

The endpoint is a stand-in on loopback that answers at once. Each request goes to it directly and through the proxy, in
turn. No message is sent twice, except as the history of the conversation that goes on.
"""

import argparse
import asyncio
import json
import statistics
import time
from collections.abc import AsyncIterator
from itertools import cycle, islice
from typing import Any

import httpx2
import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

from benchmarks.server import started
from canvas_core.data_files import ASSETS

_TOKENS, _SECONDS_A_TOKEN = 100, 0.1


async def _stream(request: Request) -> StreamingResponse:
    asked = await request.json()

    async def events() -> AsyncIterator[str]:
        for index in range(asked["max_tokens"]):
            await asyncio.sleep(_SECONDS_A_TOKEN if index else 0)
            yield f"data: {asked['user']} {index}\n\n"

    return StreamingResponse(events(), media_type="text/event-stream")


STAND_IN = Starlette(
    routes=[
        Route("/v1/chat/completions", _stream, methods=["POST"]),
        Route("/health", lambda _: JSONResponse({"status": "ready"})),
    ]
)


def _kinds(count: int) -> dict[str, list[list[dict[str, str]]]]:
    """Gives `count` requests of each kind, in five languages."""
    lines = (ASSETS / "recall" / "test.jsonl").read_bytes().splitlines()
    talks = [json.loads(line)["messages"] for line in lines]
    texts = [f"{talk[0]['content']} ({number})" for number, talk in enumerate(islice(cycle(talks), 3 * count))]
    turns = [{"role": role, "content": text} for text in texts[count : 2 * count] for role in ("user", "assistant")]
    return {
        "one message": [[{"role": "user", "content": text}] for text in texts[:count]],
        "conversations that grow to 39 turns": [turns[at - at % 40 : at + 1] for at in range(0, len(turns), 2)],
        "a message of 4,000 characters": [
            [{"role": "user", "content": " ".join(texts[at % 5 :: 5] * 9)[at : at + 4_000]}] for at in range(count)
        ],
    }


async def _ask(client: httpx2.AsyncClient, url: str, messages: Any, tokens: int = 1, user: int = 0) -> float:
    """Gives the milliseconds to the first token, after checking that all came, and were this client's."""
    body = {"messages": messages, "stream": True, "max_tokens": tokens, "user": user}
    start, first, lines = time.perf_counter(), 0.0, []
    async with client.stream("POST", f"{url}/v1/chat/completions", json=body) as response:
        async for line in response.aiter_lines():
            first = first or time.perf_counter()
            lines += [line] if line else []
    if lines != [f"data: {user} {index}" for index in range(tokens)]:
        raise SystemExit(f"A stream came back changed: {lines[:2]}")
    return 1000 * (first - start)


async def _measure(direct: str, proxy: str, args: argparse.Namespace) -> None:
    async with httpx2.AsyncClient(timeout=300, limits=httpx2.Limits(max_connections=None)) as client:
        kinds = _kinds(args.requests)
        for kind, requests in kinds.items():
            added = [await _ask(client, proxy, each) - await _ask(client, direct, each) for each in requests]
            median, high = statistics.median(added), statistics.quantiles(added, n=20)[-1]
            print(f"{kind}: adds {median:.1f} ms (median), {high:.1f} (95th percentile), {max(added):.0f} (most)")
        for name, url in (("directly", direct), ("through the proxy", proxy)):
            start, most = time.perf_counter(), 0
            crowd = zip(range(args.streams), cycle(kinds["one message"]))
            streams = asyncio.gather(*(_ask(client, url, messages, _TOKENS, user) for user, messages in crowd))
            while not (await asyncio.wait([streams], timeout=0.5))[0]:
                most = max(most, (await client.get(f"{proxy}/health")).json()["running"])
            streams.result()
            seconds = time.perf_counter() - start
            print(f"{args.streams} streams of {_TOKENS} tokens, {name}: {seconds:.1f} s; the proxy held {most} at once")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--requests", type=int, default=100)
    parser.add_argument("--streams", type=int, default=200)
    args = parser.parse_args()
    with started(["-m", uvicorn.__name__, "benchmarks.proxy:STAND_IN", "--log-level", "error"], "ready") as endpoint:
        direct = str(endpoint.http.base_url).rstrip("/")
        command = ["-c", "from canvas_core.cli import main; main()", "serve", "--reply-in", "user"]
        with started([*command, "--endpoint", f"{direct}/v1"], "ready") as proxy:
            before = sum(proxy.process.cpu_times()[:2])
            asyncio.run(_measure(direct, str(proxy.http.base_url).rstrip("/"), args))
            used, memory = sum(proxy.process.cpu_times()[:2]) - before, proxy.process.memory_info().rss / 1e6
            print(f"The proxy took {before:.1f} CPU seconds to start, {used:.1f} for this, and {memory:.0f} MB.")


if __name__ == "__main__":
    main()
