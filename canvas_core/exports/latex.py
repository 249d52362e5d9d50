"""A report's tables as LaTeX files, and any text as LaTeX that every engine compiles with no package."""

import textwrap
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import regex
from fontTools import unicodedata as scripts  # type: ignore[import-untyped]

from canvas_core.figures.columns import folded
from canvas_core.figures.dashboards import names
from canvas_core.figures.markup.document import asset
from canvas_core.reports.table import Cell, Column, Table, TableRow, grouped
from canvas_core.tasks.questions.format import BASE, UNSTEERED
from canvas_core.tasks.questions.report.accuracy import is_accuracy

# This macro sets what pdfLaTeX's own fonts cannot. Unless the document defines it first, it shows the characters'
# numbers.
DEFINITIONS = r"\providecommand{\canvastext}[4]{{\ttfamily #4}}"

_SPECIAL = {
    **{each: f"\\{each}" for each in "#$%&_{}"},
    # After a line's end, these would be read as its arguments.
    **{each: f"{{{each}}}" for each in "[]*"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", '"': r"\texttt{\char34}", "`": r"\textasciigrave{}"},
    **{"‘": r"\textquoteleft{}", "’": r"\textquoteright{}", "“": r"\textquotedblleft{}", "”": r"\textquotedblright{}"},
    **{"–": r"\textendash{}", "—": r"\textemdash{}", "…": r"\dots{}", "\u200b": r"\allowbreak{}"},
    **{"¿": r"\textquestiondown{}", "¡": r"\textexclamdown{}", "ı": r"\i{}", "ß": r"\ss{}"},
    **{"æ": r"\ae{}", "Æ": r"\AE{}", "œ": r"\oe{}", "Œ": r"\OE{}"},
    **{"ø": r"\o{}", "Ø": r"\O{}", "ł": r"\l{}", "Ł": r"\L{}"},
    **{"−": "$-$", "×": r"$\times$", "÷": r"$\div$", "±": r"$\pm$", "·": r"$\cdot$", "²": "$^2$"},
    **{"≥": r"$\geq$", "≤": r"$\leq$", "→": r"$\rightarrow$", "←": r"$\leftarrow$"},
}
_SYMBOLS = {"α": "alpha", "γ": "gamma", "η": "eta", "κ": "kappa", "μ": "mu", "ρ": "rho", "χ": "chi", "Δ": "Delta"}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327", "`'^~=u.\"rHvdc", strict=True)
)
# Noto's names for the scripts that have no font of their own name.
_FONTS = {
    **dict.fromkeys(("Latn", "Grek", "Cyrl", "Zyyy", "Zinh", "Zzzz"), "Noto Sans"),
    **{"Hani": "Noto Sans CJK SC", "Hira": "Noto Sans CJK JP", "Kana": "Noto Sans CJK JP", "Hang": "Noto Sans CJK KR"},
}
# A Greek letter by itself is a symbol. Beside another, it is in a word.
_SYMBOL = regex.compile(rf"(?<!\p{{Greek}})[{''.join(_SYMBOLS)}](?![\p{{Greek}}\p{{M}}])")
# Long names, and the scripts that are written without spaces.
_LONG_WORD = regex.compile(r"[!-~]{15,}|[\p{Han}\p{Hira}\p{Kana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{9,}")
_BREAK = regex.compile(r"[^-/_]{0,11}[-/_]|\X{12}")

PREVIEW, SCRIPTS = "report.ltx", "canvas-scripts.sty"
# In widths of a digit at 9 points. The ACL template's column is 7.7 cm wide, and its page 16 cm.
_COLUMN, _PAGE, _GAP = 46, 96, 1.8
_WIDEST_TEXT = 28
_PAGE_LINES = 46
_MOST_WAITING = 12
_SPACED_END = r" \\ \addlinespace[2pt]"
_NAMERS = {"variant": names.variant, "against": names.variant, "condition": names.condition, "language": names.language}
# In the user's paper, "(Table 2)" would point at their own.
_PAPERS_NUMBER = regex.compile(r" \((?:Tables?|Figure|H\.)[^()]*\)$")


def code_points(text: str) -> str:
    return " ".join(f"U+{ord(each):04X}" for each in text)


def escaped(text: str, most: int = 200) -> str:
    """Gives text as LaTeX on one line, cut off after `most` characters since TeX has limits of its own."""
    text = " ".join(unicodedata.normalize("NFC", text).split())
    text = text if len(text) <= most else text[: most - 1] + "…"
    pieces: list[tuple[str | None, str]] = []  # each a script with its text, or None with LaTeX
    for found in regex.finditer(r"\X", text):
        cluster = found[0]
        latex = f"$\\{_SYMBOLS[cluster]}$" if _SYMBOL.match(text, found.start()) else _latin(cluster)
        script = scripts.script(cluster[0]) if latex is None else None
        # Words of one script stay together, so that those from right to left keep their order.
        if script and len(pieces) > 1 and (pieces[-2][0], pieces[-1]) == (script, (None, " ")):
            pieces.pop()
            cluster = f" {cluster}"
        if script and pieces and pieces[-1][0] == script:
            pieces[-1] = script, pieces[-1][1] + cluster
        else:
            pieces.append((script, cluster if latex is None else latex))
    latex = "".join(_foreign(script, each) if script else each for script, each in pieces)
    # TeX would join two hyphens, apostrophes or commas into another sign.
    return regex.sub(r"([-',])(?=\1)", r"\1{}", latex)


def breakable(text: str, most: int = 200) -> str:
    """Like `escaped`, but lets a long word break, for text that is set as a paragraph."""
    return escaped(_LONG_WORD.sub(lambda word: _BREAK.sub("\\g<0>\u200b", word[0]), text[: 2 * most]), most)


def _latin(cluster: str) -> str | None:
    if cluster in _SPECIAL:
        return _SPECIAL[cluster]
    letter, *marks = list(unicodedata.normalize("NFD", cluster))
    if not marks:
        return letter if " " <= cluster <= "~" else None
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return None


def _foreign(script: str, text: str) -> str:
    numbers = code_points(text.replace(" ", ""))
    # Characters that TeX obeys, or that nothing draws.
    if regex.search(r"[[!-~\p{C}]--[\u200c\u200d]]", text, regex.V1):
        return f"\\texttt{{{numbers}}}"
    font = _FONTS.get(script) or f"Noto Sans {scripts.script_name(script)}"
    direction = scripts.script_horizontal_direction(script, "LTR")
    return f"\\canvastext{{{font}}}{{{direction}}}{{{text}}}{{{numbers}}}"


class _Set(NamedTuple):
    """A column as it is set. A value and its interval are one."""

    is_key: bool
    alignment: str
    heading: str
    cells: list[str]
    width: float
    lines: list[int]  # of each cell


def latex_files(tables: Mapping[str, Table]) -> dict[str, str]:
    """The text of each file, by its name."""
    inputs = "".join(f"\\input{{{key}}}\\clearpage\n" for key in tables)
    files = {f"{key}.tex": table_latex(key, table) for key, table in tables.items()}
    files[SCRIPTS] = asset(f"latex/{SCRIPTS}")
    files[PREVIEW] = asset(f"latex/{PREVIEW}").replace("% tables\n", inputs or "These runs have no tables.\n")
    return files


def table_latex(key: str, table: Table) -> str:
    """Gives a table as LaTeX. A wide one continues below with its key columns, and a long one in another float."""
    if is_accuracy(key, table):
        return _captioned(key, "table", _accuracy_tabulars(table), breakable(table.note, most=1000))
    title, note = _PAPERS_NUMBER.sub("", table.title), table.note
    runs = {row[0] for row in table.rows}
    if table.columns[0].name == "run" and len(runs) == 1 and len(table.columns) > 1:
        title, table = f"{title}: {runs.pop()}", table.without("run")
    if any(column.role == "low" for column in table.columns):
        note += " Brackets hold 95% intervals."
    panels = list(_panels(list(_columns(table))))
    kind = "table*" if max(map(_width, panels)) > _COLUMN else "table"
    return _captioned(key, kind, _floats(panels), f"{breakable(title)}. {breakable(note, most=1000)}")


def _captioned(key: str, kind: str, pieces: Sequence[str], caption: str) -> str:
    first, *rest = pieces
    caption = f"\\caption{{{caption}}}\n\\label{{tab:{key}}}\n"
    bodies = [first + caption, *(f"{each}\\par\\smallskip Table~\\ref{{tab:{key}}}, continued.\n" for each in rest)]
    look = "\\centering\\footnotesize\\setlength{\\tabcolsep}{4pt}"
    return floats_file([f"\\begin{{{kind}}}[tp]\n{look}\n{body}\\end{{{kind}}}\n" for body in bodies])


def _accuracy_tabulars(table: Table) -> list[str]:
    """Sets `accuracy` as wide as one column, with each interval under its value. The caption has the rows' number."""
    runs = grouped(table.records(), lambda row: row["run"])
    pages: list[list[str]] = [[]]
    for run, rows in runs.items():
        # It takes no width, or the room between the columns would all go to the last one.
        name = f"\\rlap{{\\parbox{{7.7cm}}{{\\raggedright\\itshape {breakable(run)}\\strut}}}}"
        heading = [f"\\multicolumn{{5}}{{@{{}}l@{{}}}}{{{name}}} \\\\"] * (len(runs) > 1)
        if pages[-1] and 2 * (len(pages[-1]) + len(rows)) > _PAGE_LINES:
            pages.append([])
        pages[-1] += ["\\midrule", *heading, *map(_accuracy_line, rows)]
    start = [
        r"\setlength{\tabcolsep}{0pt}\begin{tabular*}{7.7cm}{@{\extracolsep{\fill}}p{6.45em}ccrr@{}}",
        "\\toprule",
        r" & Accuracy & $\Delta$ & Fixed & Broken \\",
    ]
    return ["\n".join([*start, *lines, "\\bottomrule", "\\end{tabular*}\n"]) for lines in pages]


def _accuracy_line(row: TableRow) -> str:
    def stacked(name: str, specification: str) -> str:
        value, *ends = (_number(row[name + end], specification) for end in ("", "_low", "_high"))
        span = "" if row[f"{name}_low"] is None else f"[{', '.join(ends)}]"
        small = f"{{\\fontsize{{7}}{{8}}\\selectfont {span}}}"
        return f"\\begin{{tabular}}[t]{{@{{}}c@{{}}}}{value}\\\\[-2pt]{small}\\end{{tabular}}"

    variant = row["variant"]
    name = "Mixed (base)" if variant == BASE else row["question"] if variant in UNSTEERED else names.variant(variant)
    cells = [
        stacked("accuracy", ".1f"),
        stacked("gain", "+.1f"),
        _number(row["fixed"], ",d"),
        _number(row["broken"], ",d"),
    ]
    return " & ".join([f"\\parbox[t]{{\\linewidth}}{{\\raggedright {breakable(name)}\\strut}}", *cells]) + _SPACED_END


def floats_file(floats: Sequence[str]) -> str:
    """Joins floats into one file. It has them placed as it goes, since LaTeX stops when too many wait for a page."""
    batches = ("".join(floats[at : at + _MOST_WAITING]) for at in range(0, len(floats), _MOST_WAITING))
    room = f"\\extrafloats{{{min(len(floats), _MOST_WAITING)}}}\\deadcycles=0\n" if len(floats) > 1 else ""
    return f"% Written by CANVAS Lab.\n{DEFINITIONS}\n{room}" + "\\clearpage\n".join(batches)


def _columns(table: Table) -> Iterator[_Set]:
    """Yields a table's columns as they are set, without any column of values that is all blank."""
    for column, cells, interval_heading, intervals in folded(table):
        if column.role != "value":
            yield _words(column, cells)
        elif any(cell is not None for cell in cells):
            yield _figures(column, cells, intervals if interval_heading else [])


def _words(column: Column, cells: Sequence[Cell]) -> _Set:
    name = _NAMERS.get(column.name, str) if column.role == "key" else str
    texts = {cell: "–" if cell is None else name(str(cell)) for cell in set(cells)}
    latex, alignment = {cell: escaped(text) for cell, text in texts.items()}, "l"
    widths = {cell: _text_width(each) for cell, each in latex.items()}
    heading, least = _heading(column.heading)
    width = max(least, min(_WIDEST_TEXT, max(widths.values(), default=0)))
    if max(widths.values(), default=0) > width:
        alignment = f"p{{{width / 2:.1f}em}}"
        box = r"\parbox[t]{\linewidth}"
        latex = {cell: f"{box}{{\\raggedright {breakable(text)}\\strut}}" for cell, text in texts.items()}
    lines = [1 if widths[cell] <= width else int(1.2 * widths[cell] / width) + 1 for cell in cells]
    return _Set(column.role == "key", alignment, heading, [latex[cell] for cell in cells], width, lines)


def _figures(column: Column, values: Sequence[Cell], intervals: Sequence[tuple[Cell, Cell] | None]) -> _Set:
    heading, least = _heading(column.heading, "r")
    cells = [_number(value, column.format) for value in values]
    alignment, width = "r", max(map(_text_width, cells))
    if intervals:
        spans = [f"[{', '.join(_number(end, column.format) for end in ends)}]" if ends else "" for ends in intervals]
        cells = [f"{cell} & {{\\scriptsize{span}}}" for cell, span in zip(cells, spans, strict=True)]
        alignment, heading = r"r@{\ }l", f"\\multicolumn{{2}}{{c}}{{{_heading(column.heading, 'c')[0]}}}"
        width += 0.8 * max(map(_text_width, spans)) + 1
    return _Set(False, alignment, heading, cells, max(least, width), [1] * len(cells))


def _number(cell: Cell, specification: str) -> str:
    if cell is None or isinstance(cell, str):
        return escaped(cell or "–")
    text = regex.sub(r"e\+?(-?)0*(\d+)", r"{\\times}10^{\1\2}", format(cell, specification))
    return "$" + text.replace(",", "{,}").replace("%", r"\%") + "$"


def _heading(text: str, alignment: str = "l") -> tuple[str, float]:
    """Gives a column's heading as LaTeX in up to a few lines, and its width."""
    lines = [escaped(line) for line in textwrap.wrap(text, max(9, len(text) // 2 + 3), break_long_words=False)] or [""]
    stacked = f"\\begin{{tabular}}[b]{{@{{}}{alignment}@{{}}}}" + r"\\".join(lines) + r"\end{tabular}"
    return stacked if len(lines) > 1 else lines[0], max(map(_text_width, lines))


def _text_width(latex: str) -> float:
    """Estimates a text's width. Text in another script counts as the numbers that may stand for it."""
    shown = regex.sub(r"\\canvastext(?:\{[^{}]*\}){3}|\\texttt", "", latex)
    shown = regex.sub(r"[{}$\\]", "", regex.sub(r"\\[A-Za-z]+", "M", shown))
    return sum(1.5 if each.isupper() or each in "+mw%" else 0.6 if each in " .,il[]" else 1.05 for each in shown)


def _width(panel: Sequence[_Set]) -> float:
    return sum(column.width + _GAP for column in panel)


def _panels(columns: Sequence[_Set]) -> Iterator[list[_Set]]:
    keys = [column for column in columns if column.is_key]
    panel = list(keys)
    for column in (column for column in columns if not column.is_key):
        if len(panel) > len(keys) and _width([*panel, column]) > _PAGE:
            yield panel
            panel = list(keys)
        panel.append(column)
    yield panel


def _floats(panels: Sequence[Sequence[_Set]]) -> list[str]:
    """The panels, cut and gathered into pieces that fit a page."""
    floats, used = [""], 0
    for panel in panels:
        for rows, height in _pages(panel):
            if used and used + height > _PAGE_LINES:
                floats.append("")
                used = 0
            floats[-1] += ("\\par\\medskip\n" if used else "") + _tabular(panel, rows)
            used += height
    return floats


def _pages(panel: Sequence[_Set]) -> Iterator[tuple[range, int]]:
    heights = [max(each) for each in zip(*(column.lines for column in panel), strict=True)]
    first, used = 0, (head := 4)
    for at, height in enumerate(heights):
        if at > first and used + height > _PAGE_LINES:
            yield range(first, at), used
            first, used = at, head
        used += height
    yield range(first, len(heights)), used


def _tabular(panel: Sequence[_Set], rows: range) -> str:
    """Gives some rows as a tabular. A key that repeats is written once, and a little space sets its rows apart."""
    outer = [column.cells for column in panel if column.is_key][:-1]
    lines = []
    for at in rows:
        same = 0
        while at > rows[0] and same < len(outer) and outer[same][at] == outer[same][at - 1]:
            same += 1
        if at > rows[0] and outer and not same:
            lines.append("\\addlinespace[2pt]")
        lines.append(" & ".join([*[""] * same, *(column.cells[at] for column in panel[same:])]) + r" \\")
    return "\n".join(
        [
            f"\\begin{{tabular}}{{@{{}}{''.join(column.alignment for column in panel)}@{{}}}}",
            "\\toprule",
            " & ".join(column.heading for column in panel) + r" \\",
            "\\midrule",
            *lines,
            "\\bottomrule",
            "\\end{tabular}\n",
        ]
    )
