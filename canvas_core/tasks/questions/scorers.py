"""Further scores for stored answers: chrF, or a function of the user's (docs/study.md)."""

import inspect
import math
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, SupportsFloat, TypeAlias

from canvas_core.data.rows import Row
from canvas_core.errors import InputError, MethodError, cause
from canvas_core.measures.reasoning import without_reasoning
from canvas_core.methods.user_code import function_in, names_a_function, source_sha256
from canvas_core.study.format import package_version

ScorerLike: TypeAlias = str | Callable[..., Any]
CHRF = "chrf"
# What a scorer may name among its parameters. The variant is not one, so that it scores them all alike.
_OF_THE_ROW = ("id", "question", "source_question", "target_question", "language", "condition")
_PARAMETERS = ("answer", "gold", "aliases", *_OF_THE_ROW, "columns")


@dataclass(frozen=True)
class Scorer:
    name: str
    version: str  # a hash of its source, or its library's version
    function: Callable[..., Any]
    takes: tuple[str, ...]

    def __call__(self, text: str, row: Row) -> dict[str, float]:
        """Gives an answer's scores by name. There are none if the function gives None, or lacks its gold answer."""
        if not row.answers and {"gold", "aliases"} & set(self.takes):
            return {}
        offered = {name: getattr(row, name) for name in _OF_THE_ROW} | {"columns": dict(row.columns)}
        offered |= {"answer": without_reasoning(text), "gold": "".join(row.answers[:1]), "aliases": list(row.answers)}
        with _blaming(f"The scorer {self.name!r} failed on the row {row.id!r}."):
            given = self.function(**{name: offered[name] for name in self.takes})
        named = given.items() if isinstance(given, Mapping) else [(None, given)]
        return {
            self.name if key is None else f"{self.name}.{key}": self._number(value, row)
            for key, value in named
            if value is not None
        }

    def gave(self, score: str) -> bool:
        return score.partition(".")[0] == self.name

    def _number(self, value: Any, row: Row) -> float:
        with _blaming(f"The scorer {self.name!r} gave {reprlib.repr(value)} for the row {row.id!r}."):
            if not (isinstance(value, SupportsFloat) and math.isfinite(value)):
                raise InputError("It must give a finite number, True, False or None, or a dict of those.")
        return float(f"{float(value):.8g}")


def load_scorers(given: Iterable[ScorerLike]) -> list[Scorer]:
    scorers: dict[str, Scorer] = {}
    for scorer in map(_load, given):
        if scorer.name in scorers:
            raise InputError(f"Two scorers are named {scorer.name!r}. Rename one of the functions.")
        scorers[scorer.name] = scorer
    return list(scorers.values())


def _load(given: ScorerLike) -> Scorer:
    if isinstance(given, str) and given.strip().lower() == CHRF:
        return Scorer(CHRF, f"sacrebleu {package_version('sacrebleu')}", _chrf, ("answer", "aliases"))
    function = given if callable(given) else _find(str(given).strip())
    named, settings = (function.func, function.keywords) if isinstance(function, partial) else (function, {})
    named = named if hasattr(named, "__name__") else type(named)
    with _blaming(f"The scorer {named.__name__!r} cannot be used."):
        parameters = inspect.signature(function).parameters.values()
        required = (each for each in parameters if each.default is each.empty and each.kind != each.VAR_KEYWORD)
        takes = tuple(each.name for each in parameters if each.name in _PARAMETERS)
        if "answer" not in takes or any(each.name not in takes for each in required):
            raise InputError(f"Name one of its parameters answer, and any others from: {', '.join(_PARAMETERS[1:])}.")
    return Scorer(named.__name__, f"{source_sha256(named)[:16]} {settings or ''}".strip(), function, takes)


def _find(reference: str) -> Callable[..., Any]:
    if not names_a_function(reference):
        raise InputError(f"There is no scorer {reference!r}. Give {CHRF}, file.py:function or package:function.")
    place, _, attribute = reference.rpartition(":")
    path = Path(place).expanduser().resolve() if place.endswith(".py") else None
    if path and not path.is_file():
        raise InputError(f"There is no file {path}, so the scorer {attribute!r} cannot be loaded.")
    return function_in(path or place, attribute, _blaming(f"The scorer {reference!r} cannot be loaded."))


def _chrf(answer: str, aliases: list[str]) -> float:
    """Gives chrF, a score of shared runs of characters from 0 to 100, against the closest alias."""
    return _metric().sentence_score(answer, aliases).score


@cache
def _metric() -> Any:
    from sacrebleu.metrics import CHRF

    return CHRF()


@contextmanager
def _blaming(opening: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise MethodError(f"{opening} {cause(error)}") from error
