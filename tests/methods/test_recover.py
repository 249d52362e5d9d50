"""`recover` against its description, carried out with plain hooks on transformers' own model."""

import pytest
import torch
from transformers import AutoModelForCausalLM

from benchmarks.plain import Plain
from canvas_core import MethodError, Request, load_method, run_crossturn
from canvas_core.conversation.replies import question
from canvas_core.tasks.crossturn.conditions import Condition
from canvas_core.tasks.crossturn.conversations import load_conversations

TEXTS = {
    "en": ["What is the capital?", "Who wrote the book?"],
    "ko": ["수도는 어디인가요?", "누가 그 책을 썼나요?"],
    "zh": ["首都是哪里？", "谁写了这本书？"],
}
ROWS = [
    Request(question=f"{english} {other}", source_question=english, target_question=other, target=code)
    for code in ("ko", "zh")
    for english, other in zip(TEXTS["en"], TEXTS[code], strict=True)
]
STRENGTH, LAYERS, TOKENS = 3.0, range(4, 8), 4


@pytest.fixture(scope="module")
def fitted(tiny_lab):
    return tiny_lab.fit(load_method("recover", strength=STRENGTH, span=50), ROWS)


def by_hand(folder, ids, vectors):
    """The mean log-probability of the greedy reply."""
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)

    def push(block, inputs, hidden):
        vector, last = vectors[list(model.model.layers).index(block)].cpu(), hidden[0, -1]
        moved = last + STRENGTH * vector / vector.norm()
        hidden[0, -1] = moved * last.norm() / moved.norm()

    for layer in LAYERS:
        model.model.layers[layer].register_forward_hook(push)
    options = {"do_sample": False, "output_logits": True, "return_dict_in_generate": True}
    steps = model.generate(torch.tensor([ids]), max_new_tokens=TOKENS, **options).logits
    return float(torch.cat(steps).log_softmax(-1).amax(-1).mean())


def test_a_vector_is_the_languages_mean_minus_the_mean_of_all(fitted, tiny_lab, tiny_folder):
    plain = Plain(tiny_folder(), device=tiny_lab.info.device)
    means = {code: sum(plain.states(text)[1].mean(1) for text in texts).cpu() / 2 for code, texts in TEXTS.items()}
    assert fitted.weights.keys() == means.keys()
    for code, mean in means.items():
        assert torch.allclose(fitted.weights[code].float(), mean - sum(means.values()) / 3, rtol=0.01, atol=1e-3)
    repeated = tiny_lab.fit("recover", [*ROWS, ROWS[0], ROWS[0]])
    assert torch.equal(repeated.weights["ko"], fitted.weights["ko"])


def test_in_a_conversation_it_acts_on_the_reply_and_the_position_that_starts_it(
    fitted, tiny_lab, tiny_folder, tmp_path
):
    methods = {"recover": fitted, "alone": fitted.with_settings({"contrast": False})}
    settings = {"conditions": ["en_to_zh", "de_to_en"], "limit": 1, "variants": ["plain"], "max_new_tokens": TOKENS}
    records = run_crossturn("recall-dev", tiny_lab, tmp_path, methods=methods, **settings).run.records
    weights = {code: vectors.float() for code, vectors in fitted.weights.items()}
    expected = {
        ("zh", "recover"): weights["zh"] - weights["en"],
        ("zh", "alone"): weights["zh"],
        ("en", "recover"): weights["en"],  # It has no vector for German to subtract.
    }
    for (query, name), vectors in expected.items():
        (record,) = (each for each in records if each.query == query)
        turns = load_conversations("recall-dev").items[record.conversation].turns(Condition(record.context, query))
        ids = question(tiny_lab.network, turns, None, TOKENS).prompt.ids
        assert record.answers[name].logprob == pytest.approx(by_hand(tiny_folder(), ids, vectors), abs=1e-3)
        assert record.answers[name].logprob != pytest.approx(record.answers["plain"].logprob, abs=5e-3)


def test_after_a_question_it_acts_on_the_templates_last_token(fitted, tiny_lab, tiny_folder):
    request = Request(question="Who wrote 그 책?", max_new_tokens=TOKENS)
    logprobs = tiny_lab.compare(request.question, max_new_tokens=TOKENS, methods=[fitted]).variants["recover"].logprobs
    ids = tiny_lab.network.prompt(request.instruction, request.question, TOKENS).ids
    vectors = fitted.weights["en"].float() - fitted.weights["ko"].float()
    assert sum(logprobs) / len(logprobs) == pytest.approx(by_hand(tiny_folder(), ids, vectors), abs=1e-3)


def test_a_language_without_a_vector_is_named(fitted, tiny_lab, tmp_path):
    with pytest.raises(MethodError, match="no vector for German"):
        run_crossturn("recall-dev", tiny_lab, tmp_path, methods=[fitted], conditions=["en_to_de"], limit=1)
