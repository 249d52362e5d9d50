"""How often `canvas serve --reply-in user` answers in the wrong language, against the plain model and a system prompt.

    python -m benchmarks.reply_in run DATA replies.jsonl --part test --count 80
    python -m benchmarks.reply_in report DATA replies.jsonl --part test --count 80

DATA holds lcb/ (a clone of for-ai/language-confusion), ola/messages.jsonl, cmu_qa/ and hinglish_top/. A reply is stored
under the prompt and the settings that made it, so `run` resumes, and writes again only what a new cue changes.
The arm `note` is a stream, and `checked` a whole reply, with the check and the second try. Replies are judged against
the language that the data names, never the one that the server read.
"""

import argparse
import csv
import hashlib
import json
import random
import time
import zlib
from collections.abc import Generator, Iterable, Iterator, Sequence
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from benchmarks.reply_language import ola_part
from canvas_core import Lab
from canvas_core.conversation.turns import SYSTEM_PROMPT, Turn
from canvas_core.data import cmu_qa
from canvas_core.measures.fidelity import judge_reply
from canvas_core.reports.statistics import Estimate, change_interval, share_interval
from canvas_core.serving.completion_request import CompletionRequest
from canvas_core.serving.replier import Replier, Reply
from canvas_core.serving.reply_in import first_note, second_note
from canvas_core.tagging.wanted import Wanted, given_language, wanted_language
from canvas_core.tasks.crossturn.conversations import load_conversations
from canvas_core.tasks.crossturn.measures import gives_answer

DEFAULT_MODEL = "ibm-granite/granite-3.3-2b-instruct"
ARMS = PLAIN, SYSTEM, NOTE, CHECKED = "plain", "system", "note", "checked"
# So that a CPU can read them. In bytes, which say about as much in every script.
LONGEST_MESSAGE_BYTES = 500
_REPLIES_AT_ONCE = 32
_COPIED_CHARACTERS = 20
_ROMANISED = {"Hindi": "hi-Latn", "Telugu": "te-Latn", "Tamil": "ta-Latn"}


Turns = tuple[Turn, ...]


class Item(NamedTuple):
    kind: str  # within its set
    group: str  # items that are one prompt in several languages or wordings
    language: str
    turns: Turns
    facts: tuple[str, ...] = ()  # a right reply holds one


def _ola(data: Path, part: str) -> Iterator[Item]:
    for row in map(json.loads, (data / "ola" / "messages.jsonl").read_bytes().splitlines()):
        if ola_part(row) == part:
            yield Item(row["kind"], row["message"], row["wanted"], (Turn("user", row["message"]),))


def _lcb(data: Path, part: str) -> Iterator[Item]:
    for path in sorted((data / "lcb" / "test_sets").glob("*/*/*.csv")):
        task, source = path.parts[-3:-1]
        with path.open(encoding="utf-8", newline="") as file:
            for index, row in enumerate(csv.DictReader(file)):
                # A cross-lingual prompt comes in three wordings.
                if _is_in(part, group := f"{task}/{source}/{index // 3 if task == 'crosslingual' else index}"):
                    yield Item(task, group, row["language"], (Turn("user", row["prompt"]),))


def _romanised(data: Path, part: str) -> Iterator[Item]:
    splits = cmu_qa.splits()
    for path in sorted((data / "cmu_qa").glob("*.json")):
        for row in json.loads(path.read_bytes())["questions"]:
            if splits.get(row["id"]) == part:
                language = _ROMANISED[row["language"]]
                kind = "Hindi questions" if language == "hi-Latn" else "Telugu, Tamil questions"
                yield Item(
                    kind, row["answer"].strip().lower(), language, (Turn("user", row["query"]),), (row["answer"],)
                )
    with (data / "hinglish_top" / f"{'validation' if part == 'dev' else 'test'}.tsv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
            yield Item("Hindi requests", row["en_query"], "hi-Latn", (Turn("user", row["cs_query"]),))


def _recall(_: Path, part: str) -> Iterator[Item]:
    for name, conversation in sorted(load_conversations("recall-dev" if part == "dev" else "recall").items.items()):
        for condition in sorted(conversation.conditions):
            if condition.family in ("en_to_x", "x_to_en") and (turns := conversation.turns(condition)):
                kind = "to English" if condition.query == "en" else "from English"
                yield Item(kind, name, condition.query, turns, tuple(sorted(conversation.accepted)))


SETS = {"ola": _ola, "lcb": _lcb, "romanised": _romanised, "recall": _recall}


def _is_in(part: str, group: str) -> bool:
    return (zlib.crc32(group.encode()) % 2 == 0) == (part == "dev")


def sample(data: Path, part: str) -> list[tuple[str, Item]]:
    """The sets take turns, and within each its kinds, so that any first stretch is a balanced sample."""
    by_set = []
    for name, items in SETS.items():
        usable = [item for item in items(data, part) if len(item.turns[-1].content.encode()) <= LONGEST_MESSAGE_BYTES]
        random.Random(0).shuffle(usable)
        kinds = sorted({item.kind for item in usable})
        by_set.append(_in_turn([(name, item) for item in usable if item.kind == kind] for kind in kinds))
    return _in_turn(by_set)


def _in_turn(lists: Iterable[list[tuple[str, Item]]]) -> list[tuple[str, Item]]:
    return [item for each in zip_longest(*lists) for item in each if item]


class Replies:
    """The stored replies of one model with one set of settings."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._path, self._settings = args.out, [args.model, args.quantize, args.tokens]
        lines = self._path.read_bytes().splitlines() if self._path.exists() else []
        self._texts = {row["key"]: row["reply"] for row in map(json.loads, lines)}

    def get(self, asked: Turns) -> str | None:
        return self._texts.get(self._key(asked))

    def add(self, asked: Turns, reply: str) -> None:
        self._texts[key := self._key(asked)] = reply
        with self._path.open("a", encoding="utf-8") as file:
            print(json.dumps({"key": key, "reply": reply}, ensure_ascii=False), file=file)

    def _key(self, asked: Turns) -> str:
        prompt = [[turn.role, turn.content] for turn in asked]
        return hashlib.sha256(json.dumps([self._settings, prompt]).encode()).hexdigest()


_wanted = cache(wanted_language)


def asked_by(arm: str, turns: Turns, replies: Replies) -> Turns:
    """Gives the prompt whose reply an arm ends with, or the next that it needs."""
    if arm in (PLAIN, SYSTEM) or not (wanted := _wanted(turns)):
        return (Turn("system", SYSTEM_PROMPT), *turns) if arm == SYSTEM else turns
    first, second = (
        (*turns[:-1], Turn("user", turns[-1].content + note(wanted))) for note in (first_note, second_note)
    )
    if arm == NOTE or _is_right(replies.get(first), wanted) is not False:
        return first
    return second if replies.get(second) is None or _is_right(replies.get(second), wanted) else first


@cache
def _is_right(reply: str | None, wanted: Wanted) -> bool | None:
    return judge_reply(reply, wanted).right if reply else None


def run(args: argparse.Namespace) -> None:
    """Writes the missing replies in order, through the server's own code, many in one shared decode."""
    items, replies = sample(args.data, args.part)[: args.count], Replies(args)
    lab = Lab.load(args.model, quantize=args.quantize)
    lab.network.finish_packing()
    replier, written = Replier(lab, today=False), 0
    streams: dict[Turns, Generator[Reply, None, None]] = {}
    while True:
        for asked in (asked_by(arm, item.turns, replies) for _, item in items for arm in args.arms):
            if len(streams) == _REPLIES_AT_ONCE or time.process_time() > args.seconds:
                break
            if asked not in streams and replies.get(asked) is None:
                request = CompletionRequest(messages=list(asked), max_tokens=args.tokens, temperature=0)
                streams[asked] = replier.stream(replier.prepare(request))
        if not streams:
            return
        for asked, stream in list(streams.items()):
            if (reply := next(stream)).finish:
                streams.pop(asked).close()
                replies.add(asked, reply.text)
                written += reply.tokens
                print(f"{written:,} tokens after {time.process_time():.0f} CPU seconds", flush=True)


def report(args: argparse.Namespace) -> None:
    replies, rows = Replies(args), []
    for name, item in sample(args.data, args.part)[: args.count]:
        texts = {
            arm: text for arm in args.arms if (text := replies.get(asked_by(arm, item.turns, replies))) is not None
        }
        if len(texts) < len(args.arms):
            break  # Short replies are done first, so what follows a gap is no fair sample.
        rows.append((name, item, texts))
    if not rows:
        raise SystemExit(f"{args.out} has no replies for these settings.")
    for name in SETS:
        _print_part(name, [row[1:] for row in rows if row[0] == name])
        for kind in sorted({item.kind for own, item, _ in rows if own == name}) if args.kinds else ():
            _print_part(f"{name}, {kind}", [row[1:] for row in rows if (row[0], row[1].kind) == (name, kind)])
    _print_part("all but romanised", [row[1:] for row in rows if row[0] != "romanised"])
    _print_part("all", [row[1:] for row in rows])


def _print_part(name: str, rows: Sequence[tuple[Item, dict[str, str]]]) -> None:
    print(f"\n{name}: {len(rows)} prompts. Wrong-language replies, and their percent with a 95% interval")
    arms, groups = list(rows[0][1]) if rows else [], [item.group for item, _ in rows]
    right = {
        arm: [judge_reply(texts[arm], given_language(item.language)).right for item, texts in rows] for arm in arms
    }
    wrong = {arm: [each is False for each in right[arm]] for arm in arms}
    peer = min((arm for arm in arms if arm in (PLAIN, SYSTEM)), key=lambda arm: sum(wrong[arm]), default=None)
    for arm in arms:
        share = _shown(share_interval(wrong[arm], groups), "5.1f")
        copies = sum(_copies(texts[arm], item.turns[-1].content) for item, texts in rows)
        line = f"  {arm:9} {sum(wrong[arm]):3} {share:22} {right[arm].count(None)} unclear, {copies} copy the message"
        if facts := [gives_answer(texts[arm], item.facts, item.language[:2]) for item, texts in rows if item.facts]:
            line += f", {sum(facts)} of {len(facts)} facts"
        if peer and arm not in (PLAIN, SYSTEM):
            changes = [100 * (ours - theirs) for ours, theirs in zip(wrong[arm], wrong[peer], strict=True)]
            line += f"; against {peer} {_shown(change_interval(changes, groups), '+.1f')}"
            line += f", {changes.count(-100)} fixed and {changes.count(100)} broken"
        print(line)


def _shown(estimate: Estimate, style: str) -> str:
    interval = "" if estimate.low is None else f" ({estimate.low:{style}} to {estimate.high:{style}})"
    return f"{estimate.value:{style}}{interval}"


def _copies(reply: str, message: str) -> bool:
    """A copy is in the right language, but is no answer."""
    return len(opening := reply.strip()[:_COPIED_CHARACTERS]) == _COPIED_CHARACTERS and message.startswith(opening)


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", choices=("run", "report"))
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--quantize", default="int8")
    parser.add_argument("--part", choices=("dev", "test"), default="dev")
    parser.add_argument("--count", type=int, default=80)
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=list(ARMS))
    parser.add_argument("--seconds", type=float, default=float("inf"), help="Begin no reply after this much CPU time.")
    parser.add_argument("--kinds", action="store_true", help="Also report each kind of prompt within a set.")
    args = parser.parse_args(words)
    (run if args.work == "run" else report)(args)


if __name__ == "__main__":
    main()
