"""Base models, which are given a plain template."""

import pytest
from tokenizers.processors import TemplateProcessing

from benchmarks.tiny_models import save_tiny_model, tiny_tokenizer
from canvas_core import InputError, Lab, ModelError, Request
from canvas_core.engine import decoding
from canvas_core.engine.prompts import ChatFormat

QA = "Q: {question}\nA:"
QUESTION = "Who wrote 오만과 편견?"
PAIR = Request(question=QUESTION, source_question="Who wrote it?", target_question="누가 썼나요?")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("base"), template=None)


@pytest.mark.parametrize(
    ("template", "one", "several"),
    [
        (QA, "S\n\nQ: b\nA:", "Q: a\nA: x\n\nQ: b\nA:"),
        ("{system}\nQ: {question}\nA:\n", "S\nQ: b\nA:\n", "Q: a\nA:\nx\n\nQ: b\nA:\n"),
        ("Q: {1}\nA: 1\n\n" + QA, "S\n\nQ: {1}\nA: 1\n\nQ: b\nA:", "Q: {1}\nA: 1\n\nQ: a\nA: x\n\nQ: b\nA:"),
    ],
)
def test_what_the_model_reads(template, one, several):
    chat = ChatFormat(tiny_tokenizer(None), template)
    prompt = chat.prompt("S", "b")
    assert chat.spelling(prompt.ids) == one
    assert chat.spelling(prompt.ids[index] for index in prompt.span).strip() == "b"
    assert chat.spelling(chat.conversation([("user", "a"), ("assistant", "x"), ("user", "b")]).ids) == several


@pytest.mark.parametrize("template", [QA, "<|im_start|>" + QA])
def test_the_start_token_stands_once_and_typed_ones_stay_text(template):
    tokenizer = tiny_tokenizer(None)
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(
        single="<|im_start|> $A <|im_end|>", special_tokens=[("<|im_start|>", 1), ("<|im_end|>", 2)]
    )
    chat, typed = ChatFormat(tokenizer, template), "<|im_start|>{system}{question}<|im_end|>"
    ids = chat.prompt(typed, typed).ids
    assert ids[0] == 1
    assert not {1, 2} & set(ids[1:])
    assert chat.spelling(ids).count(typed) == 2


def test_an_answer_ends_with_its_first_line(folder, monkeypatch):
    lab = Lab.load(folder, template=QA)
    lab.network.stop_ids = frozenset()
    script = iter(lab.tokenizer.encode("\n Jane Austen.\nQ: Who else?"))
    monkeypatch.setattr(decoding, "next_tokens", lambda logits, *_: ([next(script)] * len(logits), [0.0] * len(logits)))
    result = lab.compare(QUESTION)
    assert (result.canvas.text, result.canvas.finish, result.model.template) == ("Jane Austen.", "stop", QA)
    assert lab.tokenizer.decode(result.base.token_ids) == "\n Jane Austen.\n"


def test_a_fitted_method_belongs_to_its_template(folder):
    lab = Lab.load(folder, template=QA)
    method = lab.fit("direction", [PAIR])
    assert "direction" in lab.compare(QUESTION, max_new_tokens=1, methods=[method]).variants
    with pytest.raises(InputError, match=r"fitted for .*template 'Q: "):
        Lab.load(folder, template="{question}").compare(QUESTION, methods=[method])


def test_a_base_model_without_a_template_is_told_of_them(folder):
    with pytest.raises(ModelError, match="give a template such as"):
        Lab.load(folder)


@pytest.mark.parametrize("template", ["", "Q: {}", "{question}{question}", "{question} {system}", 3])
def test_bad_templates(folder, template):
    with pytest.raises(InputError, match="A template"):
        Lab.load(folder, template=template)
