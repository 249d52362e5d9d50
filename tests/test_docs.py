"""The manual's links lead somewhere, and its headline figures are those of the shipped runs."""

import re
from functools import cache
from pathlib import Path

import pytest

from canvas_core import open_run
from canvas_core.data_files import PRECOMPUTED
from tests.shipped import CONVERSATIONS, raw_rows

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
DEFAULT, SMALLER, MINTAKA = "runs/everyday-2B", "runs/everyday-MoE", "runs/mintaka-2B"


def prose(path):
    return re.sub(r"```.*?```", "", path.read_text("utf-8"), flags=re.DOTALL)


def said(name):
    """On one line, and with nothing in bold."""
    return " ".join(prose(ROOT / name).replace("**", "").replace("−", "-").split())


@cache
def table(run, key):
    return open_run(PRECOMPUTED / run).table(key)


def line(run, key, **cells):
    (found,) = (row for row in table(run, key).to_dict("records") if cells.items() <= row.items())
    return found


def ranked(run, variant, subset="all"):
    return line(run, "ranking", variant=variant, subset=subset)


@cache
def costs(run="latency-2B"):
    """By method: its time over base's."""
    rows = raw_rows(run)
    total = {name: sum(row["answers"][name]["alone_ms"] for row in rows) for name in rows[0]["answers"]}
    return {name: each / total["base"] for name, each in total.items() if name != "base"}


def interval(row, name, style="z.0f"):
    return f"{row[name]:{style}} ({row[name + '_low']:{style}} to {row[name + '_high']:{style}})"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_to_a_file_and_its_heading(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        path = page.parent / name if name else page
        assert path.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(path), flags=re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], link


def test_the_readmes_ranking_is_that_of_the_shipped_run():
    readme = said("README.md")
    for variant in ("recommended", "translate", "learned", "prompt", "canvas", "rand"):
        rows = [ranked(run, variant) for run in (DEFAULT, SMALLER)]
        cells = "".join(f"| {interval(row, 'won_back')} | {row['breaks']:.0f} " for row in rows)
        assert re.search(rf"`{variant}`[^|]*" + re.escape(f"{cells}| {costs()[variant]:.1f} |"), readme)
    for variant in ("recommended", "learned"):
        hard = ranked(MINTAKA, variant)
        share = interval(hard, "won_back").replace(" (", "% (")
        assert f"wins back {share} and breaks {hard['breaks']:.0f}%" in readme
    default, smaller = ((row["base_correct"] + row["loss"], row["base_correct"]) for row in rows)
    assert f"On {rows[0]['n']} easy questions" in readme
    assert "gets {:.0f}% right in English and {:.0f}% when".format(*default) in readme
    assert "gets {:.0f}% and {:.0f}%".format(*smaller) in readme


def test_the_codemixqa_figures_are_those_of_the_shipped_run():
    right = [row["answers"]["base"]["correct"] for row in raw_rows("codemixqa-2B")]
    assert f"it gets {sum(right)} of {len(right)} rows right" in said("docs/results.md")
    for variant in ("canvas", "rand"):
        row = line("runs/codemixqa-2B", "gains", variant=variant, condition="all")
        assert interval(row, "f1_gain", "+.1f") in said("docs/results.md")


def test_the_readmes_conversation_figures_are_those_of_the_shipped_run():
    plain, steered = (line(CONVERSATIONS, "recall", direction="All", variant=name) for name in ("plain", "steered"))
    assert f"falls from {plain['recall']:.1f}% to {steered['recall']:.1f}% of {plain['n']} replies" in said("README.md")


def test_the_tables_of_results_are_those_of_the_shipped_runs():
    for run in (DEFAULT, SMALLER, MINTAKA, "runs/mintaka-MoE", "runs/everyday-SmolLM3"):
        for variant in set(table(run, "ranking").variant):
            row, card = ranked(run, variant), ranked(run, variant, "on-card")
            rest = line(run, "gain-split", variant=variant)["correct_gain_rest"]
            cells = [interval(row, "won_back"), f"{card['won_back']:z.0f}", f"{row['breaks']:.1f}"]
            cells += [f"{row['correct_gain']:+z.1f}", f"{rest:+z.1f}"]
            assert f"| `{variant}` | {' | '.join(cells)} |" in said("docs/results.md")
    quickest_first = sorted(costs(), key=costs().get)
    assert " | ".join(f"`{name}`" for name in quickest_first) in said("docs/results.md")
    for run in ("latency-2B", "latency-MoE"):
        assert " | ".join(f"{costs(run)[name]:.2f}" for name in quickest_first) in said("docs/results.md")
    for variant in set(table(CONVERSATIONS, "recall").variant):
        row = line(CONVERSATIONS, "recall", direction="All", variant=variant)
        cells = [interval(row, name, ".1f") for name in ("fidelity", "recall", "both")]
        assert f"| {' | '.join(cells)} |" in said("docs/conversations.md")
