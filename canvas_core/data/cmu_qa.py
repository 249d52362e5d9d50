"""The `cmu-qa` set: questions that people typed in romanised Hindi, Telugu and Tamil (Chandu et al. 2018).

The questions are the publisher's. Their English counterparts, answers, facts and topics are model-written, and are in
assets/cmu_qa by row id.
"""

import json
import tomllib
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from canvas_core.data.downloads import Publication
from canvas_core.data.rows import AS_WRITTEN, Row
from canvas_core.data_files import ASSETS
from canvas_core.tagging import language_code

PUBLICATION = Publication(
    name="cmu-qa",
    url="https://raw.githubusercontent.com/khyathiraghavi/code_switched_QA/3489317a587da66c92e44d5778b20e5461de695f",
    files={
        "code_mixed_qa_train.json": "43c1956921d630f174c6cdbf1d72b549f367a9cd2599a77254ae2c489ae282df",
        "code_mixed_qa_test_batch1_answers.json": "24525204db803456884643903736b7b42c8b7e853271df42b939ae3789bfd1eb",
        "code_mixed_qa_test_batch2_answers.json": "7c4d7b1a6d44747955728e024cefc1e42d59f59b67c08a0dde8ea2a281684167",
        "code_mixed_qa_test_batch3_answers.json": "e195f47a7140ebe2d38982c1bd5bb6366a00bc3c777c831c5a277e8ce7f53972",
    },
)


def cmu_qa_rows(files: Mapping[str, Path]) -> list[Row]:
    """Gives the rows of the publisher's `files` that are kept, with their additions."""
    published = (entry for path in files.values() for entry in json.loads(path.read_bytes())["questions"])
    typed = {entry["id"]: entry for entry in published}
    return [
        Row(
            id=str(number),
            question=" ".join(typed[number]["query"].split()),
            source_question=english,
            answers=tuple(asked["answers"]),
            language=language_code(typed[number]["language"]),
            condition=AS_WRITTEN,
            group=f"{topic}/{asked['fact']}",
            split=_topics()[topic]["split"],
            answer_type=asked["answer_type"],
        )
        for number, english, topic, asked in sorted(_kept(), key=lambda each: each[0])
        if number in typed
    ]


def splits() -> dict[int, str]:
    """Gives the split of every row that needs no passage, kept or left out, by the publisher's id."""
    kept = {number: _topics()[topic]["split"] for number, _, topic, _ in _kept()}
    left_out = ((table["split"], ids) for table in _topics().values() for ids in table.get("left_out", {}).values())
    return kept | {number: split for split, ids in left_out for number in ids}


def _kept() -> Iterator[tuple[int, str, str, dict[str, Any]]]:
    for topic, table in _topics().items():
        for asked in table["questions"]:
            yield from ((number, english, topic, asked) for english, ids in asked["english"].items() for number in ids)


@cache
def _topics() -> dict[str, Any]:
    return tomllib.loads((ASSETS / "cmu_qa" / "additions.toml").read_text(encoding="utf-8"))
