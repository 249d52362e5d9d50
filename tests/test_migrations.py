"""What earlier releases stored opens, and means what it meant."""

import json
from pathlib import Path

import pytest

from canvas_core import Comparison, CustomTask, InputError, Request, open_run, run_study
from canvas_core.tasks.questions.settings import Study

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
