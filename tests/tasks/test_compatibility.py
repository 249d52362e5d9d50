"""Run folders that exist must go on opening and resuming."""

import shutil
from dataclasses import replace
from functools import cache

import pytest

from canvas_core import InputError, Lab
from canvas_core.data.loader import load_questions
from canvas_core.data.sets import select
from canvas_core.data_files import PRECOMPUTED
from canvas_core.study import run_folder
from canvas_core.study.format import MANIFEST
from canvas_core.tasks.questions.format import STUDY, read_run
from tests.needs import shared_file
from tests.tasks.studies import finish

PUBLIC = {
    "codemixqa": "codemixqa/pairs_with_tgt.jsonl",
    "mintaka": "mintaka",
    "cmu-qa": "cmu_qa",
    "hinglish-top": "hinglish_top",
}
FOLDERS = sorted(path.parent for path in PRECOMPUTED.glob(f"runs/*/{MANIFEST}"))
loaded = cache(load_questions)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_shipped_run_has_todays_data_hash_and_row_order_and_resumes(folder, tmp_path):
    run = read_run(shutil.copytree(folder, tmp_path / "run"))
    saved = run.manifest
    name = shared_file(PUBLIC[saved.data.name]) if saved.data.name in PUBLIC else saved.data.name
    questions = loaded(name, saved.settings.source)
    if saved.data.name in ("codemixqa", "mintaka"):
        questions = replace(questions, stores_text=False, stores_answers=saved.data.stores_answers)
    written = [record.id for record in run.records]
    if saved.data.name == "mintaka":
        # Its frames need the aligner's model. The hash is of all that decides them, and of --no-text.
        assert questions.used.sha256 == saved.data.sha256
        assert run_folder.begin(run.folder, STUDY, saved) == set(written)
        return
    assert questions.used == saved.data
    rows = select(questions, saved.settings)
    assert (len(rows), [row.id for row in rows[: len(written)]]) == (saved.rows, written)
    today = saved.model_copy(update={"data": questions.used})
    assert run_folder.begin(run.folder, STUDY, today) == set(written)


def test_the_hash_of_everyday_is_the_one_that_format_1_began_with():
    assert load_questions("everyday").used.sha256.startswith("b4f2ba86625da7f962bddd4574e960dd")


def test_a_resume_under_another_quantisation_is_refused(tiny_lab, tmp_path):
    finish(tiny_lab, tmp_path, limit=1)
    quantised = Lab(tiny_lab.network, tiny_lab.info.model_copy(update={"quantize": "nf4"}))
    with pytest.raises(InputError, match="model quantize was None and is now nf4"):
        finish(quantised, tmp_path, limit=1)
