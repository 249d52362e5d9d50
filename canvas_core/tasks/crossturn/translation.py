"""Adding a language to a set of conversations: translated turn by turn, then verified and corrected by a judge.

The judge's prompts are the cross-turn paper's (Appendix A.4).
"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from canvas_core.conversation.turns import Turn, spoken
from canvas_core.errors import InputError
from canvas_core.files import nfc
from canvas_core.measures.reply_language import reply_language
from canvas_core.mixing.journal import Journal, key_of
from canvas_core.mixing.translator import Translator
from canvas_core.reports.table import Report, keys, number, table
from canvas_core.study.endpoint import Endpoint, system_and_user
from canvas_core.study.runner import Step
from canvas_core.tagging import language_name
from canvas_core.tagging.catalogue import language
from canvas_core.tasks.crossturn.conditions import Condition
from canvas_core.tasks.crossturn.conversations import (
    MAX_CHARACTERS,
    Conversations,
    Parallel,
    in_seeded_order,
    line_of,
    load_conversations,
)

SYSTEM_PROMPT = (
    "You are a translation quality assessor. Compare an original {source_language} conversation with its translation "
    "and assess whether the translation accurately conveys the original meaning. **CRITICAL:** The translation must "
    "match exactly what the original says, word-for-word. Do NOT correct inconsistencies or errors in the original "
    "text — translate them literally as written."
)
USER_PROMPT = """Compare the original {source_language} conversation with its {target_language} translation. \
Assess whether each turn accurately conveys the original meaning. Focus on:

- Entity accuracy (names, places, activities, objects)
- Numerical accuracy (dates, times, quantities)
- Constraint compliance (formatting requirements)
- Semantic fidelity (meaning preservation)

Output JSON:
{{
  "accurate": <true|false>,
  "issues": [{{"turn": <n>, "description": "<what is wrong>", "original": "<text>", "translated": "<text>", \
"corrected": "<text>"}}],
  "corrected_conversation": [{{"role": "user", "content": "<content>"}}, ...]
}}

The corrected_conversation must have exactly {turn_count} turns. If accurate, corrected_conversation should be a copy \
of the translated conversation.

ORIGINAL ({source_language}):
{original_conversation}

TRANSLATED ({target_language}):
{translated_conversation}"""
# What hosted models commonly allow a reply.
_MOST_TOKENS = 16_384

FORMAT_VERSION = 1
LEFT_OUT = {
    "cut-off": "a turn's translation was empty, cut off or too long",
    "wrong-language": "a turn did not come back in the language",
}
# A shorter turn may be a name or an "OK", which is the same in any language.
_TELLING_CHARACTERS = 20


class Translation(NamedTuple):
    original: tuple[Turn, ...]
    turns: tuple[Turn, ...]


class _Turn(BaseModel):
    role: str
    content: str


class _Verdict(BaseModel):
    accurate: bool
    corrected_conversation: list[_Turn] | None = None


def corrections(judge: Endpoint, translations: Sequence[Translation]) -> list[list[str] | None]:
    """Gives each translation's turns as the judge corrected them, or None where it gave no usable verdict."""
    room = max(1024 + 3 * sum(len(turn.content) for turn in each.turns) for each in translations)
    replies = judge.replies([system_and_user(*_request(each)) for each in translations], min(room, _MOST_TOKENS))
    return [_corrected(reply.text, each.turns) for reply, each in zip(replies, translations, strict=True)]


def _request(translation: Translation) -> tuple[str, str]:
    source, target = (language_name(str(turns[-1].language)) for turns in translation)
    original, translated = map(_as_json, translation)
    return SYSTEM_PROMPT.format(source_language=source), USER_PROMPT.format(
        source_language=source,
        target_language=target,
        turn_count=len(translation.turns),
        original_conversation=original,
        translated_conversation=translated,
    )


def _as_json(turns: Sequence[Turn]) -> str:
    """Writes turns as JSON, with "<" escaped so that a server cannot read a control token in them."""
    messages = [{"role": turn.role, "content": turn.content} for turn in turns]
    return json.dumps(messages, ensure_ascii=False).replace("<", "\\u003c")


def _corrected(reply: str, turns: Sequence[Turn]) -> list[str] | None:
    with suppress(ValidationError):
        # Many judges put a fence or a sentence around it.
        verdict = _Verdict.model_validate_json(reply[reply.find("{") : reply.rfind("}") + 1])
        if verdict.accurate:
            return [turn.content for turn in turns]
        corrected = verdict.corrected_conversation or []
        contents = [nfc(turn.content).strip() for turn in corrected]
        if [turn.role.lower() for turn in corrected] == [turn.role for turn in turns] and all(contents):
            return contents
    return None


@dataclass
class _Added:
    item: Parallel
    language: str
    original: tuple[Turn, ...]  # with the system turn first, if there is one
    turns: tuple[Turn, ...] = ()
    corrected: list[int] | None = None  # the numbers of the turns that the judge changed; None without a verdict

    @property
    def flaw(self) -> str | None:
        if not self.turns or sum(len(turn.content) for turn in self.turns) > MAX_CHARACTERS:
            return "cut-off"
        source = str(self.original[-1].language)
        for before, after in zip(self.original, self.turns, strict=True):
            telling = len(after.content) >= _TELLING_CHARACTERS and language(self.language).has_data
            stayed = telling and reply_language(after.content, [source, self.language]) == source
            if stayed and reply_language(before.content, [source]):
                return "wrong-language"
        return None

    def take(self, contents: Sequence[str]) -> None:
        roles = (turn.role for turn in self.original)
        self.turns = tuple(Turn(role, text, self.language) for role, text in zip(roles, contents, strict=True))


def versions_in(path: Path) -> list[tuple[str, Condition]]:
    """The conversation and the condition of each line of a file."""
    return [(item.id, each) for item in load_conversations(str(path)).items.values() for each in item.versions]


class TranslationJob:
    """Translates conversations. Call `translating`, then `verifying` if there is a judge, then `file` and `report`."""

    def __init__(
        self,
        conversations: Conversations,
        source: str,
        languages: Sequence[str],
        journal: Journal,
        limit: int | None = None,
        seed: int = 0,
    ) -> None:
        self._by_authors, self._journal = conversations.by_authors, journal
        self._made_by: dict[str, str] = {}
        whole = Condition(source, source)
        sample = {item.id for item in in_seeded_order(conversations.items.values(), seed)[:limit]}
        self._items = [item for item in conversations.items.values() if item.id in sample]
        if not (originals := [item for item in self._items if whole in item.versions]):
            raise InputError(f"No conversation of {conversations.name} is in {language_name(source)}. Give --source.")
        self._added = [
            _Added(item, code, item.opening(whole) + item.versions[whole])
            for item in originals
            for code in languages
            if Condition(code, code) not in item.versions
        ]
        if not self._added:
            raise InputError(f"{conversations.name} already has each conversation in --languages. Name a new one.")

    @property
    def planned(self) -> list[tuple[str, Condition]]:
        """The conversation and the condition of each line of the file, if no translation fails."""
        own = [(item.id, condition) for item in self._items for condition in item.versions]
        return own + [(each.item.id, Condition(each.language, each.language)) for each in self._added]

    def translating(self, translator: Translator) -> Iterator[Step]:
        self._made_by["translator"] = translator.name
        wanted = [[(turn.content, each.language) for turn in each.original] for each in self._added]
        jobs = {key_of("turn", translator.identity, *turn): turn for turns in wanted for turn in turns}
        yield from self._journal.work(jobs, translator.turns, translator.batch_size)
        made = {turn: self._journal.texts.get(key, "") for key, turn in jobs.items()}
        for each, turns in zip(self._added, wanted, strict=True):
            if all(contents := [made[turn] for turn in turns]):
                each.take(contents)

    def verifying(self, judge: Endpoint) -> Iterator[Step]:
        def verdicts(batch: Sequence[Translation]) -> list[str | None]:
            return [json.dumps(turns, ensure_ascii=False) if turns else None for turns in corrections(judge, batch)]

        self._made_by["judge"] = judge.model
        asked = [(each, Translation(each.original, each.turns)) for each in self._added if each.turns]
        names = [key_of("verdict", judge.model, judge.extra_fields, translation) for _, translation in asked]
        jobs = {name: translation for name, (_, translation) in zip(names, asked, strict=True)}
        yield from self._journal.work(jobs, verdicts, judge.concurrency)
        for name, (each, translation) in zip(names, asked, strict=True):
            if name in self._journal.texts:
                each.take(json.loads(self._journal.texts[name]))
                both = zip(spoken(translation.turns), spoken(each.turns), strict=True)
                each.corrected = [place for place, (before, after) in enumerate(both, start=1) if before != after]

    @property
    def left_out(self) -> Counter[str]:
        return Counter(flaw for each in self._added if (flaw := each.flaw))

    def file(self) -> bytes:
        """Gives the new file's content: the set's own lines, then the translated ones."""
        if not (sound := [each for each in self._added if not each.flaw]):
            causes = "; ".join(f"{count:,} × {LEFT_OUT[flaw]}" for flaw, count in self.left_out.items())
            raise InputError(f"No conversation could be translated: {causes}. Try a larger model.")
        lines = [
            self._line(item, condition, item.opening(condition) + turns, item.origins.get(condition))
            for item in self._items
            for condition, turns in item.versions.items()
        ]
        for each in sound:
            verdict = {"verified": each.corrected is not None, "corrected_turns": each.corrected or []}
            origin = {"version": FORMAT_VERSION, "source": each.original[-1].language, **self._made_by, **verdict}
            lines.append(self._line(each.item, Condition(each.language, each.language), each.turns, origin))
        return "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines).encode()

    def _line(self, item: Parallel, condition: Condition, turns: Sequence[Turn], origin: Any) -> dict[str, Any]:
        line = line_of(item.id, condition, turns, item.rubric, item.passes_on_yes, by_authors=self._by_authors)
        added = {"accepted_answers": sorted(item.accepted), "translation": origin}
        return line | {key: value for key, value in added.items() if value}

    def report(self) -> Report:
        def cells(name: str, added: Sequence[_Added]) -> list[Any]:
            sound = [each for each in added if not each.flaw]
            verified = [each for each in sound if each.corrected is not None]
            turns, corrected = sum(each.item.length for each in verified), sum(len(e.corrected or ()) for e in verified)
            rate = 100 * corrected / turns if turns else None
            return [name, len(sound), len(added) - len(sound), len(sound) - len(verified), turns, corrected, rate]

        codes = dict.fromkeys(each.language for each in self._added)
        rows = [cells(code, [each for each in self._added if each.language == code]) for code in codes]
        counts = ("conversations", "left_out", "unverified", "turns", "corrected")
        verification = table(
            "Verification of the translations (Table 9)",
            "Turns are those with a verdict of the judge. A conversation without one is kept as it was translated.",
            [
                *keys("language"),
                *(number(name, name.capitalize().replace("_", " ")) for name in counts),
                number("rate", "Corrected (%)", ".1f"),
            ],
            rows + [cells("all", self._added)] * (len(rows) > 1),
        )
        return Report(tables={"verification": verification})
