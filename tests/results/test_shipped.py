"""What ships in `precomputed` is whole, holds nobody else's text, and is what today's engine gives."""

import gzip
from pathlib import Path
from statistics import fmean

import pytest
from pytest import approx

from canvas_core import Lab, open_run, tag
from canvas_core.data.loader import load_questions
from canvas_core.data.mintaka import with_frames
from canvas_core.data_files import PRECOMPUTED
from canvas_core.measures.scores import RULES
from canvas_core.tasks.crossturn import format as crossturn
from canvas_core.tasks.questions.format import read_run
from canvas_core.tasks.questions.records import scores, without_quotation
from tests.needs import shared_file
from tests.shipped import CONVERSATIONS, manifests
from tests.tasks.studies import finish
from ui.examples import examples, stored_results
from ui.results.library import SHIPPED

# Runs on a publisher's questions that keep the model's answers, each with the publisher's files.
WITH_ANSWERS_ONLY = {
    name: files
    for files in ("cmu_qa", "hinglish_top", "mintaka")
    for name in manifests()
    if name.startswith(files.replace("_", "-"))
}


def test_every_file_is_small_text():
    paths = [path for path in PRECOMPUTED.rglob("*") if path.is_file()]
    for path in paths:
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        assert len(content) < 9e6 and "\0" not in content.decode(), path
    assert sum(path.stat().st_size for path in paths) < 15e6


@pytest.mark.parametrize("folder", sorted(SHIPPED.iterdir()), ids=lambda folder: folder.name)
def test_a_run_has_rows_and_is_on_todays_questions(folder):
    run = read_run(folder)
    assert run.records
    name = run.manifest.data.name
    # tests/tasks/test_compatibility.py holds the public data sets to their files.
    if folder.name == "codemixqa-2B":
        assert not run.manifest.data.stores_answers and not any(record.texts for record in run.records)
        # It cannot be scored again, and must say by which rules it was.
        assert run.manifest.scoring == RULES or "scores" in set(open_run(folder).table("cautions").about)
    elif folder.name in WITH_ANSWERS_ONLY:
        assert run.manifest.scoring == RULES and not any(record.texts or record.columns for record in run.records)
    else:
        assert run.manifest.scoring == RULES
        assert run.manifest.data.sha256 == load_questions(name, run.manifest.settings.source).used.sha256


@pytest.mark.parametrize("name", [name for name, each in manifests().items() if each.data.name == "everyday"])
def test_stored_scores_are_todays(name):
    run = read_run(SHIPPED / name)
    source = run.manifest.settings.source
    rows = {row.id: row for row in load_questions("everyday", source).rows}
    for record in (record for record in run.records if not record.skipped):
        reply = record.answers["base"]
        assert reply == reply.model_copy(update=scores(reply, rows[record.id], source)), record.id


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * ("mintaka" in name)) for name in WITH_ANSWERS_ONLY]
)
def test_a_run_on_a_publishers_rows_has_todays_scores_and_quotes_none(name):
    run, questions = read_run(SHIPPED / name), load_questions(shared_file(WITH_ANSWERS_ONLY[name]))
    assert run.manifest.data.sha256 == questions.used.sha256
    # Mintaka's frames take minutes to make, so only a small sample of them is held to this.
    rows = {row.id: row for row in with_frames(questions, run.manifest.settings.but(limit=1)).rows}
    replies = [(reply, rows[each.id]) for each in run.records if each.id in rows for reply in each.answers.values()]
    kept = [(reply, row) for reply, row in replies if not reply.quoted]
    assert 0.9 < len(kept) / len(replies) <= 1
    for reply, row in kept:
        assert reply == without_quotation(reply, row) == reply.model_copy(update=scores(reply, row, "en")), row.id


def test_the_conversation_run_is_finished_and_has_its_controls_and_its_rival():
    run = crossturn.read_run(PRECOMPUTED / CONVERSATIONS)
    # It keeps its replies, so it must be on our own conversations.
    assert run.finished and run.manifest.data.name == "recall"
    variants = {"plain", "system", "steered", "rand", "no-context", "recover"}
    assert all(record.answers.keys() == variants for record in run.records)


@pytest.mark.slow
def test_stored_rows_come_out_again(tmp_path):
    """The shipped runs' models are too large for a test. These ten rows of a small one were made like the oldest."""
    stored = read_run(Path(__file__).with_name("stored-rows"))
    # Not in the stored bfloat16, whose rounding depends on the batch and the processor. So close calls may differ.
    lab = Lab.load(stored.manifest.model.name, "float32")
    fresh = finish(lab, tmp_path, **dict(stored.manifest.settings) | {"timed": 0, "rand": False})
    by_id = {record.id: record for record in stored.records}
    same = []
    for now in fresh.records:
        then = by_id[now.id]
        assert (now.rho, now.texts) == (then.rho, then.texts)
        assert now.answers["canvas"].alpha == approx(then.answers["canvas"].alpha, abs=0.02)
        for name, placement in now.placements.items():
            assert placement.raw == approx(then.placements[name].raw, abs=0.02)
        same += [reply.text == then.answers[name].text for name, reply in now.answers.items()]
    assert lab.info.revision == stored.manifest.model.revision
    assert fmean(same) >= 0.75


def test_each_example_has_a_stored_result_with_todays_tags():
    for example in examples():
        result = stored_results()[example.question]
        assert {name: getattr(result.request, name) for name in example.texts} == example.texts
        assert result.target == tag(example.question).target
