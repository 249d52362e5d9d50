from contextlib import ExitStack

import gradio as gr
import pytest

from canvas_core import Request
from canvas_core.engine.decoding import Decoder
from ui.hosting.host import ModelHost
from ui.live.layout import Layout
from ui.live.preview import previewer


@pytest.fixture(scope="module")
def form():
    with gr.Blocks():
        return Layout(ModelHost.without_model()).form


@pytest.fixture
def entered(form):
    return form.named(form.filled_with(Request(question="Who wrote 햄릿?", recommend=True)))


def test_a_preview_has_the_curves_and_decodes_nothing(form, entered, tiny_lab, monkeypatch):
    monkeypatch.setattr(Decoder, "advance", lambda *_: pytest.fail("A token was decoded."))
    assert previewer(form, ModelHost(tiny_lab))(entered)["markup"].count("<polyline") == 2


def test_a_preview_gives_way_within_a_layer_and_spoils_nothing(form, entered, tiny_lab):
    models, layers, ran = ModelHost(tiny_lab), tiny_lab.network.layers, []
    preview = previewer(form, models)
    whole = preview(entered)
    with ExitStack() as held:
        place = models.admission.place(lambda: False, None)
        held.enter_context(layers[0].register_forward_hook(lambda *_: held.enter_context(place) and None))
        held.enter_context(layers[1].register_forward_hook(lambda *_: ran.append(1)))
        assert (preview(entered), ran) == ({"busy": True}, [])
    assert preview(entered) == whole


def test_a_preview_is_not_asked_for_again_without_a_model_or_on_zerogpu(form, entered, tiny_lab, monkeypatch):
    assert previewer(form, ModelHost.without_model())(entered) == {"busy": False}
    monkeypatch.setattr(ModelHost, "is_live", False)
    assert previewer(form, ModelHost(tiny_lab))(entered) == {"busy": False}


def test_a_preview_explains_a_bad_setting_and_ignores_what_is_no_form(form, entered, tiny_lab):
    preview = previewer(form, ModelHost(tiny_lab))
    assert "“First layer” must be a whole number" in preview(entered | {"first_layer": "top"})["markup"]
    for sent in (None, [], {}, entered | {"question": ["x"]}, entered | {"more": 1}):
        assert preview(sent) == {"busy": False}
