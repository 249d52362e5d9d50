from canvas_core.figures.dashboards.render import warming
from canvas_core.reports import statistics
from tests.exports.runs import sample
from tests.results.test_pages import charts
from ui.results.library import Library


def test_after_warming_a_change_of_language_computes_no_interval(tmp_path, monkeypatch):
    runs = Library([sample(tmp_path / "run", 40)], shipped=()).runs()
    list(warming(runs))
    monkeypatch.delattr(statistics, "_sample")
    assert "gain-by-condition" in charts(runs, page="language", language="ko")
