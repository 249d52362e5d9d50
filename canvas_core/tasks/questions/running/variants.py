"""A sweep's edits for one question. Those that come to the same are decoded once."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import torch

from canvas_core.comparison import Prepared
from canvas_core.engine import pipeline
from canvas_core.engine.edit import Edit, EditMethod
from canvas_core.engine.network import Network
from canvas_core.engine.pipeline import Variant
from canvas_core.methods.builtin.canvas import Canvas
from canvas_core.tagging import project, tag
from canvas_core.tasks.questions.settings import TAGGER_READS
from canvas_core.tasks.questions.sweeps import Swept


@dataclass(frozen=True)
class SweepEdits:
    edits: Mapping[str, Edit | None]  # by variant
    decoded_as: Mapping[str, str]  # for each, the first variant with an equal edit

    @property
    def methods(self) -> dict[str, EditMethod]:
        return {name: _giving(self.edits[name]) for name in self.decoded_as.values()}

    def variants(self, decoded: Mapping[str, Variant]) -> dict[str, Variant]:
        return {name: replace(decoded[self.decoded_as[name]], edit=edit) for name, edit in self.edits.items()}


def sweep_edits(network: Network, prepared: Prepared, swept: Mapping[str, Swept]) -> SweepEdits:
    """CANVAS's own edit is among them, since every sweep passes through its settings."""
    edits = dict(_edits(network, prepared, swept)) if swept else {}
    firsts = {
        name: next(other for other in edits if other == name or _same(edits[other], edits[name])) for name in edits
    }
    return SweepEdits(edits, firsts)


def _edits(network: Network, prepared: Prepared, swept: Mapping[str, Swept]) -> Iterator[tuple[str, Edit | None]]:
    request = prepared.request
    (activations,) = pipeline.activations(network, [prepared.question])
    yield "canvas", Canvas(request.steering)(activations)
    for name, variant in swept.items():
        seen = activations
        if variant.tagger:
            references = {field: getattr(request, field) for field in TAGGER_READS.get(variant.tagger, ())}
            if not all(references.values()):
                continue
            tagging = tag(request.question, request.source, request.target, tagger=variant.tagger, **references)
            seen = replace(activations, tags=tuple(project(tagging, activations.offsets)))
        yield name, Canvas(request.steering.but(**variant.steering))(seen)


def _giving(edit: Edit | None) -> EditMethod:
    return lambda _: edit


def _same(a: Edit | None, b: Edit | None) -> bool:
    """Equal in all that acts on the model. α and γ only say how an edit was reached."""
    if a is None or b is None:
        return a is b
    assert a.tokens is not None and b.tokens is not None and a.add is not None and b.add is not None
    return (a.layers, a.keep) == (b.layers, b.keep) and torch.equal(a.tokens, b.tokens) and torch.equal(a.add, b.add)
