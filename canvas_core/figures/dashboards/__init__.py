"""The dashboards. Nothing here imports torch.

A page is one module in `pages/` that defines `PAGE`. It is found by itself, and its address is `#page=KEY`:

    def _draw(view: View) -> Iterator[Block]:
        model = view.choose("model", "Model", {"small": "Small", "large": "Large"})  # a filter, kept in the URL
        scores = scores_of(model)                                                    # a report `Table`
        yield section("Does it help?", "One or two sentences of markup.")
        yield Chart(
            key="scores",
            title="F1 by language",
            source=Source("measured", "precomputed/example", model=model, n="1,920 rows"),
            table=scores,
            figure=charts.intervals({looks.variant("canvas"): scores.records()}, "language", "f1", "F1"),
            caption="What the numbers mean here.",
        )

    PAGE = Page(key="example", title="Example", order=50, draw=_draw)

| Module | What a page takes from it |
|---|---|
| `page` | `Page`, `Chart`, `Source`, `Beside`, and `section` and `missing` for text. A `str` is markup |
| `page` | `View`: `choose` and `search` add a filter and give its value; `link` gives the address of another view |
| `charts` | `intervals`, `ranking`, `heat_map`, `lines`, `scatter` and `histogram`. `exports.vector` prints them |
| `looks` | The name, colour and dash of a `variant`, a cross-turn `reply` or a `condition`, to key a series by |
| `runs` | `run.of(spec)` gives the `Table` of one of the report's specs, computed once |

The frame around a chart names its source, model and n, and offers `table` as CSV. A chart without a figure shows its
table. Titles, sources, filters, table cells and the labels that `charts` draws are escaped for you; captions and other
markup are not, so put text from a run through `escape`. An `InputError` is shown after whatever the
page has yielded so far.

`draw` runs on every filter change and for every download, so keep files and intervals in a `functools.cache`. Tests
need no browser: `render.blocks_of(PAGE, View("#page=example&model=large"))` gives the blocks.
"""
