"""The models that the operator offers, and who may switch between them."""

import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from canvas_core import InputError
from canvas_core.engine.presets import PAPER_MODELS, SMALL_MODELS

_GROUPS = {"paper": PAPER_MODELS, "small": SMALL_MODELS}
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


@dataclass(frozen=True)
class ModelList:
    models: tuple[str, ...] = ()
    key: str | None = field(default=None, repr=False)  # without one, only a page on loopback offers anything

    @classmethod
    def of(cls, names: Iterable[str], first: str | None, key: str | None, *, public: bool) -> Self:
        """Makes the list from the operator's `names`: Hub ids, folders and groups.

        With none, every preset is on offer.
        """
        named = list(names)
        if public and not key:
            if named:
                raise InputError(
                    "Others can reach this page, so --offer needs CANVAS_OPERATOR_KEY to guard the switch."
                )
            return cls()
        models = [model for name in named or ("small", "paper") for model in _GROUPS.get(name, [name])]
        listed = [first, *models] if first else models
        return cls(
            tuple(dict.fromkeys(str(Path(each).expanduser()) if each[:1] == "~" else each for each in listed)), key
        )

    def check(self, key: object, headers: Mapping[str, str]) -> None:
        """Raises unless whoever sent this may change the model for everybody."""
        if self.key:
            if not (isinstance(key, str) and secrets.compare_digest(key.encode(errors="replace"), self.key.encode())):
                raise InputError("Only the operator can switch the model, and that is not the operator's key.")
        elif any(header in headers for header in _PROXY_HEADERS):
            raise InputError("Behind a proxy, only the operator can switch the model. Set CANVAS_OPERATOR_KEY.")


def memory_needs(model: str) -> str | None:
    """Says roughly how much memory a preset needs, or gives None for any other model."""
    size = (PAPER_MODELS | SMALL_MODELS).get(model)
    if size is None:
        return None
    plain, least = (round(size.bytes_needed(quantize=scheme) / 1e9) for scheme in (None, "nf4"))
    return f"about {plain} GB" + (f", {least} GB as nf4" if least < plain else "")
