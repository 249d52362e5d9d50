import json
from collections import Counter
from dataclasses import replace

import pytest
import torch
from pytest import approx
from torch.nn.functional import cosine_similarity, normalize

from benchmarks.plain import Plain
from canvas_core import Lab, Steering
from canvas_core.data.loader import load_questions
from canvas_core.engine import pipeline
from canvas_core.errors import ModelError
from canvas_core.measures.scores import f1
from canvas_core.tasks.questions.report import build_report
from tests.tasks.studies import answers, finish


@pytest.fixture(scope="module")
def run(tiny_lab, tmp_path_factory):
    return finish(tiny_lab, tmp_path_factory.mktemp("run"), timed=2)


def compared(lab, record, **options):
    texts = record.texts
    return lab.compare(
        texts.question, "en", record.language, texts.source_question, texts.target_question, 4, **options
    )


def file_of(folder, *rows):
    path = folder / "questions.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def test_rows_equal_the_plain_procedure(run, tiny_lab, tiny_folder):
    plain, unscale = Plain(tiny_folder()), 1 - torch.tensor(run.manifest.mu)
    for record in run.records[:3]:
        forms = {"source": record.texts.source_question, "target": record.texts.target_question}
        forms["base"] = question = record.texts.question
        tags = [token.tag for token in compared(tiny_lab, record).tokens]
        steered = plain.canvas(question, tags, 4)
        for name, answer in [
            *((name, plain.generate(text, 4)) for name, text in forms.items()),
            ("canvas", steered.answer),
        ]:
            assert record.answers[name].tokens == len(answer.ids)
            assert record.answers[name].logprob == approx(sum(answer.logprobs) / len(answer.ids), abs=2e-3)
        assert (record.answers["canvas"].gamma, record.answers["canvas"].alpha) == approx(
            (steered.gamma, steered.alpha), abs=2e-4
        )
        assert record.rho == approx(tags.count("source") / (len(tags) - tags.count("other")), abs=1e-4)

        states = [plain.states(text)[0] for text in forms.values()]
        with steered.edit():
            after = plain.states(question)[0].mean(1)
        source, target, before = (each.mean(1) for each in states)
        for name, pooled in (("base", before), ("canvas", after)):
            raw = cosine_similarity(pooled, source) - cosine_similarity(pooled, target)
            placement = record.placements[name]
            assert placement.raw == approx(raw.tolist(), abs=1e-4)
            assert placement.upper_mean == approx(float((raw / unscale)[4:].mean()), abs=2e-3)
            assert placement.to_source == approx(float(cosine_similarity(pooled, source)[5:].mean()), abs=2e-4)
        eta = ((after - before) * (source - target)).sum(-1) / (source - target).square().sum(-1)
        assert record.placements["canvas"].eta_by_layer == approx(eta[5:].tolist(), abs=2e-4)

        raw = cosine_similarity(before, source) - cosine_similarity(before, target)
        assert record.matched.scaled == approx(
            float((raw / (1 - cosine_similarity(source, target)))[4:].mean()), abs=2e-3
        )
        source, target, before = (normalize(each, dim=-1).mean(1) for each in states)
        by_token = cosine_similarity(before, source) - cosine_similarity(before, target)
        assert record.matched.token_raw == approx(float(by_token[4:].mean()), abs=1e-4)
        assert record.matched.token_normalised == approx(float((by_token / unscale)[4:].mean()), abs=2e-3)


def test_rows_equal_what_the_page_shows(run, tiny_lab):
    for record in run.records[:4]:
        result = compared(tiny_lab, record, rand=True)
        assert {name: record.answers[name].text for name in result.answers} == {
            name: answer.text for name, answer in result.answers.items()
        }
        alone = tiny_lab.compare(record.texts.question, target=record.language, max_new_tokens=1)
        assert record.matched.estimate == approx(alone.anchor_bias.details["base"].upper_mean, abs=2e-3)


def test_the_plane_has_the_mean_counterparts_at_its_ends(run):
    for side, x in (("source_point", 1), ("target_point", -1)):
        points = torch.tensor([getattr(record.matched, side) for record in run.records])
        assert points.mean(0).tolist() == approx([x, 0], abs=2e-3)


def test_only_the_timed_rows_have_a_latency(run):
    timed = Counter(name for record in run.records for name, reply in record.answers.items() if reply.alone_ms)
    assert timed == {"base": 2, "canvas": 2, "rand": 2}
    assert sum(bool(record.comparison_ms) for record in run.records) == 2


@pytest.mark.parametrize("batch_size", [1, 5])
def test_answers_do_not_depend_on_the_batch_size(run, tiny_lab, tmp_path, batch_size):
    assert answers(finish(tiny_lab, tmp_path, batch_size=batch_size)) == answers(run)


def test_a_cheap_run_has_the_same_anchors_and_fewer_answers(run, tiny_lab, tmp_path):
    cheap = finish(tiny_lab, tmp_path, rand=False, counterpart_answers=False)
    for record, full in zip(cheap.records, run.records, strict=True):
        assert list(record.answers) == ["base", "canvas"]
        assert record.placements["canvas"].raw == approx(full.placements["canvas"].raw, abs=1e-4)


def test_each_counterpart_is_answered_once_across_windows(tiny_lab, tmp_path, monkeypatch):
    everyday, asked, real = load_questions("everyday"), [], pipeline.run
    rows = [row for row in everyday.rows if row.group == everyday.rows[0].group]

    def counting(network, questions, batch_size):
        asked.extend(question.prompt for question in questions if question.tags is None)
        return real(network, questions, batch_size)

    monkeypatch.setattr(pipeline, "run", counting)
    finish(tiny_lab, tmp_path, replace(everyday, rows=rows), batch_size=1, languages=("ko", "zh", "ja"), limit=None)
    assert len(asked) == len(set(asked)) == 1 + 3


def test_each_column_unlocks_its_measures_and_faulty_rows_keep_a_line(run, tiny_lab, tmp_path):
    known = run.records[0]
    texts, given = known.texts.model_dump(exclude={"gold"}), known.answers["base"].text
    data = file_of(
        tmp_path,
        {"id": "bare", "question": texts["question"]},
        {"id": "full", **texts, "answers": ["something else", given]},
        {"id": "mistranslated", **texts, "answer": "zzz", "language": known.language, "tgt_lang": "Bhojpuri"},
        {"id": "empty", "question": ""},
        {"id": "long", "question": "What is 독일? " * 150},
    )
    found = finish(tiny_lab, tmp_path / "run", data, languages=(), limit=None)
    rows = {record.id: record for record in found.records}
    assert {name: (list(row.answers), row.anchors) for name, row in rows.items()} == {
        "bare": (["base", "canvas", "rand"], "in_context"),
        "full": (["source", "target", "base", "canvas", "rand"], "matched"),
        "mistranslated": (["source", "base", "canvas", "rand"], "in_context"),
        "empty": ([], None),
        "long": ([], None),
    }
    assert [rows[name].answers["base"].f1 for name in ("bare", "full", "mistranslated")] == [None, f1(given, given), 0]
    assert rows["full"].answers["base"].exact_match and not rows["mistranslated"].answers["base"].correct
    assert "refused" in rows["long"].faults and "context holds 512" in rows["long"].skipped
    tables = build_report([found]).tables
    assert tables["runs"].records()[0]["not_run"] == 2
    assert [(row["n"], row["n_placed"]) for row in tables["other-conditions"].records()] == [(3, 1)]
    assert {row["n"] for row in tables["gains"].records()} == {2}


def test_a_codemixqa_run_holds_no_question_or_gold_answer(tiny_lab, tmp_path):
    texts = {"question_cs": "Zebra는?", "question_en": "Zebra?", "question_tgt": "얼룩말은?", "gold_answer": "Okapi"}
    data = file_of(tmp_path, {"uid": "1", "pair_code": "kor-eng", "original_index": 1, **texts})
    run = finish(tiny_lab, tmp_path / "run", data, languages=())
    stored = "".join(path.read_text(encoding="utf-8") for path in run.folder.iterdir())
    assert run.records[0].answers["base"].f1 == 0
    assert not [text for text in ("Zebra", "얼룩말", "Okapi", str(tmp_path)) if text in stored]


def test_a_sweep_equals_separate_runs_and_decodes_equal_edits_once(tiny_lab, tmp_path, monkeypatch):
    batches, real = [], pipeline.steered_prefill
    monkeypatch.setattr(
        pipeline, "steered_prefill", lambda *given, **more: batches.append(len(given[2])) or real(*given, **more)
    )
    sweeps = ("span", "schedule", "tagger")
    run = finish(tiny_lab, tmp_path, languages=("es", "ko"), limit=2, sweeps=sweeps, counterpart_answers=False)
    # Per row: base, Rand, CANVAS, and at most 4 other spans, 16 other schedules and 4 other taggers.
    assert {len(record.answers) for record in run.records} == {3 + 5 + 17 + 5}
    assert sum(batches) <= 2 * (3 + 4 + 16 + 4) - 8
    separately = {
        "span:30": {},
        "span:70": {"steering": Steering(span=70)},
        "schedule:0.60/0.15/0.85": {"steering": Steering(alpha_base=0.6, alpha_min=0.15, alpha_max=0.85)},
        "tagger:unicode": {"tagger": "unicode"},
        "tagger:oracle": {"tagger": "oracle"},
    }
    for record in run.records:
        for name, options in separately.items():
            result, reply = compared(tiny_lab, record, **options), record.answers[name]
            assert (reply.text, reply.alpha) == (result.canvas.text, approx(result.alpha, abs=2e-4))
            assert reply.logprob == approx(sum(result.canvas.logprobs) / reply.tokens, abs=2e-3)
    tables = build_report([run], ["span-sweep", "schedule-sweep", "tagger-sweep"]).tables
    assert [len(table.rows) for table in tables.values()] == [5, 17, 5]
    assert {row["tagger"]: row["not_steered"] for row in tables["tagger-sweep"].records()}["unicode"] == 50
    # CANVAS cannot differ from itself. Another setting that happens to tie with it still has an interval.
    for sweep, own in zip(sweeps, ("30", "0.45/0.05/0.75", "default"), strict=True):
        certain = [row for row in tables[f"{sweep}-sweep"].records() if row["over_canvas_low"] is None]
        assert [(row[sweep], row["over_canvas"]) for row in certain] == [(own, 0)]


def test_routing_on_a_mixture_of_experts_equals_the_routers_own_choices(tiny_folder, tmp_path, run):
    record = finish(Lab.load(tiny_folder("mixtral")), tmp_path, limit=2).records[0]
    plain = Plain(tiny_folder("mixtral"))

    def counts(question):
        ids, span = plain.encode(question)
        logits = plain.model(ids, output_router_logits=True).router_logits
        return torch.stack([layer[span].topk(2).indices.flatten().bincount(minlength=4) for layer in logits]).float()

    mixed, target = counts(record.texts.question), counts(record.texts.target_question)
    overlap = (mixed * target > 0).sum(1) / (mixed + target > 0).sum(1)
    assert record.matched.routing.cosine_target == approx(float(cosine_similarity(mixed, target).mean()), abs=1e-3)
    assert record.matched.routing.jaccard_target == approx(float(overlap.mean()), abs=1e-3)
    assert run.records[0].matched.routing is None


@pytest.mark.parametrize(
    ("data", "source", "tables"),
    [("everyday", "es", {"pivot-frames", "pivot-gains"}), ("word-order", "en", {"word-order"})],
)
def test_the_pivot_and_the_probes_get_their_tables(tiny_lab, tmp_path, data, source, tables):
    run = finish(tiny_lab, tmp_path, data, source=source, languages=("ko",), limit=4)
    assert set(build_report([run], ["pivot-frames", "pivot-gains", "word-order"]).tables) == tables
    assert run.manifest.mu_language == source


def limit_memory(monkeypatch, most):
    tried, real = [], pipeline.steps

    def run(network, questions, batch_size, **options):
        if questions and questions[0].tags:
            tried.append(batch_size)
            if batch_size > most:
                raise torch.OutOfMemoryError("CUDA out of memory")
        return real(network, questions, batch_size, **options)

    monkeypatch.setattr(pipeline, "steps", run)
    return tried


def test_out_of_memory_halves_the_batch(run, tiny_lab, tmp_path, monkeypatch):
    tried = limit_memory(monkeypatch, most=4)
    assert answers(finish(tiny_lab, tmp_path, batch_size=16)) == answers(run)
    assert tried == [16, 8, 4, 4, 4]  # the last three are the run's three windows


def test_out_of_memory_for_one_row_is_explained(tiny_lab, tmp_path, monkeypatch):
    limit_memory(monkeypatch, most=0)
    with pytest.raises(ModelError, match="even for one row"):
        finish(tiny_lab, tmp_path, batch_size=2)
