"""How often `canvas serve --reply-in user` answers in the wrong language, against the plain model and a system prompt.

    python -m benchmarks.reply_in run LCB CROSSTURN replies.jsonl --part test --count 120 [--seconds 200]
    python -m benchmarks.reply_in report replies.jsonl

LCB is a clone of for-ai/language-confusion, and CROSSTURN is as for `canvas crossturn run --data`. The same `run`
resumes. The replies are judged against the language that the data names, never the one that the server detected.
"""

import argparse
import csv
import json
import random
import time
import zlib
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from canvas_core import Lab, load_method
from canvas_core.conversation.turns import SYSTEM_PROMPT, Turn
from canvas_core.measures.fidelity import given_language, judge_reply
from canvas_core.reports.statistics import change_interval, share_interval
from canvas_core.serving.completion_request import CompletionRequest
from canvas_core.serving.replier import Replier
from canvas_core.serving.reply_in import Cue
from canvas_core.tasks.crossturn.conversations import load_conversations

DEFAULT_MODEL = "ibm-granite/granite-3.3-2b-instruct"
TASKS = ("monolingual", "crosslingual", "cross-turn")
PLAIN, SYSTEM, REPLY_IN = "plain", "system", "reply-in"
# So that a CPU can read them. In bytes, which say about as much in every script.
LONGEST_MESSAGE_BYTES, EARLIER_TURN_BYTES = 200, 160
_PROMPTS_AT_ONCE = 6
_COPIED_CHARACTERS = 20


class Item(NamedTuple):
    id: str
    group: str  # items that are one prompt in several languages or wordings
    task: str
    language: str
    turns: tuple[Turn, ...]


class NoteOnly(Replier):
    def cue(self, turns: Sequence[Turn]) -> Cue:
        return Cue(super().cue(turns).note)


class NoBan(Replier):
    def cue(self, turns: Sequence[Turn]) -> Cue:
        return super().cue(turns)._replace(banned=None)


def arms_of(lab: Lab) -> dict[str, Replier]:
    """REPLY_IN is `--reply-in user --method canvas`. The last four take it apart."""
    canvas, plain = load_method("canvas"), Replier(lab, today=False)
    return {
        PLAIN: plain,
        SYSTEM: plain,
        REPLY_IN: Replier(lab, canvas, reply_in="user", today=False),
        "no-method": Replier(lab, reply_in="user", today=False),
        "note-only": NoteOnly(lab, reply_in="user", today=False),
        "no-ban": NoBan(lab, reply_in="user", today=False),
        "canvas-only": Replier(lab, canvas, today=False),
    }


def _prompts(lcb: Path, task: str) -> Iterator[Item]:
    for path in sorted((lcb / "test_sets" / task).glob("*/*.csv")):
        with path.open(encoding="utf-8", newline="") as file:
            for index, row in enumerate(csv.DictReader(file)):
                # A cross-lingual prompt comes in three wordings.
                group = f"{task}/{path.parent.name}/{index // 3 if task == 'crosslingual' else index}"
                name = f"{task}/{path.parent.name}/{path.stem}/{index}"
                yield Item(name, group, task, row["language"], (Turn("user", row["prompt"]),))


def _conversations(data: str) -> Iterator[Item]:
    """The last exchange, cut short, and a query in another language."""
    for name, conversation in sorted(load_conversations(data).items.items()):
        for condition in sorted(conversation.conditions):
            turns = conversation.turns(condition) if condition.family in ("en_to_x", "x_to_en") else None
            if turns and [turn.role for turn in turns[-3:]] == ["user", "assistant", "user"]:
                earlier = [Turn(turn.role, _cut(turn.content)) for turn in turns[-3:-1]]
                query = Turn("user", turns[-1].content)
                yield Item(f"{name}/{condition.name}", name, "cross-turn", condition.query, (*earlier, query))


def _cut(text: str) -> str:
    kept = text.encode()[:EARLIER_TURN_BYTES].decode(errors="ignore")
    return text if kept == text else f"{kept}…"


def sample(lcb: Path, crossturn: str, part: str) -> Iterator[Item]:
    """The tasks take turns, and within each the languages, so that any first stretch is a fair sample."""
    by_task = []
    for items in (_prompts(lcb, TASKS[0]), _prompts(lcb, TASKS[1]), _conversations(crossturn)):
        usable = [
            item
            for item in items
            if len(item.turns[-1].content.encode()) <= LONGEST_MESSAGE_BYTES
            and (zlib.crc32(item.group.encode()) % 4 == 0) == (part == "dev")
        ]
        random.Random(0).shuffle(usable)
        kinds: dict[str, list[Item]] = {}
        for item in usable:
            kinds.setdefault(item.id.rpartition("/")[2] if item.turns[1:] else item.language, []).append(item)
        by_task.append(_in_turn(list(kinds.values())))
    return iter(_in_turn(by_task))


def _in_turn(lists: list[list[Item]]) -> list[Item]:
    return [item for each in zip_longest(*lists) for item in each if item]


def _answer(arms: dict[str, Replier], items: Sequence[Item], tokens: int) -> list[dict[str, str]]:
    """Through the server's own code, all in one shared decode."""
    streams = {}
    for name, replier in arms.items():
        system = [Turn("system", SYSTEM_PROMPT)] if name == SYSTEM else []
        for index, item in enumerate(items):
            request = CompletionRequest(messages=[*system, *item.turns], max_tokens=tokens, temperature=0)
            streams[index, name] = replier.stream(replier.prepare(request))
    replies: list[dict[str, str]] = [{} for _ in items]
    while streams:
        for (index, name), stream in list(streams.items()):
            if (reply := next(stream)).finish:
                replies[index][name] = reply.text
                streams.pop((index, name)).close()
    return replies


def _rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []


def run(args: argparse.Namespace) -> None:
    started, rows = time.monotonic(), _rows(args.out)
    settings = {name: getattr(args, name) for name in ("model", "quantize", "part", "tokens", "arms")}
    if rows and rows[0]["settings"] != settings:
        raise SystemExit(f"{args.out} was begun with {rows[0]['settings']}. Give those, or another file.")
    done = {row["id"] for row in rows}
    items = [item for item in islice(sample(args.lcb, args.crossturn, args.part), args.count) if item.id not in done]
    if not items:
        return
    lab = Lab.load(args.model, quantize=args.quantize)
    lab.network.finish_packing()
    arms = {name: replier for name, replier in arms_of(lab).items() if name in args.arms}
    for first in range(0, len(items), _PROMPTS_AT_ONCE):
        print(f"{len(done) + first} prompts after {time.monotonic() - started:.0f} s", flush=True)
        if first and time.monotonic() - started > args.seconds:
            return
        batch = items[first : first + _PROMPTS_AT_ONCE]
        for item, replies in zip(batch, _answer(arms, batch, args.tokens), strict=True):
            row = item._asdict() | {"replies": replies, "settings": settings}
            with args.out.open("a", encoding="utf-8") as file:
                print(json.dumps(row, ensure_ascii=False), file=file)


def report(args: argparse.Namespace) -> None:
    if not (rows := _rows(args.out)):
        raise SystemExit(f"{args.out} has no replies.")
    print(rows[0]["settings"])
    for task in (*TASKS, "all"):
        chosen = [row for row in rows if task in (row["task"], "all")]
        groups = [row["group"] for row in chosen]
        print(f"\n{task}: {len(chosen)} prompts. Wrong replies in percent, with 95% intervals")
        verdicts = {
            arm: [judge_reply(row["replies"][arm], given_language(row["language"])).right for row in chosen]
            for arm in rows[0]["settings"]["arms"]
            if chosen
        }
        wrong = {arm: [right is False for right in each] for arm, each in verdicts.items()}
        for arm, each in wrong.items():
            share = "{:5.1f} ({:.1f} to {:.1f})".format(*share_interval(each, groups))
            copies = sum(_copies(row["replies"][arm], row["turns"][-1][1]) for row in chosen)
            line = f"  {arm:13} {sum(each):3} {share:22} {verdicts[arm].count(None)} unclear, {copies} copy the message"
            if SYSTEM in wrong and arm not in (PLAIN, SYSTEM):
                changes = [100 * (ours - theirs) for ours, theirs in zip(each, wrong[SYSTEM], strict=True)]
                line += "; against system {:+.1f} ({:+.1f} to {:+.1f})".format(*change_interval(changes, groups))
                line += f", {changes.count(-100)} fixed and {changes.count(100)} broken"
            print(line)


def _copies(reply: str, message: str) -> bool:
    """A copy is in the right language, but is no answer."""
    return len(opening := reply.strip()[:_COPIED_CHARACTERS]) == _COPIED_CHARACTERS and message.startswith(opening)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    running, reporting = commands.add_parser("run"), commands.add_parser("report")
    running.add_argument("lcb", type=Path)
    running.add_argument("crossturn")
    running.add_argument("--model", default=DEFAULT_MODEL)
    running.add_argument("--quantize", default="none")
    running.add_argument("--part", choices=("dev", "test"), default="dev")
    running.add_argument("--count", type=int, default=120)
    running.add_argument("--tokens", type=int, default=24)
    running.add_argument("--arms", nargs="+", default=[PLAIN, SYSTEM, REPLY_IN], help="See arms_of.")
    running.add_argument("--seconds", type=float, default=float("inf"), help="Begin no more prompts after this long.")
    for command, work in ((running, run), (reporting, report)):
        command.add_argument("out", type=Path)
        command.set_defaults(work=work)
    args = parser.parse_args()
    args.work(args)


if __name__ == "__main__":
    main()
