"""Small studies for the tests of running and resuming."""

from collections import deque

from canvas_core.tasks.questions.data.sets import load_questions
from canvas_core.tasks.questions.format import read_run
from canvas_core.tasks.questions.running.runner import run_study
from canvas_core.tasks.questions.settings import Study


def small_study(**settings):
    return Study(**{"languages": ("ko", "zh"), "limit": 12, "max_new_tokens": 4} | settings)


def finish(lab, folder, data="everyday", batch_size=32, **settings):
    study = small_study(**settings)
    questions = load_questions(data, study.source) if isinstance(data, str) else data
    deque(run_study(lab, questions, study, folder, batch_size), maxlen=0)
    return read_run(folder)


def answers(run):
    """Each row's id and texts, in the order written."""
    return [(record.id, {name: reply.text for name, reply in record.answers.items()}) for record in run.records]
