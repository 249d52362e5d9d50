"""What each variant is charged for, on a clock that only the test moves."""

from dataclasses import replace
from types import SimpleNamespace

from canvas_core import Choice, Request, load_method
from canvas_core.comparison import prepare
from canvas_core.engine import pipeline
from canvas_core.methods.registry import load_methods
from canvas_core.tasks.questions import measures


def test_a_method_that_chooses_pays_for_its_own_work_and_for_the_answers_that_it_reads(tiny_lab, monkeypatch):
    clock, costs = [0.0], {("base",): 100, ("canvas",): 130, ("rand",): 140, ("base", "canvas"): 160}
    monkeypatch.setattr(measures, "time", SimpleNamespace(perf_counter=lambda: clock[0]))
    monkeypatch.setattr(measures, "_until", lambda network, question, *answered: costs[answered])

    def reading(*names):
        def method(case):
            clock[0] += 0.007
            own = yield from case.ask("Well?")
            return Choice([own, *(case.answers[name] for name in names)][-1], "any", "")

        return method

    network = tiny_lab.network
    prepared = prepare(network, Request(question="Who wrote 햄릿?", max_new_tokens=1), {"rand": load_method("rand")})
    choosers = {"none": reading(), "one": reading("base"), "both": reading("base", "canvas")}
    times = measures.latencies(
        replace(prepared, choosers=load_methods(choosers)), *pipeline.run(network, [prepared.question])
    )
    assert times == {
        "base": 100,
        "canvas": 130,
        "rand": 140,
        measures.COMPARISON: 160,
        "none": 7,
        "one": 107,
        "both": 167,
    }
