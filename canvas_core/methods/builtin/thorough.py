"""`restate` without its time budget: it doubts sooner and finishes every restatement."""

from canvas_core.methods.builtin.restate import restate
from canvas_core.methods.catalogue import About
from canvas_core.methods.method import Case, Plan

# Its version goes up with that of `restate`.
ABOUT = About(
    "Thorough restate", "Like Restate, but doubts sooner and takes longer.", version=1, order=11, recommends=True
)


def thorough(case: Case) -> Plan:
    return restate(case, sure_from=0.5, give_up_below=0)
