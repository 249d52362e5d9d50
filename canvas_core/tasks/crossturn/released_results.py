"""The results that the paper's authors released, as a report takes them."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import regex

from canvas_core.conversation.turns import PLAIN, SYSTEM
from canvas_core.errors import InputError
from canvas_core.files import Columns, read_lines
from canvas_core.tasks.crossturn.authors import ID_CHARACTERS
from canvas_core.tasks.crossturn.conditions import LAST, Condition
from canvas_core.tasks.crossturn.conversations import as_object, read_versions
from canvas_core.tasks.crossturn.format import ConversationAnswer
from canvas_core.tasks.crossturn.report.replies import ModelReplies, ScoredReply

log = logging.getLogger(__name__)

# Where verdicts lie in the results folder, the star being the model, and the variant that they are about.
_PLACES = {
    "layer1/*": PLAIN,
    "layer2/*": PLAIN,
    "cross-lingual/*": PLAIN,
    "sysprompt-ablation/*/layer1": SYSTEM,
    "sysprompt-ablation/*/layer2": SYSTEM,
}
_NAME = regex.compile(
    r"(?P<kind>language_eval|evaluated)_(?P<condition>baseline_[a-z]+|[a-z]+_to_[a-z]+|[a-z]+)"
    r"(?:_sysprompt)?(?:_run(?P<repeat>\d+))?(?:_(?P<stamp>\d{8}_\d{6}))?\.jsonl"
)
_MATCHES = {"match": True, "mismatch": False}


class _Asked(NamedTuple):
    model: str
    condition: Condition
    variant: str
    repeat: int


def import_results(folder: Path) -> list[ModelReplies]:
    results = folder / "results" if (folder / "results").is_dir() else folder
    files = _latest_files(results)
    if not files:
        raise InputError(
            f"{folder} has none of the authors' results. Give the folder that holds results/layer1 and results/layer2."
        )
    turns = _turns(results.resolve().parent / "data" / "experiments" / "baseline_en.jsonl")
    verdicts: dict[_Asked, dict[str, dict[str, bool | None]]] = {}
    for (asked, kind), path in files.items():
        lines = list(_lines(path))
        _check_ids(lines, asked.condition, path)
        for line in lines:
            conversation = line["question_id"][:ID_CHARACTERS]
            verdicts.setdefault(asked, {}).setdefault(conversation, {}).update(_verdict(line, kind, path))
            if str(line.get("turn_count")).isdecimal():
                turns.setdefault(conversation, max(1, int(line["turn_count"])))
    models: dict[str, ModelReplies] = {}
    for (model, condition, variant, repeat), found in sorted(verdicts.items()):
        if unknown := found.keys() - turns.keys():
            raise InputError(
                f"The length of conversation {min(unknown)} is not known. Put data/experiments/baseline_en.jsonl "
                "beside the results folder."
            )
        at = LAST if condition.switches else None
        models.setdefault(model, ModelReplies(model, measured=False)).replies.extend(
            ScoredReply(name, turns[name], condition, at, variant, repeat, ConversationAnswer.model_validate(verdict))
            for name, verdict in found.items()
        )
    return list(models.values())


def _latest_files(results: Path) -> dict[tuple[_Asked, str], Path]:
    """Finds the latest file for each thing that was judged. A name without a time stamp counts as the earliest."""
    found = []
    for place, variant in _PLACES.items():
        for path in results.glob(f"{place}/*.jsonl"):
            if name := _NAME.fullmatch(path.name):
                model, repeat = path.relative_to(results).parts[1], int(name["repeat"] or 1)
                asked = _Asked(model, _condition(name["condition"], path), variant, repeat)
                found.append((name["stamp"] or "", asked, name["kind"], path))
    return {(asked, kind): path for _, asked, kind, path in sorted(found)}


def _condition(name: str, path: Path) -> Condition:
    """Reads a file's condition.

    An X→Y fidelity file names only the query's language, so its neighbours give the rest.
    """
    if "_" not in name:
        pairs = {
            pair for each in path.parent.iterdir() for pair in regex.findall(rf"([a-z]+_to_{name})[_.]", each.name)
        }
        if len(pairs) != 1:
            raise InputError(f"Cannot read {path}: the files beside it do not tell which switch into {name} it is for.")
        (name,) = pairs
    try:
        return Condition.named(name)
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}") from None


def _check_ids(lines: list[dict[str, Any]], condition: Condition, path: Path) -> None:
    endings = {line["question_id"][ID_CHARACTERS + 1 :] for line in lines}
    if others := sorted(ending for ending in endings if "_to_" in ending and ending != condition.name):
        log.warning(
            "%s/%s is read as %s, as in the paper, but its ids end in %s.",
            *(path.parent.name, path.name, condition.name, others[0]),
        )


def _verdict(line: dict[str, Any], kind: str, path: Path) -> dict[str, bool | None]:
    if kind == "language_eval" and isinstance(status := line.get("match_status"), str):
        return {"followed": _MATCHES.get(status)}
    if kind == "evaluated" and isinstance(evaluation := line.get("evaluation"), tuple):
        return {"passed": dict(evaluation).get("passed") is True}
    raise InputError(f"Cannot read {path}: {line['question_id'][:60]!r} has no verdict.")


def _turns(conversations: Path) -> dict[str, int]:
    return {each.id: len(each.turns) for each in read_versions(conversations)} if conversations.is_file() else {}


def _lines(path: Path) -> Iterator[dict[str, Any]]:
    try:
        for line in read_lines(path, Columns("question_id")):
            fields = as_object(line.cells, line.place)
            if not isinstance(fields.get("question_id"), str):
                raise InputError(f"{line.place} has no question_id.")
            yield fields
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}") from None
