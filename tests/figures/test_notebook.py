"""How results show themselves outside the page."""

import re
import subprocess
import sys

import pytest
from pytest import approx

from canvas_core import InputError, tag
from canvas_core.conversation.chat import Chat
from canvas_core.conversation.turns import Turn
from canvas_core.figures.markup.text import stretches
from canvas_core.figures.style import COLOURS, colour_of, dash_of
from tests.ui.outside_methods import halve, polite

QUESTION = "Who wrote <img src=x> 오만과 편견?"
NAME = "<img src=y> $x$"
OPTIONS = {"source_question": "Who wrote <img>?", "target_question": "누가 썼나요?", "max_new_tokens": 3}


@pytest.fixture(scope="module")
def results(tiny_lab):
    turns = (Turn("user", "Hola", "es"), Turn("assistant", "Buenos días", "es"), Turn("user", "And you?", "en"))
    return {
        "Comparison": tiny_lab.compare(QUESTION, methods={NAME: halve, "polite": polite}, rand=True, **OPTIONS),
        "Sweep": tiny_lab.sweep(QUESTION, [0, 1], **OPTIONS),
        "Lens": tiny_lab.lens(QUESTION, **OPTIONS),
        "Forms": tiny_lab.forms(QUESTION, **OPTIONS),
        "Replies": list(tiny_lab.stream_chat(Chat(turns=turns, max_new_tokens=3)))[-1],
        "Tagging": tag(QUESTION),
    }


@pytest.mark.parametrize("kind", ["Comparison", "Sweep", "Lens", "Forms", "Replies", "Tagging"])
def test_a_result_is_short_as_text_and_self_contained_as_html(results, kind):
    result = results[kind]
    assert repr(result) == str(result)
    assert repr(result).startswith(f"{kind}(") and len(repr(result)) < 400
    style, markup = result._repr_html_().split("</style>")
    assert not re.search(r'<(img|script|button|link|i>polite)|role="button"', markup)
    assert not re.search(r"url\(|@import", style)
    assert set(re.findall(r"var\(--(\w+)", style)) <= set(re.findall(r"--(\w+):", style)) | {"sure", "share", "layers"}


def test_a_comparison_draws_every_variant_that_edits(results):
    result = results["Comparison"]
    assert "&lt;img src=y&gt;" in result._repr_html_()
    drawn = {trace.name: trace for trace in result.plot().data}
    assert list(drawn) == ["&lt;img src=y&gt; &#36;x&#36;", "Rand", "CANVAS", "Base"]
    method, curves = next(iter(drawn.values())), result.anchor_bias.details[NAME]
    assert method.y == approx([a - b for a, b in zip(curves.to_source, curves.to_target, strict=True)])
    assert (method.line.color, method.line.dash) == (colour_of(NAME), dash_of(NAME))
    lean = result.plot(f"{NAME}_lean").layout
    assert lean.shapes[0].x0 == result.edits[NAME].layers[0] - 0.5
    assert "<img" not in lean.annotations[0].text


def test_the_other_results_plot_their_own_numbers(results):
    sweep, forms, replies = (results[kind] for kind in ("Sweep", "Forms", "Replies"))
    assert sweep.plot().data[0].y == tuple(point.probability for point in sweep.points)
    assert sweep.plot("anchor_bias").data[0].y == tuple(point.anchor_bias for point in sweep.points)
    assert forms.plot().data[0].y == forms.mixed.paths["base"]
    assert replies.plot().data[-1].y == replies.replies["plain"].lean


def test_a_view_names_its_own_tokens_and_languages(results):
    assert '<th scope="row"><bdi>오</bdi>' in results["Lens"]._repr_html_()
    assert "All Korean" in results["Forms"]._repr_html_()
    assert "toward Korean" in results["Sweep"].plot("anchor_bias").layout.annotations[-1].text


def test_a_chart_that_is_not_there_is_explained(results, tiny_lab):
    with pytest.raises(InputError, match="It has: probability, anchor_bias"):
        results["Sweep"].plot("pie")
    english = tiny_lab.compare("Who wrote it?", max_new_tokens=1)
    assert "all English" in english._repr_html_()
    with pytest.raises(InputError, match="nothing to plot"):
        english.plot()


def test_a_method_never_looks_like_base_or_canvas():
    assert (colour_of("canvas"), dash_of("canvas"), dash_of("base")) == (COLOURS["canvas"], "solid", "dash")
    for name in (f"method {number}" for number in range(50)):
        assert colour_of(name) not in COLOURS.values()
        assert dash_of(name) not in ("solid", "dash")


def test_layers_are_grouped_into_stretches():
    assert stretches([7, 3, 4, 5, 9, 10]) == [(3, 5), (7, 7), (9, 10)]


def test_a_tagging_imports_the_figures_only_to_show_itself_and_never_torch():
    code = (
        "import sys; from canvas_core.tagging import tag; tagging = tag('Who wrote 햄릿?');"
        "assert 'canvas_core.figures' not in sys.modules; repr(tagging); assert 'plotly' not in sys.modules;"
        "tagging._repr_html_(); assert not {'torch', 'gradio'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
