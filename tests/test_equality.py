"""The fast path against the plain procedure, in float32, on every family. Runs on a GPU where there is one."""

import zlib

import pytest
import torch
from pytest import approx
from torch.nn.functional import cosine_similarity, normalize
from transformers import GenerationConfig

from benchmarks.plain import Plain
from benchmarks.tiny_models import FAMILIES, save_tiny_model
from canvas_core import Lab, Request, Steering
from canvas_core.answers import anchored
from canvas_core.comparison import prepare, report
from canvas_core.engine import activations, pipeline
from canvas_core.engine.mu import unrelated_questions
from tests.engine.models import lab_of, plain_of

TOKENS = 8
QUESTION = "Germany의 수도는 어디인가요?"
COUNTERPARTS = {"source_question": "What is the capital of Germany?", "target_question": "독일의 수도는 어디인가요?"}
QUESTIONS = [
    QUESTION,
    "Who wrote 오만과 편견 and when was it printed?",
    "Who wrote it?",
    "What is 埃及?",
    "Which 강 flows?",
]


def assert_same_answer(answer, expected):
    assert answer.token_ids == expected.ids
    assert answer.logprobs == approx(expected.logprobs, abs=2e-3)


def tags_of(result):
    return [token.tag for token in result.tokens]


@pytest.fixture(scope="module", params=FAMILIES)
def models(request, tiny_folder):
    lab = lab_of(tiny_folder(request.param))
    assert lab.network.shortcuts
    return lab, plain_of(tiny_folder(request.param))


def test_base_equals_generate(models):
    lab, plain = models
    for question in QUESTIONS[:3]:
        assert_same_answer(lab.compare(question, max_new_tokens=TOKENS).base, plain.generate(question, TOKENS))


def test_zero_alpha_equals_base(models):
    lab, plain = models
    result = lab.compare(QUESTION, max_new_tokens=TOKENS, steering=Steering(alpha=0))
    assert result.steered
    assert_same_answer(result.canvas, plain.generate(QUESTION, TOKENS))
    assert result.anchor_bias.canvas == approx(result.anchor_bias.base, abs=1e-4)


@pytest.mark.parametrize(
    ("steering", "layers"),
    [
        (Steering(), None),
        (Steering(alpha=0.6, span=100), range(8)),
        (Steering(alpha=0.9, first_layer=2, last_layer=4), range(2, 5)),
    ],
    ids=["paper", "all-layers", "middle-layers"],
)
def test_fast_path_equals_two_plain_passes(models, steering, layers):
    lab, plain = models
    result = lab.compare(QUESTION, max_new_tokens=TOKENS, steering=steering, **COUNTERPARTS)
    expected = plain.canvas(QUESTION, tags_of(result), TOKENS, layers, steering.alpha)

    assert (result.gamma, result.alpha) == approx((expected.gamma, expected.alpha), abs=1e-4)
    assert_same_answer(result.canvas, expected.answer)
    # Steering moves the logits by more than the comparison above would overlook.
    assert result.canvas.logprobs != approx(result.base.logprobs, abs=1e-2)
    with expected.edit():
        steered = plain.states(QUESTION)[0]
    for curve, hidden in ((result.anchor_bias.base, plain.states(QUESTION)[0]), (result.anchor_bias.canvas, steered)):
        assert curve == approx(plain.anchor_bias(hidden, **COUNTERPARTS).tolist(), abs=1e-4)


def test_batch_equals_its_rows_alone(models):
    lab, _ = models
    settings = [
        COUNTERPARTS | {"rand": True},
        {"steering": Steering(span=70)},
        {"max_new_tokens": 3},
        {"source_question": "What is Egypt?", "target_question": "埃及是什么？"},
        {"steering": Steering(alpha=0.8, first_layer=1, last_layer=2)},
    ]
    requests = [Request(question=q, **{"max_new_tokens": TOKENS} | s) for q, s in zip(QUESTIONS, settings, strict=True)]
    prepared = [prepare(lab.network, request) for request in requests]
    # Straight to the engine, so that these very different lengths share one padded batch.
    *_, outcomes = pipeline.stream(lab.network, anchored(lab.network, prepared))

    for each, outcome in zip(prepared, outcomes, strict=True):
        together, alone = report(lab.network, lab.info, each, outcome, 0), lab.compare(**dict(each.request))
        assert together.gamma == approx(alone.gamma, abs=1e-4)
        for name, answer in alone.answers.items():
            assert together.answers[name].token_ids == answer.token_ids
            assert together.answers[name].logprobs == approx(answer.logprobs, abs=2e-3)
        if alone.anchor_bias:
            assert together.anchor_bias.canvas == approx(alone.anchor_bias.canvas, abs=1e-4)


@pytest.fixture(scope="module")
def plain(tiny_folder, tiny_lab):
    return Plain(tiny_folder(), device=tiny_lab.info.device)


def test_rand_steers_as_hard_toward_a_seeded_direction(tiny_lab, plain):
    def turn(canvases):
        seeded = torch.Generator().manual_seed(zlib.crc32(QUESTION.encode(), 7))
        noise = torch.randn(canvases.shape, generator=seeded).to(canvases.device)
        return normalize(noise, dim=-1) * canvases.norm(dim=-1, keepdim=True)

    result = tiny_lab.compare(QUESTION, max_new_tokens=TOKENS, rand=True, seed=7)
    assert_same_answer(result.rand, plain.canvas(QUESTION, tags_of(result), TOKENS, turn=turn).answer)
    assert result.rand.logprobs != approx(result.canvas.logprobs, abs=1e-2)


def test_in_context_estimate_keeps_the_clean_anchors(tiny_lab, plain):
    result = tiny_lab.compare(QUESTION, max_new_tokens=1)
    source, target = ([i for i, tag in enumerate(tags_of(result)) if tag == name] for name in ("source", "target"))
    clean = plain.states(QUESTION)[0]
    with plain.canvas(QUESTION, tags_of(result), 1).edit():
        steered = plain.states(QUESTION)[0]
    canvas, anchor = clean[:, source].mean(1), clean[:, target].mean(1)

    assert result.anchor_bias.kind == "in_context"
    for name, hidden in (("base", clean), ("canvas", steered)):
        mixed = hidden[:, source + target].mean(1)
        curve = cosine_similarity(mixed, canvas, dim=-1) - cosine_similarity(mixed, anchor, dim=-1)
        lean = cosine_similarity(hidden, canvas[:, None], dim=-1) - cosine_similarity(hidden, anchor[:, None], dim=-1)
        assert getattr(result.anchor_bias, name) == approx(curve.tolist(), abs=1e-4)
        assert torch.tensor(result.anchor_bias.details[name].token_lean) == approx(lean.cpu(), abs=1e-3)


def test_summaries_follow_their_definitions(tiny_lab, plain):
    result = tiny_lab.compare(QUESTION, max_new_tokens=1, **COUNTERPARTS)
    spans = [plain.states(question)[0].mean(1) for question in unrelated_questions("en")]
    pairs = [cosine_similarity(a, b, dim=-1) for i, a in enumerate(spans) for b in spans[:i]]
    mu = torch.stack(pairs).mean(0).cpu()
    raw = torch.tensor(result.anchor_bias.base)
    base = result.anchor_bias.details["base"]
    assert result.anchor_bias.mu == approx(mu.tolist(), abs=1e-4)
    assert base.normalised == approx((raw / (1 - mu)).tolist(), abs=1e-3)
    assert base.upper_mean == approx(float((raw / (1 - mu))[4:].mean()), abs=1e-3)
    assert base.source_anchored_share == int((raw > 0).sum()) / 8

    before = plain.states(QUESTION)[0].mean(1)
    with plain.canvas(QUESTION, tags_of(result), 1).edit():
        moved = plain.states(QUESTION)[0].mean(1) - before
    source, target = (plain.states(text)[0].mean(1) for text in COUNTERPARTS.values())
    axis = source - target
    canvas = result.anchor_bias.details["canvas"]
    assert canvas.eta_by_layer == approx(((moved * axis).sum(1) / axis.square().sum(1)).tolist(), abs=1e-4)
    assert canvas.eta == approx(float(moved[5:].mean(0) @ axis[5:].mean(0) / axis[5:].mean(0).square().sum()), abs=1e-4)


def test_a_question_too_long_to_stack_whole_is_measured_alike(tiny_lab, monkeypatch):
    whole = tiny_lab.compare(QUESTION, max_new_tokens=1)
    width = tiny_lab.network.module.config.hidden_size
    monkeypatch.setattr(activations, "_MOST_STACKED", 3 * len(whole.tokens) * width)
    in_threes = tiny_lab.compare(QUESTION, max_new_tokens=1)
    assert in_threes.anchor_bias.canvas == approx(whole.anchor_bias.canvas, abs=1e-5)
    one, other = (torch.tensor(each.anchor_bias.details["canvas"].token_lean) for each in (whole, in_threes))
    assert other == approx(one, abs=2e-3)


def test_a_long_answer_outgrows_its_buffers_and_stays_equal(tmp_path):
    folder = save_tiny_model(tmp_path)
    GenerationConfig(eos_token_id=2, pad_token_id=0).save_pretrained(folder)
    lab = Lab.load(folder)
    expected = Plain(folder, device=lab.info.device).generate(QUESTIONS[1], 80)
    assert len(expected.ids) > 70
    assert_same_answer(lab.compare(QUESTIONS[1], max_new_tokens=80).base, expected)


def test_layers_that_share_keys_are_steered_without_the_shortcuts(tmp_path):
    sizes = {"head_dim": 12, "num_kv_shared_layers": 2, "hidden_size_per_layer_input": 0, "global_head_dim": 12}
    folder = save_tiny_model(tmp_path, "gemma4_text", layer_types=["sliding_attention", "full_attention"] * 4, **sizes)
    lab = Lab.load(folder)
    result = lab.compare(QUESTION, max_new_tokens=TOKENS, steering=Steering(span=70))
    expected = Plain(folder, device=lab.info.device).canvas(QUESTION, tags_of(result), TOKENS, range(2, 8))
    assert not lab.network.shortcuts
    assert_same_answer(result.canvas, expected.answer)
