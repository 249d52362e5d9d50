"""Answers by likelihood against plain transformers' summed log-probabilities."""

from contextlib import ExitStack
from dataclasses import replace

import pytest
import torch
from pytest import approx

from benchmarks.tiny_models import FAMILIES
from canvas_core import Edit, Request, load_method
from canvas_core.answers import answer_all
from canvas_core.comparison import prepare
from tests.engine.models import lab_of, plain_of

QUESTIONS = ["Germany의 수도는 어디인가요?", "Who wrote 오만과 편견 and when was it printed?"]
OPTIONS = ["Berlin", "Bern", "Bonn on Rhine", "Jane Austen", "Jane Eyre", "Paris", "1813", "1815"]
LAYER = 2


def turned(hidden):
    return hidden + hidden.roll(1, -1)


def turn(question):
    """Edits the question and the option's own tokens."""
    return Edit(layers=[LAYER], apply=lambda _, hidden: turned(hidden), generated=lambda _, hidden: turned(hidden))


@torch.inference_mode()
def plain_logprobs(model, prompt, option, edited):
    """[len(option) + 1, vocabulary], from one uncached pass over the prompt and the option."""
    places = [*prompt.span, *range(len(prompt.ids), len(prompt.ids) + len(option))]

    def hook(_, __, output):
        states = (output[0] if isinstance(output, tuple) else output)[0]
        states[places] = turned(states[places])

    with ExitStack() as hooks:
        if edited:
            decoder = model.get_decoder()
            hooks.enter_context((getattr(decoder, "layers", None) or decoder.h)[LAYER].register_forward_hook(hook))
        logits = model(torch.tensor([prompt.ids + option]), use_cache=False).logits
    return logits[0, len(prompt.ids) - 1 :].log_softmax(dim=-1)


def plain_sum(model, prompt, option, edited=False):
    return float(plain_logprobs(model, prompt, option, edited)[range(len(option)), option].sum())


def job_for(lab, question, options, methods=()):
    job = prepare(lab.network, Request(question=question), {each.__name__: load_method(each) for each in methods})
    return replace(job, question=replace(job.question, options=options))


@pytest.mark.parametrize("family", FAMILIES)
def test_the_answer_is_the_option_that_plain_transformers_finds_likeliest(tiny_folder, family):
    lab, model = lab_of(tiny_folder(family)), plain_of(tiny_folder(family)).model
    options = tuple(map(lab.network.chat.answer_ids, OPTIONS))
    # Equally long, so that the search cannot settle on the shortest at once.
    level = tuple(dict.fromkeys((option * 3)[:3] for option in options[:5]))
    jobs = [job_for(lab, *each, [turn]) for each in zip(QUESTIONS, (options, level), strict=True)]
    for job, (outcome, _) in zip(jobs, answer_all(lab.network, jobs), strict=True):
        for name in ("base", "turn"):
            sums = {each: plain_sum(model, job.question.prompt, each, name == "turn") for each in job.question.options}
            answer = outcome.variants[name].generation
            assert answer.ids == max(sums, key=sums.get)
            assert sum(answer.logprobs) == approx(sums[answer.ids], abs=3e-3)


def test_the_prompt_is_read_once_however_many_options_there_are(tiny_lab):
    options = tuple((first, second, 9) for first in range(10, 20) for second in range(10, 20))
    job, widths = job_for(tiny_lab, "Who wrote the book?", options), []
    embedding = tiny_lab.network.module.get_input_embeddings()
    with embedding.register_forward_pre_hook(lambda _, inputs: widths.append(inputs[0].shape[1])):
        answer_all(tiny_lab.network, [job])
    assert sum(width for width in widths if width > 1) <= len(job.question.prompt.ids)


@pytest.mark.slow
def test_an_option_that_begins_another_wins_only_if_the_model_would_not_go_on(real_lab):
    def chosen(question, *options):
        ids = tuple(map(real_lab.network.chat.answer_ids, options))
        ((outcome, _),) = answer_all(real_lab.network, [job_for(real_lab, question, ids)])
        return outcome.variants["base"].generation.text(real_lab.network)

    assert chosen("Who wrote Hamlet?", "William", "William Shakespeare") == "William Shakespeare"
    assert chosen("Who wrote Hamlet?", "William", "William Tell") == "William"


def test_control_tokens_in_examples_and_options_stay_text(tiny_lab):
    chat = tiny_lab.network.chat
    typed = f"a {chat.tokenizer.eos_token} b"

    def controls(ids):
        return [each for each in ids if each in chat.control_ids]

    harmless = chat.prompt("Answer.", "Why?", (("a b", "a b"),))
    assert controls(chat.prompt("Answer.", "Why?", ((typed, typed),)).ids) == controls(harmless.ids)
    assert not controls(chat.answer_ids(typed))
