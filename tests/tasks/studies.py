"""Small studies for the tests of running and resuming."""

from collections import deque

from canvas_core.data.loader import load_questions
from canvas_core.study.local_backend import LocalBackend
from canvas_core.study.runner import run_task
from canvas_core.study.settings import Study
from canvas_core.tasks.preparation import task_for
from canvas_core.tasks.questions.format import read_run


def small_study(**settings):
    return Study(**{"languages": ("ko", "zh"), "limit": 12, "max_new_tokens": 4} | settings)


def finish(lab, folder, data="everyday", batch_size=32, **settings):
    study = small_study(**settings)
    questions = load_questions(data, study.source) if isinstance(data, str) else data
    deque(run_task(task_for(questions, study), LocalBackend(lab, batch_size), folder), maxlen=0)
    return read_run(folder)


def answers(run):
    """Each row's id and texts, in the order written."""
    return [(record.id, {name: reply.text for name, reply in record.answers.items()}) for record in run.records]
