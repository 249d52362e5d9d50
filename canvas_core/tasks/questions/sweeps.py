"""The variants of each sweep: CANVAS with one thing changed."""

from collections.abc import Collection
from typing import Any

from pydantic import Field

from canvas_core.study.format import Stored
from canvas_core.tagging import TAGGERS

SPANS = (10, 30, 50, 70, 90)  # Table 17
# Table 26: α at γ = 0, then its least and greatest value.
SCHEDULES = (
    *((0.40, 0.05, most) for most in (0.70, 0.75, 0.80)),
    *((0.45, 0.05, most) for most in (0.75, 0.80)),
    *((0.45, 0.10, most) for most in (0.80, 0.85)),
    (0.50, 0.10, 0.75),
    *((0.55, 0.10, most) for most in (0.80, 0.85, 0.90)),
    *((0.55, 0.15, most) for most in (0.80, 0.85)),
    *((0.60, 0.15, most) for most in (0.80, 0.85, 0.90)),
    (0.65, 0.15, 0.90),
)


class Swept(Stored):
    sweep: str  # span, schedule or tagger
    value: str  # as tables show it
    steering: dict[str, Any] = Field(default_factory=dict)  # the fields of `Steering` that it sets
    tagger: str | None = None


def swept_variants(sweeps: Collection[str]) -> dict[str, Swept]:
    """By the names that their answers are stored under."""
    variants = [
        *(
            Swept(sweep="span", value=str(span), steering={"span": span, "first_layer": None, "last_layer": None})
            for span in SPANS
        ),
        *(
            Swept(
                sweep="schedule",
                value=f"{base:.2f}/{least:.2f}/{most:.2f}",
                steering={"alpha": None, "alpha_base": base, "alpha_min": least, "alpha_max": most},
            )
            for base, least, most in SCHEDULES
        ),
        *(Swept(sweep="tagger", value=tagger, tagger=tagger) for tagger in TAGGERS),
    ]
    return {f"{each.sweep}:{each.value}": each for each in variants if each.sweep in sweeps}
