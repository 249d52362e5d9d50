"""Adds to the lexicons the words that parallel texts align, and measures the lexicons without a model.

    python -m benchmarks.lexicon align DATA
    python -m benchmarks.lexicon measure DATA --part test

DATA holds cmu_qa/, hinglish_top/ and dstc2/user_turns.jsonl. Only dev rows are aligned. A gloss counts as found if the
English counterpart has one of its words, so a synonym or another tense counts against it.
"""

import argparse
import json
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from canvas_core.data.cmu_qa import cmu_qa_rows
from canvas_core.data.hinglish_top import hinglish_top_rows
from canvas_core.methods.glosses import listed_glosses
from canvas_core.methods.lexicon import FOLDER, is_english, lexicon, lexicon_languages
from canvas_core.tagging import tag

FEWEST_TEXTS, LEAST_DICE = 3, 0.6


class Pair(NamedTuple):
    data: str
    language: str
    typed: str
    english: str


def pairs(data: Path, part: str) -> Iterator[Pair]:
    sets = {
        "cmu-qa": cmu_qa_rows({path.name: path for path in sorted((data / "cmu_qa").glob("*.json"))}),
        "hinglish-top": hinglish_top_rows({path.name: path for path in sorted((data / "hinglish_top").glob("*.tsv"))}),
    }
    for name, rows in sets.items():
        yield from (Pair(name, str(r.language), r.question, str(r.source_question)) for r in rows if r.split == part)
    for turn in map(json.loads, (data / "dstc2" / "user_turns.jsonl").read_bytes().splitlines()):
        if (zlib.crc32(turn["en"].encode()) % 2 == 0) == (part == "dev"):
            yield from (Pair("dstc2", code, text, turn["en"]) for code, text in turn.items() if code != "en" and text)


def words(text: str) -> set[str]:
    return set(re.findall("[a-z]{2,}", text.lower()))


def aligned(code: str, texts: list[Pair]) -> dict[str, list[str]]:
    """Pairs each unknown word with the English word, among those that nothing explains, that it most goes with."""
    known = lexicon(code)
    ours: Counter[str] = Counter()
    theirs: Counter[str] = Counter()
    both: dict[str, Counter[str]] = defaultdict(Counter)
    for pair in texts:
        typed = {word: known.english(word) for word in words(pair.typed)}
        left = words(pair.english) - typed.keys() - words(" ".join(filter(None, typed.values())))
        theirs.update(left)
        for word in (word for word, english in typed.items() if english is None and not is_english(word)):
            ours[word] += 1
            both[word].update(left)
    found = defaultdict(list)
    for word, met in sorted(both.items()):
        dice = {each: 2 * n / (ours[word] + theirs[each]) for each, n in sorted(met.items()) if n >= FEWEST_TEXTS}
        if dice and dice[best := max(dice, key=dice.__getitem__)] >= LEAST_DICE:
            found[best].append(word)
    return found


def align(data: Path) -> None:
    texts = list(pairs(data, "dev"))
    for code in lexicon_languages():
        (path := FOLDER / f"{code}.aligned").unlink(missing_ok=True)
        if found := aligned(code, [pair for pair in texts if pair.language == code]):
            path.write_text("".join(f"{word} = {' '.join(found[word])}\n" for word in sorted(found)), encoding="utf-8")


def measure(data: Path, part: str, most: int) -> None:
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for pair in pairs(data, part):
        if (count := counts[pair.data, pair.language])["texts"] < most:
            tagging = tag(pair.typed, target=pair.language)
            found, foreign = listed_glosses(tagging), [word for word in tagging.words if word.tag == "target"]
            worded = [words(each.text) for each in found if words(each.text)]
            count.update(
                texts=1,
                foreign=len(foreign),
                covered=sum(any(each.start <= word.start < each.end for each in found) for word in foreign),
                worded=len(worded),
                found=sum(bool(each & words(pair.english)) for each in worded),
            )
    print("| Set | Language | Texts | Its words glossed, % | Glosses found in the English, % |\n|---|---|---|---|---|")
    for (name, code), n in sorted(counts.items()):
        shares = f"{100 * n['covered'] / n['foreign']:.0f} | {100 * n['found'] / n['worded']:.0f}"
        print(f"| {name} | {code} | {n['texts']} | {shares} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", choices=("align", "measure"))
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", choices=("dev", "test"), default="dev")
    parser.add_argument("--most", type=int, default=400, help="Texts of each set and language.")
    args = parser.parse_args()
    align(args.data) if args.work == "align" else measure(args.data, args.part, args.most)


if __name__ == "__main__":
    main()
