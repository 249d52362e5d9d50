"""The texts on which benchmarks.tagger measures romanised languages, and the word counts that are fitted on them.

    python -m benchmarks.romanised DATA    # writes assets/tagging/romanised/*.counts

Only tuning halves are counted, and nothing from CMU QA. Hindi needs no counts.
"""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import typer

from canvas_core.data import cmu_qa
from canvas_core.tagging import language_name
from canvas_core.tagging.lexicon import keys_of, lexicon
from canvas_core.tagging.romanised import FOLDER

FITTED_ON = ("DSTC2", "DravidianCodeMix", "ICON")
ENGLISH = 2e-7  # a word that is this frequent in English is not counted, which leaves out most names too


class Texts(NamedTuple):
    language: str
    source: str
    tuning: Sequence[str]
    held_out: Sequence[str]


def json_lines(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def halved(language: str, source: str, texts: Sequence[str]) -> Texts:
    distinct = list(dict.fromkeys(texts))
    return Texts(language, source, distinct[::2], distinct[1::2])


def model_written(table: str) -> dict[str, list[str]]:
    tables = tomllib.loads(Path(__file__).with_name("tagger_texts.toml").read_text(encoding="utf-8"))
    return {name: lines.strip().split("\n") for name, lines in tables[table].items()}


def romanised_texts(data: Path) -> Iterator[Texts]:
    turns = json_lines(data / "dstc2" / "user_turns.jsonl")
    for code in ("hi", "bn", "gu", "ta"):
        # A turn that its translator left in English has no language to find.
        translated = [turn[code] for turn in turns if set(turn[code].lower().split()) - set(turn["en"].split())]
        yield halved(code, "DSTC2", translated)
    comments = json_lines(data / "romanised" / "comments.jsonl")
    for code in ("ta", "ml", "kn"):
        yield halved(code, "DravidianCodeMix", [row["text"] for row in comments if row["language"] == code])
    posts = json_lines(data / "lid" / "te-en.jsonl")
    tuning, held_out = (
        [" ".join(post["words"]) for post in half if "tgt" in post["labels"]] for half in (posts[::2], posts[1::2])
    )
    yield Texts("te", "ICON", tuning, held_out)
    questions = [
        row for path in sorted((data / "cmu_qa").glob("*.json")) for row in json.loads(path.read_bytes())["questions"]
    ]
    splits = cmu_qa.splits()
    for code in ("hi", "ta", "te"):
        rows = [row for row in questions if row["language"] == language_name(code)]
        dev, test = ([row["query"] for row in rows if splits.get(row["id"]) == split] for split in ("dev", "test"))
        yield Texts(code, "CMU QA", dev, test)
    for code, lines in model_written("romanised").items():
        yield halved(code, "model-written", lines)


def word_counts(texts: Sequence[str]) -> Counter[str]:
    """Counts the words that are not English, once for each text. Stretched letters are cut to two."""
    counts = Counter(
        word
        for text in texts
        for word in set(re.findall(r"\b[a-z]{3,20}\b", re.sub(r"(.)\1{2,}", r"\1", text.lower())))
    )
    english = lexicon("en", "Latin").frequencies.of(keys_of(list(counts)))
    return Counter({word: counts[word] for word, frequency in zip(counts, english, strict=True) if frequency < ENGLISH})


def main(data: Path) -> None:
    texts: dict[str, list[str]] = {}
    for found in romanised_texts(data):
        if found.source in FITTED_ON and found.language != "hi":
            texts.setdefault(found.language, []).extend(found.tuning)
    for code, some in texts.items():
        counts = sorted(word_counts(some).items(), key=lambda item: (-item[1], item[0]))
        (FOLDER / f"{code}.counts").write_text("".join(f"{word} {count}\n" for word, count in counts), encoding="utf-8")
        print(f"{code}: {len(counts):,} words from {len(some):,} texts")


if __name__ == "__main__":
    typer.run(main)
