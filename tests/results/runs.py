"""One tiny run of each kind that the dashboards know."""

from canvas_core import Lab
from canvas_core.data.loader import load_questions
from tests.exports.runs import sample
from tests.tasks.studies import finish

MARKUP = '<img src=x onerror=alert(1)> {{value}} ${alert(2)} <a href="x">왜</a>'
METHODS = [f"m{number}" for number in range(1, 10)]


def with_many_methods(folder, model, rows=600):
    """Method N is right in N of every nine rows and else as base, and takes 1 + N/5 times as long."""

    def edit(number, row):
        answers = row["answers"]
        answers["base"]["alone_ms"] = answers["canvas"]["alone_ms"] = 100
        for count, name in enumerate(METHODS, 1):
            right = {"correct": True, "f1": 1} if number % 9 < count else {}
            answers[name] = answers["base"] | right | {"text": f"said by {name}", "alone_ms": 100 + 20 * count}

    return sample(folder, rows, edit, model=model)


def make_runs(folder, tiny_folder):
    dense, experts = Lab.load(tiny_folder()), Lab.load(tiny_folder("mixtral"))
    short = {"max_new_tokens": 2, "timed": 0, "limit": 8}
    finish(experts, folder / "experts", **short | {"timed": 2, "recommend": True})
    finish(dense, folder / "sweep", sweeps=("span", "schedule", "tagger"), **short | {"limit": 2})
    finish(dense, folder / "pivot", source="es", **short)
    finish(dense, folder / "order", "word-order", languages=(), **short)
    table = folder / "bare.tsv"
    table.write_text(f"question\tcondition\nWho wrote 햄릿?\t<b>mine\n{MARKUP}\t\nOnly English?\t\n", "utf-8")
    finish(dense, folder / "bare", load_questions(table), languages=(), **short)
    return folder
