"""A run that was begun under earlier rules, or with another μ, stays one run."""

import json
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from typer.testing import CliRunner

from canvas_core.cli import app
from canvas_core.data.loader import load_questions
from canvas_core.engine.pipeline import profiles
from canvas_core.errors import InputError
from canvas_core.measures.anchor_bias import background_similarity, normalised, upper_mean
from canvas_core.measures.scores import RULES
from canvas_core.request import default_system_prompt
from canvas_core.tasks.questions.format import read_run
from tests.tasks.studies import answers, finish

THINGS = {"неба": "синий", "угля": "чёрный", "снега": "белый", "травы": "зелёный", "крови": "красный"}
THINGS |= {"лимона": "жёлтый", "пепла": "серый", "шоколада": "коричневый", "моркови": "оранжевый", "сажи": "Чёрный."}
RUSSIAN = {"source": "ru", "languages": (), "limit": None, "rand": False}


def russian(folder, count):
    rows = [
        {"question": f"Какой color у {thing}?", "source_question": f"Какой цвет у {thing}?", "answer": colour}
        for thing, colour in list(THINGS.items())[:count]
    ]
    (folder / "ru.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return load_questions(folder / "ru.jsonl", "ru")


def as_released(folder, rows, **changes):
    """Keeps the first rows, and gives base an answer that the earlier rules took for right."""
    manifest = json.loads((folder / "manifest.json").read_text()) | changes
    del manifest["scoring"], manifest["mu_questions"]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    path = folder / "results-0001.jsonl"
    records = [json.loads(line) for line in path.read_text().splitlines()[:rows]]
    for record in records:
        gold = record.get("texts", {"gold": [""]})["gold"][0]
        record["answers"]["base"] |= {"text": f"<think>{gold}</think>黑色", "correct": True}
        for reply in record["answers"].values():
            reply.pop("language", None), reply.pop("other_language")
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def rescore(*words):
    return CliRunner().invoke(app, ["bench", "rescore", *map(str, words)], catch_exceptions=False)


def test_mu_is_from_the_runs_own_questions_with_different_answers(tiny_lab, tmp_path):
    run = finish(tiny_lab, tmp_path / "run", russian(tmp_path, 10), **RUSSIAN)
    assert (run.manifest.mu_language, run.manifest.mu_questions) == ("ru", 9)
    run = finish(tiny_lab, tmp_path / "nine", russian(tmp_path, 9), **RUSSIAN)
    prompts = [tiny_lab.network.prompt(default_system_prompt("ru"), r.texts.source_question, 0) for r in run.records]
    mu = background_similarity(np.stack([each.span for each in profiles(tiny_lab.network, prompts)]))
    assert run.manifest.mu == approx(mu.tolist(), abs=1e-5)
    place = run.records[0].placements["base"]
    assert place.upper_mean == approx(upper_mean(normalised(np.array(place.raw), mu)), abs=2e-3)


def test_too_few_questions_leave_english_mu_and_a_resumed_run_keeps_it(tiny_lab, tmp_path):
    few = finish(tiny_lab, tmp_path / "few", russian(tmp_path, 3), **RUSSIAN).manifest
    assert (few.mu_language, few.mu_questions) == ("en", None)
    own = finish(tiny_lab, tmp_path / "run", russian(tmp_path, 10), **RUSSIAN)
    as_released(own.folder, 2, mu=few.mu, mu_language="en")
    resumed = finish(tiny_lab, own.folder, russian(tmp_path, 10), **RUSSIAN)
    assert (resumed.manifest.mu, resumed.manifest.mu_language) == (few.mu, "en")
    place = resumed.records[-1].placements["base"]
    assert place.upper_mean == approx(upper_mean(normalised(np.array(place.raw), np.array(few.mu))), abs=2e-3)
    assert place.upper_mean != approx(own.records[-1].placements["base"].upper_mean, abs=1e-2)


def test_resuming_scores_the_earlier_rows_again(tiny_lab, tmp_path, caplog):
    finish(tiny_lab, tmp_path, limit=4)
    as_released(tmp_path, 2)
    before = answers(read_run(tmp_path))
    run = finish(tiny_lab, tmp_path, limit=4)
    assert run.finished and run.manifest.scoring == RULES and answers(run)[:2] == before
    assert not any(record.answers["base"].correct for record in run.records[:2])
    assert "scored again: 2 changed" in caplog.text


def test_a_run_without_answers_resumes_and_says_that_it_has_both_rules(tiny_lab, tmp_path, caplog):
    questions = replace(load_questions("everyday"), stores_text=False, stores_answers=False)
    finish(tiny_lab, tmp_path, questions, limit=4)
    as_released(tmp_path, 2)
    run = finish(tiny_lab, tmp_path, questions, limit=4)
    assert run.finished and run.manifest.scoring == 1 and "2 rows under earlier scoring rules" in caplog.text
    with pytest.raises(InputError, match="no answers to score again"):
        rescore(tmp_path)


def test_rescore_needs_no_model_and_asks_for_gold_answers_that_the_run_lacks(tiny_lab, tmp_path):
    finish(tiny_lab, tmp_path, replace(load_questions("everyday"), stores_text=False), limit=2, languages=("zh",))
    as_released(tmp_path, 2)
    for flags in ([], ["--data", "word-order"]):
        with pytest.raises(InputError, match=r"run on \(everyday\) as --data"):
            rescore(tmp_path, *flags)
    rescore(tmp_path, "--data", "everyday")
    base = read_run(tmp_path).records[0].answers["base"]
    assert (base.correct, base.language, base.other_language) == (False, "zh", True)
