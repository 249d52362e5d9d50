"""Prompts that begin alike give what each gives alone, and their opening is read once."""

import pytest

from benchmarks.tiny_models import FAMILIES
from canvas_core import Steering
from canvas_core.conversation.replies import question, tag_turns
from canvas_core.conversation.turns import Turn
from canvas_core.engine import pipeline
from tests.engine.models import assert_same_outcome, lab_of

CONTEXT = (Turn("user", "首都是哪里？ " * 4, "zh"), Turn("assistant", "首都是 Berlin。" * 4, "zh"))
QUERIES = ("Which river flows through the city?", "Why?", "Which river is the longest?", "Why?")


def asked(lab):
    conversations = [(*CONTEXT, Turn("user", query, "en")) for query in QUERIES]
    steered = [
        question(lab.network, turns, None, 3 + number, tag_turns(turns, "en"), Steering())
        for number, turns in enumerate(conversations)
    ]
    return [
        question(lab.network, conversations[0], "Be brief.", 1),
        *steered,
        question(lab.network, CONTEXT[:1], None, 4),
    ]


@pytest.mark.parametrize("family", FAMILIES)
def test_each_gives_what_it_gives_alone(tiny_folder, family):
    lab = lab_of(tiny_folder(family))
    questions = asked(lab)
    alone = [pipeline.run(lab.network, [each])[0] for each in questions]
    assert alone[1].variants["steered"].edit
    for batch_size in (2, 8):
        *_, outcomes = pipeline.steps(lab.network, questions, batch_size, reuse_prefixes=True)
        for outcome, expected in zip(outcomes, alone, strict=True):
            assert_same_outcome(outcome, expected, near=1e-4)


def test_the_opening_is_read_once(tiny_lab):
    questions, widths = asked(tiny_lab)[1:-1], []
    lowest = tiny_lab.network.layers[0].mlp
    with lowest.register_forward_hook(lambda _module, _inputs, output: widths.append(output.shape[1])):
        list(pipeline.steps(tiny_lab.network, questions, reuse_prefixes=True))
    assert sum(widths) < sum(len(each.prompt.ids) for each in questions) / 2
