"""μ (Eq. 2): how alike unrelated questions look to a model, which sets the scale of anchor bias."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from canvas_core.data_files import ASSETS
from canvas_core.disk_cache import cached_arrays, shipped_arrays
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
        prompts = unrelated_prompts(network, source)
        known[source] = Mu(mu_from(network, prompts), source) if prompts else mu_of(network, "en")
    return known[source]


def mu_from(network: Network, prompts: Sequence[Prompt], batch_size: int = pipeline.BATCH_SIZE) -> Array:
    """Gives μ on these prompts. Measuring it is slow on a CPU.

    So that of the presets ships, measured in float32 for every dtype, and any other Hub model's is kept on disk.
    """

    def measured() -> dict[str, Array]:
        return {"mu": measure_mu(network, prompts, batch_size)}

    if network.commit and (shipped := shipped_arrays("mu", shipped_key(network.commit, prompts))):
        return shipped["mu"]
    return (cached_arrays("mu", f"{network.identity} {prompts}", measured) if network.identity else measured())["mu"]


def measure_mu(network: Network, prompts: Sequence[Prompt], batch_size: int = pipeline.BATCH_SIZE) -> Array:
    return background_similarity(np.stack([each.span for each in pipeline.profiles(network, prompts, batch_size)]))


def shipped_key(commit: str, prompts: Sequence[Prompt]) -> str:
    """The commit stands for the weights and the configuration, and the tokens for the template and the questions."""
    return f"{commit} {[(prompt.ids, prompt.span) for prompt in prompts]}"


def unrelated_prompts(network: Network, source: str) -> list[Prompt]:
    return [network.prompt(default_system_prompt(source), question, 0) for question in unrelated_questions(source)]


def unrelated_questions(language: str) -> list[str]:
    """The questions that μ is measured on.

    No two have the same shape or answer. They never change, since every normalised figure would.
    """
    return json.loads((ASSETS / "mu_questions.json").read_bytes()).get(language, [])
