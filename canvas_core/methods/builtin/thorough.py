"""`restate` without its time budget: it doubts sooner and finishes every restatement."""

from canvas_core.methods.builtin.restate import restate
from canvas_core.methods.choosing import Case, Plan


def thorough(case: Case) -> Plan:
    return restate(case, sure_from=0.5, give_up_below=0)
