"""`restate` without its time budget: it doubts sooner and finishes every restatement."""

from canvas_core.recommend.case import Case, Plan
from canvas_core.recommend.methods import restate


def recommend(case: Case) -> Plan:
    return restate.recommend(case, sure_from=0.5, give_up_below=0)
