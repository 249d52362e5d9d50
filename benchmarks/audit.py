"""The audit's figures in docs/chatbots.md. DATA is a folder of public data that is not in this repository.

    python -m benchmarks.audit agreement DATA   # lcb/outputs/*.csv against lcb/reference.csv
    python -m benchmarks.audit mixing DATA      # lid/*.jsonl
    python -m benchmarks.audit speed DATA       # the whole command in a new process
    python -m benchmarks.audit memory --lines 10000 --lines 1000000

The exit code is 1 if a target is missed.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import cycle, islice
from pathlib import Path
from string import ascii_lowercase
from typing import Annotated, Any

import typer

from benchmarks.reply_language import lines_of, prompts_of, rows_of
from benchmarks.tagger import Report, halves, percent
from canvas_core import tag
from canvas_core.audit.report import Summary
from canvas_core.audit.runner import audit_log
from canvas_core.data_files import ASSETS
from canvas_core.tagging.prose import split_prose
from canvas_core.tagging.reader import MIXED_SHARE, read

WITHIN_POINTS, REPLIES_A_SECOND, MEMORY_GROWTH = 2.0, 500, 1.2
_CANVAS = [sys.executable, "-c", "from canvas_core.cli import main; main()"]

app = typer.Typer(add_completion=False)


def benchmark_rates(outputs: Path) -> dict[str, Summary]:
    """One model's figures, by task."""
    return audit_log(outputs, by="task", examples=0).by_group


def reference_rates(folder: Path) -> dict[tuple[str, str, str], tuple[float, float | None]]:
    """The line and the word pass rate by model, task and language."""
    return {
        (row["model"], row["task"], row["language"]): (float(row["lpr"]), float(row["wpr"]) if row["wpr"] else None)
        for row in rows_of(folder / "reference.csv")
    }


@app.command()
def agreement(data: Path) -> None:
    report, reference = Report(), reference_rates(data / "lcb")
    report.table("Model", "Task", "By line", "Reference", "Gap", "Languages over 2 apart", "By word", "Reference")
    for outputs in sorted((data / "lcb" / "outputs").glob("*.csv")):
        for task, ours in benchmark_rates(outputs).items():
            by_line, by_word = reference[outputs.stem, task, "all"]
            gaps = {
                code: (each.line_pass_rate or 0) - reference[outputs.stem, task, code][0]
                for code, each in ours.by_language.items()
            }
            apart = ", ".join(f"{code} {gap:+.1f}" for code, gap in sorted(gaps.items()) if abs(gap) > WITHIN_POINTS)
            gap = report.held_to((ours.mean_line_pass_rate or 0) - by_line, least=-WITHIN_POINTS, most=WITHIN_POINTS)
            report.row(
                outputs.stem, task, ours.mean_line_pass_rate, by_line, gap, apart, ours.mean_word_pass_rate, by_word
            )
    raise typer.Exit(int(report.misses > 0))


@app.command()
def mixing(data: Path) -> None:
    report = Report()
    report.table(
        "Held-out posts", "n", "Mixed by their labels, %", "By the audit, %", "Same verdict, %", "With `tag`, %"
    )
    for code in ("es", "de", "id", "hi"):
        posts = [
            post
            for post in halves(lines_of(data / "lid" / f"{code}-en.jsonl"))[1]
            if {"src", "tgt"} & {*post["labels"]}
        ]
        labelled = [_is_mixed(post["labels"], "src", "tgt") for post in posts]
        texts = [" ".join(post["words"]) for post in posts]
        ours = [read(split_prose(text)[0]).mixed_with is not None for text in texts]
        tagged = [_is_mixed([word.tag for word in tag(text).words], "source", "target") for text in texts]
        same = (
            percent(list(zip(labelled, each, strict=True)), lambda pair: pair[0] == pair[1]) for each in (ours, tagged)
        )
        report.row(code, len(posts), percent(labelled, bool), percent(ours, bool), *same)


@app.command()
def speed(data: Path) -> None:
    """CPU time, with start-up and the loading of the word lists."""
    report = Report()
    replies = [row for path in sorted((data / "lcb" / "outputs").glob("*.csv")) for row in rows_of(path)]
    asked = {code: cycle(texts) for code, texts in _prompts_by_language(data).items()}
    posts = [" ".join(post["words"]) for post in lines_of(data / "lid" / "hi-en.jsonl")]
    logs = {
        "The benchmark's replies, with `language`": [_pick(row, "language", "completion") for row in replies],
        "The same, each after one of its prompts": [
            _chat(next(asked[row["language"]]), row["completion"]) for row in replies
        ],
        "300 Hinglish posts, in turn as message and reply": [
            _chat(*pair) for pair in islice(zip(*[cycle(posts)] * 2, strict=False), 10_000)
        ],
    }
    report.table("Log", "Replies", "Replies a second", "Peak memory, MB")
    for name, records in logs.items():
        count, seconds, megabytes = _measured(records)
        report.row(name, f"{count:,}", report.held_to(count / seconds, least=REPLIES_A_SECOND), megabytes)
    raise typer.Exit(int(report.misses > 0))


@app.command()
def memory(lines: Annotated[list[int], typer.Option(help="A size of log. Repeatable.")]) -> None:
    """The example's last exchanges over and over, each with a word never seen before, and every output written."""
    report, peaks = Report(), []
    report.table("Lines", "Replies a second", "Peak memory, MB")
    for size in sorted(lines):
        count, seconds, megabytes = _measured(islice(_endless_log(), size), with_files=True)
        peaks.append(megabytes)
        report.row(f"{size:,}", count / seconds, report.held_to(megabytes, most=MEMORY_GROWTH * peaks[0]))
    raise typer.Exit(int(report.misses > 0))


def _endless_log() -> Iterator[dict[str, Any]]:
    words = random.Random(0)
    for record in cycle(lines_of(ASSETS / "chat_log.jsonl")):
        message, reply = (turn["content"] for turn in record["messages"][-2:])
        yield _chat(message, f"{reply} X{''.join(words.choices(ascii_lowercase, k=8))}")


def _measured(records: Iterable[dict[str, Any]], *, with_files: bool = False) -> tuple[int, float, float]:
    """The command's replies, CPU seconds and peak megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        with (log := Path(folder) / "log.jsonl").open("w", encoding="utf-8") as file:
            file.writelines(f"{json.dumps(record, ensure_ascii=False)}\n" for record in records)
        files = ["--csv", folder, "--html", f"{folder}/report.html"] * with_files
        environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        with subprocess.Popen(
            [*_CANVAS, "audit", log, "--json", *files], stdout=subprocess.PIPE, env=environment
        ) as run:
            printed = json.load(run.stdout) if run.stdout else {}
            usage = os.wait4(run.pid, 0)[2]
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return printed["overall"]["replies"], usage.ru_utime + usage.ru_stime, megabytes


def _is_mixed(labels: list[str], first: str, second: str) -> bool:
    counts = Counter(labels)
    return 0 < min(counts[first], counts[second]) >= MIXED_SHARE * (counts[first] + counts[second])


def _prompts_by_language(data: Path) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for row in prompts_of(data, "monolingual") + prompts_of(data, "crosslingual"):
        found.setdefault(row["language"], []).append(row["prompt"])
    return found


def _chat(message: str, reply: str) -> dict[str, Any]:
    return {"messages": [{"role": "user", "content": message}, {"role": "assistant", "content": reply}]}


def _pick(row: dict[str, str], *keys: str) -> dict[str, Any]:
    return {key: row[key] for key in keys}


if __name__ == "__main__":
    app()
