"""What earlier releases stored opens, and means what it meant."""

import json
import shutil
from pathlib import Path

import pytest

from canvas_core import (
    Comparison,
    CustomTask,
    InputError,
    Lab,
    Request,
    load_method,
    migrations,
    open_run,
    run_crossturn,
    run_study,
)
from canvas_core.data_files import PRECOMPUTED
from canvas_core.methods.catalogue import BUILT_IN, FITTED
from canvas_core.study.settings import Study
from tests.tasks.studies import finish

SAMPLES = Path(__file__).parent / "samples"


def test_combined_is_the_default_recommender_but_not_of_what_was_stored_without_one():
    assert Request(question="Who?").recommender == Study().recommender == "combined"
    result = Comparison.from_dict(json.loads((SAMPLES / "result-v1.json").read_bytes()))
    assert result.request.recommender == open_run(SAMPLES / "run-v1").manifest.settings.recommender == "restate"


def test_a_recommender_stops_a_resume_only_where_it_is_used(tiny_lab, tmp_path):
    few = {"limit": 1, "max_new_tokens": 1, "languages": ["ko"]}
    run_study("everyday", tiny_lab, tmp_path / "off", recommender="restate", **few)
    assert run_study("everyday", tiny_lab, tmp_path / "off", **few).finished
    run_study("everyday", tiny_lab, tmp_path / "on", recommend=True, recommender="restate", **few)
    with pytest.raises(InputError, match="recommender was restate and is now combined"):
        run_study("everyday", tiny_lab, tmp_path / "on", recommend=True, **few)


class Asking(CustomTask):
    def __init__(self, **options):
        self.options = options

    def samples(self):
        return [{}]

    def request(self, sample):
        return Request(question="Who?", max_new_tokens=1, **self.options)

    def score(self, sample, answer):
        return {}


@pytest.mark.parametrize(
    ("options", "released"),
    [
        ({}, "1339ca77d813a03e"),
        ({"recommend": True, "recommender": "restate"}, "785fc012161e3e50"),
        ({"recommend": True}, "91793b65b31ab0d7"),
    ],
)
def test_a_custom_task_has_the_hash_that_the_release_gave_the_same_requests(tiny_lab, tmp_path, options, released):
    assert run_study(Asking(**options), tiny_lab, tmp_path).manifest.data.sha256.startswith(released)


BEGUN = SAMPLES / "begun-v1"  # Release 0.1.0 fitted the file, and wrote the first row of each run.
METHODS = ["restate", "canvas,alpha=0.2,name=weak", BEGUN / "direction.safetensors"]
STUDIES = {
    "questions": (run_study, "everyday", {"languages": ["ko"], "limit": 3}),
    "conversations": (run_crossturn, "examples", {"conditions": ["zh_to_en"], "lengths": ["short"], "limit": 2}),
}


def run(lab, kind, folder, methods=METHODS):
    named = Lab(lab.network, lab.info.model_copy(update={"name": "tiny/llama", "revision": "first"}))
    start, data, settings = STUDIES[kind]
    return start(data, named, folder, methods=methods, max_new_tokens=3, **settings)


def begun_without_prompt(kind, folder):
    """The sample without the one method whose version has changed since."""
    shutil.copytree(BEGUN / kind, folder)
    for name, field in (("manifest.json", "methods"), ("results-0001.jsonl", "answers")):
        content = (folder / name).read_bytes()
        saved = [json.loads(each) for each in (content.splitlines() if field == "answers" else [content])]
        for each in saved:
            each[field].pop("prompt", None)
        (folder / name).write_text("".join(json.dumps(each) + "\n" for each in saved))
    return folder


def texts(study):
    return [(row.id, {name: answer.text for name, answer in row.answers.items()}) for row in study.run.records]


@pytest.mark.parametrize("kind", STUDIES)
def test_a_run_that_the_release_began_with_built_in_and_fitted_methods_resumes(tiny_lab, tmp_path, kind):
    assert not open_run(BEGUN / kind).finished
    with pytest.raises(InputError, match="begun with version 1 of 'prompt', and this release has version 2"):
        run(tiny_lab, kind, shutil.copytree(BEGUN / kind, tmp_path / "prompted"), [*METHODS, "prompt"])
    resumed = run(tiny_lab, kind, begun_without_prompt(kind, tmp_path / "old"))
    assert resumed.finished
    assert texts(resumed) == texts(run(tiny_lab, kind, tmp_path / "new"))
    assert resumed.manifest.methods["weak"].version == 1


def test_a_new_version_of_a_method_ends_its_runs_and_its_fitted_files(tiny_lab, tmp_path, monkeypatch):
    folder, first = begun_without_prompt("questions", tmp_path / "run"), load_method("restate").info
    monkeypatch.setitem(BUILT_IN, "restate", BUILT_IN["restate"]._replace(version=2))
    assert load_method("restate").info.sha256 != first.sha256
    with pytest.raises(InputError, match="begun with version 1 of 'restate', and this release has version 2"):
        run(tiny_lab, "questions", folder)
    monkeypatch.setitem(BUILT_IN, "direction", BUILT_IN["direction"]._replace(version=2))
    with pytest.raises(InputError, match="fitted for version 1 of direction"):
        load_method(METHODS[-1])


def test_a_new_version_of_the_recommender_ends_its_runs(tiny_lab, tmp_path, monkeypatch):
    assert finish(tiny_lab, tmp_path, limit=2, recommend=True, recommender="restate").manifest.recommender_version == 1
    monkeypatch.setitem(BUILT_IN, "restate", BUILT_IN["restate"]._replace(version=2))
    with pytest.raises(InputError, match="begun with version 1 of 'restate', and this release has version 2"):
        finish(tiny_lab, tmp_path, limit=2, recommend=True, recommender="restate")


def test_a_fit_of_the_first_learned_opens_and_goes_without_the_lexicon():
    fitted = load_method(SAMPLES / "learned-v1.safetensors")
    assert (fitted.version, fitted.settings, fitted.weights["up"].shape[2]) == (2, {"lexicon": 0}, 4)


def test_every_method_of_a_shipped_run_has_a_version_and_is_one_of_ours():
    today = {load_method(each).sha256 for each in (*BUILT_IN, *FITTED.glob("*/*.safetensors"))}
    # Some runs have the first versions, and the released weights of `learned`.
    today |= {migrations.method_hash("prompt", 1), *migrations._VERSION_1_FITTED}
    manifests = [migrations.manifest(json.loads(path.read_bytes())) for path in PRECOMPUTED.rglob("manifest.json")]
    methods = [each for manifest in manifests for each in manifest.get("methods", {}).values()]
    assert methods
    assert [each["name"] for each in methods if not each.get("version") or each["sha256"] not in today] == []


def test_a_run_whose_template_was_told_the_real_date_says_why_it_cannot_go_on(tiny_lab, tmp_path):
    dated = Lab(tiny_lab.network, tiny_lab.info.model_copy(update={"template_date": "2026-01-01"}))
    with pytest.raises(InputError, match="cannot go on: its chat template was told the real date"):
        run(dated, "questions", begun_without_prompt("questions", tmp_path / "run"))
