"""Drawing while large runs are still being read."""

import threading

from tests.exports.runs import sample
from ui.results import library
from ui.results.library import Library


def held_back(monkeypatch, *names):
    """Makes the runs with these names as slow to read as the test likes."""
    gates, read = {name: threading.Event() for name in names}, library.read_manifest
    monkeypatch.setattr(library, "_SECONDS_FOR_ALL", 0)
    monkeypatch.setattr(
        library, "read_manifest", lambda at: (at.name not in gates or gates[at.name].wait()) and read(at)
    )
    return gates


def keys(runs):
    return sorted(run.key for run in runs)


def test_a_page_waits_only_for_the_shipped_runs_and_the_one_that_it_names(tmp_path, monkeypatch):
    shipped, *own = (sample(tmp_path / name, 4) for name in ("shipped", "a-large", "b-large", "c-asked"))
    gates = held_back(monkeypatch, "a-large", "b-large")
    runs = Library(own, shipped=[shipped])
    assert runs.enough_for("#page=overview") == (1, ["a-large", "b-large", "c-asked"])

    threading.Timer(0.05, gates["a-large"].set).start()
    read, unread = runs.enough_for("#page=models&run=c-asked")
    assert "c-asked" in keys(runs.runs(read)) and "b-large" in unread

    for gate in gates.values():
        gate.set()
    assert keys(runs.runs()) == ["a-large", "b-large", "c-asked", "shipped"]
    assert keys(runs.runs(1)) == ["shipped"]  # what a download of the first page is made of


def test_a_first_drawing_leaves_out_a_run_that_it_does_not_name_until_all_are_read(tmp_path, monkeypatch):
    shipped, *own = (sample(tmp_path / name, 4) for name in ("shipped", "a-read", "b-large"))
    gates = held_back(monkeypatch, "b-large")
    runs = Library(own, shipped=[shipped])
    assert runs.enough_for("#run=a-read") == (2, ["b-large"])
    assert runs.enough_for("#page=overview") == (1, ["a-read", "b-large"])
    gates["b-large"].set()
    assert (len(runs.runs()), runs.enough_for("#page=overview")) == (3, (3, []))


def test_background_work_stands_still_while_a_page_is_drawn():
    runs, done = Library(shipped=()), []
    worker = threading.Thread(target=lambda: done.extend(runs.between_drawings("abc")))
    with runs.drawing():
        worker.start()
        worker.join(0.2)
        assert len(done) <= 1
    worker.join()
    assert done == ["a", "b", "c"]
