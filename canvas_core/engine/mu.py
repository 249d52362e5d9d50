"""μ (Eq. 2): how alike unrelated questions look to a model, which sets the scale of anchor bias."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from canvas_core.data_files import ASSETS
from canvas_core.disk_cache import cached_arrays
from canvas_core.engine import pipeline
from canvas_core.engine.network import Network
from canvas_core.engine.prompts import Prompt
from canvas_core.measures.anchor_bias import Array, background_similarity
from canvas_core.request import default_system_prompt


@dataclass(frozen=True, eq=False)
class Mu:
    mu: Array  # [L]
    language: str  # of the questions: the source language, or English where we have none in it
    own_questions: int | None = None  # how many of a study's own it is from; None if it is from ours


_KNOWN: WeakKeyDictionary[Network, dict[str, Mu]] = WeakKeyDictionary()


def mu_of(network: Network, source: str) -> Mu:
    known = _KNOWN.setdefault(network, {})
    if source not in known:
        if questions := unrelated_questions(source):
            prompts = [network.prompt(default_system_prompt(source), question, 0) for question in questions]
            known[source] = Mu(mu_from(network, prompts), source)
        else:
            known[source] = mu_of(network, "en")
    return known[source]


def mu_from(network: Network, prompts: Sequence[Prompt], batch_size: int = pipeline.BATCH_SIZE) -> Array:
    """Measures μ on these prompts. For a model from the Hub it is kept on disk, since it is slow on a CPU."""

    def measured() -> dict[str, Array]:
        spans = np.stack([profile.span for profile in pipeline.profiles(network, prompts, batch_size)])
        return {"mu": background_similarity(spans)}

    return (cached_arrays("mu", f"{network.identity} {prompts}", measured) if network.identity else measured())["mu"]


def unrelated_questions(language: str) -> list[str]:
    """The questions that μ is measured on.

    No two have the same shape or answer. They never change, since every normalised figure would.
    """
    return json.loads((ASSETS / "mu_questions.json").read_bytes()).get(language, [])
