"""What every view keeps of its question."""

from canvas_core.comparison import Prepared, tokens_of
from canvas_core.insight.results import Asked


def asked(prepared: Prepared) -> Asked:
    return Asked(
        request=prepared.request,
        target=prepared.tagging.target,
        tokens=tokens_of(prepared),
        steered={"source", "target"} <= set(prepared.tags),
        first_layer=prepared.control[0],
        last_layer=prepared.control[-1],
    )
