"""Counterparts that a question set lacks, translated by an endpoint and kept so that a resumed run has the same."""

import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import platformdirs

from canvas_core.backends.endpoint import Endpoint
from canvas_core.errors import InputError
from canvas_core.methods.translation_prompt import first_line, translation_request, translation_tokens
from canvas_core.request import MAX_TEXT_CHARS
from canvas_core.tagging import tag
from canvas_core.tasks.questions.data.faults import find_faults, usable_part
from canvas_core.tasks.questions.data.sets import QuestionSet, digest, group_of
from canvas_core.tasks.questions.format import DRAFTS, SOURCE, TARGET
from canvas_core.tasks.questions.rows import Row

log = logging.getLogger(__name__)

_BATCH = 64


def with_drafts(
    questions: QuestionSet, rows: Sequence[Row], source: str, endpoint: Endpoint, folder: Path
) -> QuestionSet:
    """`rows` are the study's. As in the paper, the target question is translated from the source question."""
    translator = _Translator(endpoint, _place(questions, folder))
    usable = [row for row in rows if usable_part(row, questions.faults.get(row.id, ()))]
    completed = {row.id: replace(row, group=group_of(row)) for row in usable if len(row.question) <= MAX_TEXT_CHARS}
    for name in (SOURCE, TARGET):
        wanted = {}
        for row in completed.values():
            if not getattr(row, f"{name}_question") and (language := source if name == SOURCE else _other(row, source)):
                wanted[row.id] = (row.source_question or row.question, language)
        for row_id, text in zip(wanted, translator.translated(list(wanted.values())), strict=True):
            row = completed[row_id]
            if text and name == SOURCE:
                completed[row_id] = replace(row, source_question=text, drafted=(name,))
            elif text:
                completed[row_id] = replace(row, target_question=text, drafted=(*row.drafted, name))
        if wanted:
            made = sum(name in row.drafted for row in completed.values())
            log.info("Drafted %s of %s missing %s questions.", f"{made:,}", f"{len(wanted):,}", name)
    # A draft can have the faults of any counterpart.
    mistranslated = {row_id for row_id, faults in questions.faults.items() if "wrong-language" in faults}
    faults = find_faults([completed.get(row.id, row) for row in questions.rows], source, mistranslated)
    return replace(questions, completed={**questions.completed, **completed}, faults=faults)


def _other(row: Row, source: str) -> str | None:
    language = row.language or tag(row.question, source).target
    return None if language in ("und", source) else language


def _place(questions: QuestionSet, folder: Path) -> Path:
    """A translation of text that a run may not hold stays out of its folder too."""
    if questions.stores_text:
        return folder / DRAFTS
    return platformdirs.user_cache_path("canvas-lab") / "drafts" / f"{digest([str(folder.resolve())])[:32]}.jsonl"


class _Translator:
    def __init__(self, endpoint: Endpoint, path: Path) -> None:
        self._endpoint, self._path = endpoint, path

    def translated(self, wanted: Sequence[tuple[str, str]]) -> list[str]:
        """Each text in its language, or "" where the reply was empty or cut off. Nothing is asked twice."""
        try:
            known = self._stored()
            new = [each for each in dict.fromkeys(wanted) if self._key(each) not in known]
            for start in range(0, len(new), _BATCH):
                log.info("Drafting with %s: %s of %s.", self._endpoint.model, f"{start:,}", f"{len(new):,}")
                known |= self._store(self._asked(new[start : start + _BATCH]))
        except OSError as error:
            raise InputError(f"Cannot keep the drafts in {self._path}: {error.strerror}.") from None
        return [known[self._key(each)] for each in wanted]

    def _key(self, wanted: tuple[str, str]) -> str:
        return digest([self._endpoint.model, *wanted])[:32]

    def _asked(self, batch: Sequence[tuple[str, str]]) -> dict[str, str]:
        requests = (translation_request(*each) for each in batch)
        chats = [[{"role": "system", "content": role}, {"role": "user", "content": task}] for role, task in requests]
        room = max(translation_tokens(text) for text, _ in batch)
        drafts = {}
        for each, reply in zip(batch, self._endpoint.replies(chats, room), strict=True):
            whole = reply.finish == "stop" or "\n" in reply.text
            text = first_line(reply.text)
            drafts[self._key(each)] = text if whole and len(text) <= MAX_TEXT_CHARS else ""
        return drafts

    def _stored(self) -> dict[str, str]:
        known: dict[str, str] = {}
        for line in self._path.read_bytes().splitlines() if self._path.exists() else ():
            with suppress(ValueError, KeyError, TypeError):  # cut off by a kill, before any row used it
                draft = json.loads(line)
                known[draft["key"]] = str(draft["text"])
        return known

    def _store(self, drafts: dict[str, str]) -> dict[str, str]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        lines = (json.dumps({"key": key, "text": text}, ensure_ascii=False) for key, text in drafts.items())
        with self._path.open("a", encoding="utf-8") as file:
            # The line break comes first, to close a line that was cut off.
            file.write("\n" * bool(file.tell()) + "\n".join(lines))
        return drafts
