"""The trace, against a plain patch: one whole forward pass for each phrase and layer, with one hook."""

import pytest
import torch
from pytest import approx
from transformers import AutoModelForCausalLM, AutoTokenizer

from canvas_core import InputError, Lab, Request, tag
from canvas_core.insight import phrases
from canvas_core.insight.results import Trace

QUESTION, ENGLISH = "What is the 수도 of 독일?", "What is the capital of Germany?"
TOKENS = 4


class PlainPatch:
    def __init__(self, folder):
        self.model, self.tokenizer = AutoModelForCausalLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
        decoder = self.model.get_decoder()
        self.blocks = decoder.h if hasattr(decoder, "h") else decoder.layers

    def encode(self, question, answer, words):
        """The ids with the answer, and the places of the tokens that spell `words`."""
        chat = [{"role": "system", "content": Request(question=question).instruction}]
        chat.append({"role": "user", "content": question})
        text = self.tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
        encoded = self.tokenizer(text, return_offsets_mapping=True, add_special_tokens=False)
        spans = [(start := text.index(question) + question.index(each), start + len(each)) for each in words]
        places = [at for at, (a, b) in enumerate(encoded.offset_mapping) if any(a < e and s < b for s, e in spans)]
        return [*encoded.input_ids, *answer], places

    @torch.no_grad()
    def run(self, ids, answer, layer, replacement=None):
        """The answer's log-probability, whether it is the greedy one, and the layer's output."""
        seen = []

        def hook(_module, _inputs, output):
            seen.append(output[0])
            return replacement

        with self.blocks[layer].register_forward_hook(hook):
            logprobs = self.model(torch.tensor([ids])).logits[0, -len(answer) - 1 : -1].log_softmax(-1)
        return float(logprobs[range(len(answer)), answer].sum()), logprobs.argmax(-1).tolist() == answer, seen[0]

    def patch(self, question, english, own_words, english_words, answer, layer):
        mixed, own = self.encode(question, answer, own_words)
        pure, theirs = self.encode(english, answer, english_words)
        (before, _, states), (best, _, donor) = self.run(mixed, answer, layer), self.run(pure, answer, layer)
        spliced = torch.cat([states[: own[0]], donor[theirs], states[own[-1] + 1 :]])
        after, mended, _ = self.run([5] * (len(spliced) - len(answer)) + answer, answer, layer, spliced[None])
        return (after - before) / (best - before), mended


def assert_equals_plain(trace, plain, words):
    assert trace.reason is None and trace.done
    answer = list(trace.source_answer.token_ids)
    for (own, theirs), restored, mended in zip(words, trace.restored, trace.mended, strict=True):
        question, english = trace.asked.request.question, trace.source_question
        expected = [plain.patch(question, english, [own], theirs, answer, at) for at in range(len(plain.blocks))]
        assert restored == approx([share for share, _ in expected], abs=2e-3)
        assert mended == tuple(same for _, same in expected)
    assert max(map(abs, sum(trace.restored, ()))) > 0.02  # or the tolerance would hide anything


@pytest.mark.parametrize("family", ["llama", "granitemoe", "gemma2", "qwen3_5_text", "gpt2"])
def test_it_equals_a_plain_patch_whatever_the_token_counts(tiny_folder, family):
    trace = Lab.load(tiny_folder(family), device="cpu").trace(QUESTION, ENGLISH, max_new_tokens=TOKENS)
    assert [(each.text, each.source_text) for each in trace.phrases] == [("수도", "capital"), ("독일", "Germany")]
    words = [(" 수도", [" capital"]), (" 독일", [" Germany"])]
    assert_equals_plain(trace, PlainPatch(tiny_folder(family)), words)
    assert trace.source_logprob == approx(sum(trace.source_answer.logprobs), abs=1e-3)
    assert [row[-1] for row in trace.restored] == approx([0, 0], abs=1e-3)


def test_english_words_that_stand_apart_all_go_to_their_phrase(tiny_lab, tiny_folder):
    trace = tiny_lab.trace("Egypt किस महाद्वीप में है?", "Which continent is Egypt in?", max_new_tokens=TOKENS)
    assert [each.source_text for each in trace.phrases] == ["Which continent is … in"]
    assert_equals_plain(trace, PlainPatch(tiny_folder()), [(" किस महाद्वीप में है", ["Which continent is", " in"])])


def test_a_particle_that_english_lacks_is_left_out(tiny_lab, tiny_folder):
    trace = tiny_lab.trace("Who wrote 요 Hamlet?", "Who wrote Hamlet?", max_new_tokens=TOKENS)
    assert_equals_plain(trace, PlainPatch(tiny_folder()), [(" 요", [])])


def test_a_model_that_must_run_every_layer_gives_the_same_map(tiny_lab, monkeypatch):
    usual = tiny_lab.trace(QUESTION, ENGLISH, max_new_tokens=TOKENS)
    monkeypatch.setattr(tiny_lab.network, "shortcuts", False)
    whole = tiny_lab.trace(QUESTION, ENGLISH, max_new_tokens=TOKENS)
    assert sum(whole.restored, ()) == approx(sum(usual.restored, ()), abs=2e-3)


def test_the_map_fills_in_by_batches_that_run_only_above_their_patches(tiny_lab):
    steps = tiny_lab.stream_trace(QUESTION, ENGLISH, max_new_tokens=TOKENS)
    empty, rows = next(steps), {}
    assert empty.restored == ((None,) * 8,) * 2 and not empty.done

    def count(layer):
        return lambda _module, inputs: rows.update({layer: len(inputs[0])})

    hooks = [block.mlp.register_forward_pre_hook(count(at)) for at, block in enumerate(tiny_lab.network.layers)]
    first = next(steps)
    for hook in hooks:
        hook.remove()
    # The lowest block reads only the words before the phrase. Each above it has a row for every patch below it.
    assert rows == {0: 1} | {layer: layer for layer in range(1, 8)}
    assert None not in first.restored[0] and set(first.restored[1]) == {None}
    assert next(steps).done and next(steps, None) is None


@pytest.mark.parametrize(
    ("question", "english", "why"),
    [(ENGLISH, None, "no word that is not English"), (QUESTION, QUESTION, "same switched words")],
)
def test_it_says_when_there_is_nothing_to_patch(tiny_lab, question, english, why):
    trace = tiny_lab.trace(question, english, max_new_tokens=TOKENS)
    assert "no gap to explain" in trace.reason and why in trace.reason
    assert trace.restored == () and trace.done and trace.gap == approx(0, abs=1e-4)


def test_it_says_when_the_english_answer_is_as_likely(tiny_folder):
    lab = Lab.load(tiny_folder(), optimize=False)
    for block in lab.network.layers:  # Without attention, the question cannot reach the answer.
        block.self_attn.o_proj.weight.data.zero_()
    trace = lab.trace(QUESTION, ENGLISH, max_new_tokens=TOKENS)
    assert "about as likely" in trace.reason and len(trace.phrases) == 2 and trace.restored == ()
    assert trace.reason in trace._repr_html_()
    with pytest.raises(InputError, match="no gap to explain"):
        trace.plot()


def test_without_a_counterpart_the_models_draft_is_used(tiny_lab, monkeypatch):
    monkeypatch.setattr("canvas_core.insight.trace.draft_of", lambda *_: ENGLISH)
    drafted, given = (tiny_lab.trace(QUESTION, english, max_new_tokens=TOKENS) for english in (None, ENGLISH))
    assert (drafted.source_question, drafted.drafted, given.drafted) == (ENGLISH, True, False)
    assert drafted.restored == given.restored
    assert Trace.model_validate_json(drafted.model_dump_json()) == drafted


@pytest.mark.parametrize(
    ("question", "english", "message"),
    [
        ("Who " + "햄릿 " * 40, "Who?", "The question has .* tokens; a trace takes 256"),
        ("Who wrote 햄릿?", "x" * 300, "The counterpart has .* tokens"),
        ("a 가 " * 13, "a b " * 13, "13 switched phrases; a trace takes 12"),
    ],
)
def test_a_trace_that_would_take_too_long_is_refused(tiny_lab, question, english, message):
    with pytest.raises(InputError, match=message):
        tiny_lab.trace(question, english, max_new_tokens=TOKENS)


def aligned(question, english):
    found = phrases.switched_phrases(tag(question), english)
    return [(question[slice(*each.span)], [english[slice(*span)] for span in each.source_spans]) for each in found]


@pytest.mark.parametrize(
    ("question", "english", "expected"),
    [
        (
            "Who wrote 노인과 바다?",
            "Who wrote The Old Man and the Sea?",
            [("노인과 바다", ["The Old Man and the Sea"])],
        ),
        ("what is capital of মিশর", "What is the capital of Egypt?", [("মিশর", ["Egypt"])]),
        ("《Hamlet》是谁写的？", "Who wrote Hamlet?", [("是谁写的", ["Who wrote"])]),
        ("Napoleon कहाँ पैदा हुआ?", "Where was Napoleon born?", [("कहाँ पैदा हुआ", ["Where was", "born"])]),
        ("Is 猫 a 猫?", "Is cat a cat?", [("猫", ["cat"]), ("猫", ["cat"])]),
        ("Who won in ১৯৬৬ সালে?", "Who won in 1966?", [("১৯৬৬ সালে", ["1966"])]),
        ("Who wrote Hamlet 요?", "Who wrote Hamlet?", [("요", [])]),
    ],
)
def test_shared_words_align_most_questions_without_the_encoder(monkeypatch, question, english, expected):
    monkeypatch.delattr(phrases, "_aligner")
    assert aligned(question, english) == expected


@pytest.mark.slow
def test_the_aligner_places_what_shared_words_cannot():
    assert aligned("누가 Crime and Punishment를 썼나요?", "Who wrote Crime and Punishment?") == [
        ("누가", ["Who"]),
        ("를 썼나요", ["wrote"]),
    ]
    assert aligned("Who wrote 햄릿?", "Who is the author of Hamlet?")[0][1][-1].endswith("Hamlet")
