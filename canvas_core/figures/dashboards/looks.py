"""How a chart names and draws a series. A variant has the same colour and dash in every chart."""

from canvas_core.conversation.turns import NO_CONTEXT, PLAIN, STEERED, SYSTEM
from canvas_core.figures.dashboards import names
from canvas_core.figures.markup.replies import NAMES
from canvas_core.figures.style import COLOURS, Look, look_of

_FRAME_COLOURS = {"gf-src": COLOURS["source"], "gf-tgt": COLOURS["target"], "all": COLOURS["base"]}


_REPLIES = {
    PLAIN: Look(NAMES[PLAIN], COLOURS["base"], "circle-open", "dash"),
    SYSTEM: Look(NAMES[SYSTEM], COLOURS["recommended"], "diamond", "dashdot"),
    STEERED: Look(NAMES[STEERED], COLOURS["canvas"], "circle", "solid"),
    NO_CONTEXT: Look("No context", COLOURS["target"], "square", "dot"),
    "recover": Look("ReCoVeR", COLOURS["source"], "triangle-up", "longdash"),
    "plain, followed": Look("Plain, followed", COLOURS["source"], dash="dot"),
    "plain, stayed": Look("Plain, stayed", COLOURS["target"], dash="dashdot"),
}


def variant(name: str) -> Look:
    return look_of(name)._replace(label=names.variant(name))


def reply(name: str) -> Look:
    """Gives the look of a variant of a cross-turn run."""
    return _REPLIES.get(name) or variant(name)


def condition(name: str) -> Look:
    return Look(names.condition(name), _FRAME_COLOURS.get(name, ""))
