"""The results tab. The browser sends an address, and gets the page that it names."""

import base64
import gc
import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from plotly.io.json import to_json_plotly

from canvas_core.figures.dashboards import names, render
from canvas_core.figures.dashboards.page import View
from canvas_core.figures.dashboards.runs import YOURS, QuestionRun
from canvas_core.reports.table import table_csv
from ui.components import html
from ui.hosting.host import ModelHost
from ui.links import fragment
from ui.markup import glossary
from ui.results.library import Library
from ui.upload.store import upload_of, uploaded_at
from ui.upload.study import Upload

_YOUNG_COLLECTIONS_PER_FULL = 1_000  # Python's own is 10
_UPLOADED: WeakKeyDictionary[Upload, QuestionRun] = WeakKeyDictionary()


def build(runs: Sequence[Path], models: ModelHost | None = None) -> None:
    # The runs stay for good, and a full collection that walks them stalls a request. So make those rare.
    gc.set_threshold(*gc.get_threshold()[:2], _YOUNG_COLLECTIONS_PER_FULL)
    library, first_visit = Library(runs), threading.Lock()

    def view_of(asked: dict[str, Any], read: int | None, uploaded: Sequence[QuestionRun]) -> View:
        view = View(str(asked.get("address", "")), [*library.runs(read), *uploaded], fragment)
        view.live_model = lab.info.name if models and (lab := models.lab) else None
        view.notices += library.damaged
        return view

    def draw(asked: dict[str, Any]) -> str:
        upload = upload_of(asked.get("upload"), asked.get("study")) or upload_of(asked.get("upload"))
        uploaded = _measured(upload) if upload else []
        read, unread = (None, []) if asked.get("whole") else library.enough_for(str(asked.get("address", "")))
        view = view_of(asked, read, uploaded)
        if unread:
            view.notices.append(f"Still being read, and not in these figures yet: {names.listed(unread)}.")
        if upload and not uploaded:
            view.notices.append("Your upload has no answered row yet, so it is not in these figures.")
        # A download sends this back, since by then there may be more runs, another study or more rows.
        shown: dict[str, Any] = {"read": read}
        if upload and uploaded:
            shown |= {"study": str(uploaded_at(upload)), "rows": len(uploaded[0].stored.records)}
        with library.drawing():
            page = to_json_plotly(render.drawn(view) | {"shown": shown, "partial": bool(unread)})
        # The pages are warmed on the first visit. At start-up that would hold back the model, and may never be needed.
        if first_visit.acquire(blocking=False):
            threading.Thread(target=_warm, args=(library,), name="warm-results", daemon=True).start()
        return page

    def download(asked: dict[str, Any]) -> str | None:
        """Gives a drawn chart's data as CSV in base64, or None if the study that was drawn with it is gone."""
        study = asked.get("study")
        read, rows = (value if isinstance(value := asked.get(name), int) else None for name in ("read", "rows"))
        upload = upload_of(asked.get("upload"), study) if study else None
        if study and not upload:
            return None
        view = view_of(asked, read, _measured(upload, rows) if upload else [])
        charts = render.charts_in(render.blocks_of(render.page_of(view), view))
        found = next((chart for chart in charts if chart.key == asked.get("chart")), None)
        return base64.b64encode(table_csv(found.data())).decode() if found else None

    html(
        '<div class="dashboard"><div class="dashboard-head"></div>'
        '<div class="dashboard-body"><p class="placeholder">Reading the runs…</p></div></div>',
        js_on_load="window.canvasResults.start(element, server);",
        server_functions=[draw, download],
        elem_id="dashboard",
    )
    html(glossary.pointers("frame", "anchor-bias", "rand", "f1", "percent-correct", "share-of-the-loss-won-back"))


def _warm(library: Library) -> None:
    deque(library.between_drawings(render.warming(library.runs())), maxlen=0)


def _measured(upload: Upload, rows: int | None = None) -> list[QuestionRun]:
    """Gives an upload's run so far, or its first `rows`. The whole run's tables are kept until more rows come."""
    if (run := upload.run) is None:
        return []
    if rows is not None and rows < len(run.records):
        return [QuestionRun(YOURS, replace(run, records=run.records[:rows]), whose="your upload")]
    if upload not in _UPLOADED or _UPLOADED[upload].stored is not run:
        _UPLOADED[upload] = QuestionRun(YOURS, run, whose="your upload")
    return [_UPLOADED[upload]]
