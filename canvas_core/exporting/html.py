"""A dashboard as one file. Every view is drawn beforehand, and `assets/standalone/dashboard.js` serves them."""

import base64
import json
from typing import Any

from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from canvas_core.backends.provenance import package_version
from canvas_core.exporting.dashboard import Dashboard, Drawn
from canvas_core.figures.dashboards import drawing
from canvas_core.figures.dashboards.blocks import charts_in
from canvas_core.figures.markup.document import asset, document
from canvas_core.figures.markup.text import escape
from canvas_core.study.export import table_csv

_SCRIPTS = ("page/results.js", "page/images.js", "standalone/dashboard.js")


def dashboard_html(dashboard: Dashboard) -> bytes:
    # Most charts are the same in many views, so each is stored once, as JSON that cannot end its script element.
    parts: dict[str, int] = {}

    def part(value: Any) -> int:
        text = json.dumps(value, ensure_ascii=False) if isinstance(value, str) else to_json_plotly(value)
        return parts.setdefault(text.replace("</", "<\\/").replace("<!", "\\u003c!"), len(parts))

    def stored(drawn: Drawn) -> dict[str, Any]:
        charts = list(charts_in(drawn.blocks))
        return {
            "filters": [("page", drawn.page.key), *drawn.filters.items()],
            "head": part(drawing.head(drawn.page, drawn.view, dashboard.pages)),
            "body": [part(drawing.markup(block)) for block in drawn.blocks],
            "figures": {chart.key: part(chart.figure) for chart in charts if chart.figure is not None},
            "tables": {chart.key: part(base64.b64encode(table_csv(chart.data())).decode()) for chart in charts},
        }

    views = [stored(drawn) for page in dashboard.pages for drawn in dashboard.views(page)]
    # For a mail program's preview, which runs no script.
    tables = "".join(map(drawing.markup, next(dashboard.views(dashboard.tables_page)).blocks))
    body = (
        f'<div class="title"><h1>CANVAS <span>Lab</span></h1><p>{escape(dashboard.title)} · '
        f"saved by version {escape(package_version('canvas-lab') or 'unknown')}</p></div>"
        '<div class="dashboard"><div class="dashboard-head"></div><div class="dashboard-body"><noscript>'
        f'<p class="notice">The charts need JavaScript.</p>{tables}</noscript></div></div>'
        f'<script type="application/json" id="views">{{"views":{to_json_plotly(views)},"parts":[{",".join(parts)}]}}'
        "</script>"
    )
    page = document(f"{dashboard.title} · CANVAS Lab", body, scripts=[get_plotlyjs(), *map(asset, _SCRIPTS)])
    return page.encode(errors="replace")
