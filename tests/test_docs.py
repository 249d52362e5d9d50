"""The manual's links lead somewhere, its commands exist, and its results are those of the shipped runs."""

import json
import re
import shlex
from functools import cache
from pathlib import Path
from statistics import fmean

import pytest
import typer

from canvas_core import cli, open_run
from canvas_core.data_files import PRECOMPUTED
from tests.shipped import CONVERSATIONS, raw_rows
from ui import launch

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
EVERYDAY = DEFAULT, MOE, SMOL = "runs/everyday-2B", "runs/everyday-MoE", "runs/everyday-SmolLM3"
TYPED, *TYPED_ON_OTHERS = "runs/cmu-qa-2B", "runs/cmu-qa-MoE", "runs/cmu-qa-SmolLM3"
INTENTS = "runs/hinglish-top-2B", "runs/hinglish-top-MoE"
LIKELIHOOD = "runs/likelihood-2B"
MINTAKA = "runs/mintaka-2B", "runs/mintaka-MoE"
PROGRAMS = {"canvas": typer.main.get_command(cli.app), "canvas-app": typer.main.get_command(launch.app)}
OTHER_PROGRAMS_FLAGS = {"--build-arg", "--gpus"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
shipped = cache(lambda run: open_run(PRECOMPUTED / run))


def prose(path):
    return re.sub(r"```.*?```", "", path.read_text("utf-8"), flags=re.DOTALL)


@cache
def said(name="docs/results.md"):
    """On one line, and with nothing in bold."""
    return " ".join(prose(ROOT / name).replace("**", "").replace("−", "-").split())


@cache
def table(run, key, against=None):
    return shipped(run).table(key, against=against).to_dict("records")


def line(run, key, rival=None, **cells):
    (found,) = (row for row in table(run, key, rival) if cells.items() <= row.items())
    return found


def ranked(run, variant, subset="all"):
    return line(run, "ranking", variant=variant, subset=subset)


def gain(run, variant="canvas", condition="all"):
    return line(run, "gains", variant=variant, condition=condition)


def lead(run, variant, rival):
    return line(run, "against", rival, variant=variant, condition="all")


def is_clear(row, name="correct_gain"):
    return row[name + "_low"] > 0


@cache
def mean_ms():
    rows = raw_rows("latency-2B")
    return {name: sum(row["answers"][name]["alone_ms"] for row in rows) / len(rows) for name in rows[0]["answers"]}


def cost(variant):
    return f"{mean_ms()[variant] / mean_ms()['base']:.1f}"


def interval(row, name, style="z.0f"):
    return f"{row[name]:{style}} ({row[name + '_low']:{style}} to {row[name + '_high']:{style}})"


def cells(*texts):
    return f"| {' | '.join(texts)} |"


def won_and_broken(run, variant):
    if variant not in {row["variant"] for row in table(run, "ranking")}:
        return "not run"
    row = ranked(run, variant)
    return f"{interval(row, 'won_back')}; {row['breaks']:.1f}"


def right_in_english_and_mixed(run):
    row = ranked(run, "canvas")
    return row["base_correct"] + row["loss"], row["base_correct"]


def flags_of(command):
    """Its own, and those of the commands under it."""
    own = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
    return own.union({"--help"}, *map(flags_of, getattr(command, "commands", {}).values()))


@each_page
def test_each_link_leads_to_a_file_and_its_heading(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        path = page.parent / name if name else page
        assert path.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(path), flags=re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], link


@each_page
def test_each_command_and_flag_exists(page):
    blocks = "".join(re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), flags=re.DOTALL)).replace("\\\n", " ")
    spans = re.findall(r"`([^`]+)`", prose(page))
    typed = re.findall(r"(?:^| )(canvas(?:-app)? .*)", blocks, flags=re.MULTILINE)
    for text in typed + [span for span in spans if re.match(r"canvas(-app)?\s", span)]:
        program, *words = shlex.split(text, comments=True)
        command = PROGRAMS[program]
        while hasattr(command, "commands") and words and not words[0].startswith("-"):
            assert words[0] in command.commands, text
            command = command.commands[words.pop(0)]
        assert {word for word in words if word.startswith("--")} <= flags_of(command), text

    alone = {word for span in spans if span.startswith("--") for word in span.split() if word.startswith("--")}
    assert alone <= OTHER_PROGRAMS_FLAGS.union(*map(flags_of, PROGRAMS.values()))


def test_the_readmes_figures():
    readme = said("README.md")
    for row in (row for row in table(TYPED, "ranking") if row["subset"] == "all"):
        figures = cells(f"{row['correct']:.0f}", interval(row, "won_back"), f"{row['breaks']:.0f}")
        assert re.search(rf"`{row['variant']}`[^|]*" + re.escape(figures), readme), figures
    assert f"On {row['n']} questions" in readme
    assert "gets {1:.0f}% right. In English it gets {0:.0f}%".format(*right_in_english_and_mixed(TYPED)) in readme
    elsewhere = (ranked(run, "recommended")["won_back"] for run in TYPED_ON_OTHERS)
    assert "and wins back {:.0f}% and {:.0f}%".format(*elsewhere) in readme


def test_the_figures_on_typed_questions():
    def rows(variant):
        by_language = (line(TYPED, "ranking-by-language", variant=variant, language=x) for x in ("hi", "ta", "te"))
        return [*by_language, ranked(TYPED, variant)]

    assert cells("In English", *(f"{row['base_correct'] + row['loss']:.1f}" for row in rows("canvas"))) in said()
    assert cells("As typed", *(f"{row['base_correct']:.1f}" for row in rows("canvas"))) in said()
    for variant in {row["variant"] for row in table(TYPED, "ranking")}:
        rights, whole = (f"{row['correct']:.1f}" for row in rows(variant)), ranked(TYPED, variant)
        assert cells(f"`{variant}`", *rights, interval(whole, "won_back"), f"{whole['breaks']:.1f}") in said()
    assert is_clear(ahead := lead(TYPED, "recommended", "prompt")) and interval(ahead, "correct_gain", ".1f") in said()
    split = line(TYPED, "gain-split", variant="recommended")
    assert f"from {split['correct_gain']:.1f} to {split['correct_gain_rest']:.1f} points" in said()
    assert [is_clear(gain(TYPED, variant)) for variant in ("canvas", "translate")] == [False, True]
    right = [{name: each["correct"] for name, each in row["answers"].items()} for row in raw_rows("cmu-qa-2B")]
    base, best, mark = (fmean(row[name] for row in right) for name in ("base", "recommended", "source-prompted"))
    assert f"gets {mark:.1%} right after" in said() and f"it wins back {(best - base) / (mark - base):.0%}." in said()
    broken = [not row["source"] for row in right if row["base"] and not row["recommended"]]
    assert f"answers: {len(broken)} here. For {sum(broken)} of them" in said()


def test_the_figures_on_typed_questions_on_other_models():
    for rights in zip(*map(right_in_english_and_mixed, TYPED_ON_OTHERS), strict=True):
        assert cells(*(f"{each:.1f}" for each in rights)) in said()
    for variant in {row["variant"] for row in table(TYPED, "ranking")}:
        assert cells(f"`{variant}`", *(won_and_broken(run, variant) for run in TYPED_ON_OTHERS)) in said()
    ahead = (interval(lead(run, "recommended", "prompt"), "correct_gain", ".1f") for run in TYPED_ON_OTHERS)
    assert "beats `prompt` by {} and {} points".format(*ahead) in said()
    assert not any(is_clear(lead(run, "learned", "prompt")) or is_clear(gain(run)) for run in TYPED_ON_OTHERS)


def test_the_figures_by_likelihood():
    rows = [row for row in table(LIKELIHOOD, "ranking") if row["subset"] == "all"]
    for row in rows:
        figures = f"{row['correct']:.1f}", interval(row, "correct_gain", "+.1f"), interval(row, "won_back")
        assert cells(f"`{row['variant']}`", *figures, f"{row['breaks']:.1f}") in said()
    assert "gets {:.1f}% right in English and {:.1f}% mixed".format(*right_in_english_and_mixed(LIKELIHOOD)) in said()
    helping = {row["variant"] for row in rows if is_clear(row)}
    assert helping == {"translate", "recommended"}
    assert not any(is_clear(lead(LIKELIHOOD, variant, "prompt")) for variant in helping)


def test_the_figures_on_intents():
    for rights in zip(*map(right_in_english_and_mixed, INTENTS), strict=True):
        assert cells(*(f"{each:.1f}" for each in rights)) in said()
    variants = {row["variant"] for row in table(INTENTS[0], "ranking")}
    for variant in variants:
        rows = [ranked(run, variant) for run in INTENTS]
        assert cells(f"`{variant}`", *(f"{row['correct']:.1f}; {row['breaks']:.1f}" for row in rows)) in said()
        assert all(f"for {row['n']} test rows of [`hinglish-top`]" in said() for row in rows)
    default, moe = INTENTS
    assert {each for each in variants if all(is_clear(ranked(run, each)) for run in INTENTS)} == {"prompt"}
    harmful = {each for each in variants if ranked(moe, each)["correct_gain_high"] < 0}
    assert harmful == {"recommended", "learned", "canvas"}
    assert f"wins back {interval(ranked(default, 'recommended'), 'won_back')} percent of the default" in said()
    assert f"from `prompt` by {interval(lead(default, 'recommended', 'prompt'), 'correct_gain', '+.1f')}" in said()


def test_the_ranking_on_easy_questions():
    assert all(f"answered {ranked(run, 'canvas')['n']} test rows of [`everyday`]" in said() for run in EVERYDAY)
    for rights in zip(*map(right_in_english_and_mixed, EVERYDAY), strict=True):
        assert cells(*(f"{each:.1f}" for each in rights)) in said()
    for variant in {row["variant"] for row in table(DEFAULT, "ranking")}:
        assert cells(f"`{variant}`", *(won_and_broken(run, variant) for run in EVERYDAY), cost(variant)) in said()
    assert f"A base answer took {mean_ms()['base'] / 1000:.1f} s" in said()


def test_what_is_said_of_the_best_methods():
    assert all(lead(DEFAULT, variant, "translate")["correct_gain_high"] > 0 for variant in ("learned", "recommended"))
    for run in EVERYDAY:
        split = line(run, "gain-split", variant="recommended")
        assert f"from {split['correct_gain']:.1f} to {split['correct_gain_rest']:.1f} " in said()
    for run in (DEFAULT, MOE):
        assert f"by {interval(lead(run, 'recommended', 'prompt'), 'correct_gain', '.1f')}" in said()
    assert not is_clear(lead(SMOL, "recommended", "prompt"))
    assert not any(is_clear(lead(run, "learned", "prompt")) for run in (DEFAULT, MOE))
    assert all(is_clear(lead(MOE, "recommended", rival)) for rival in ("translate", "learned"))
    won = (
        ranked(MOE, each, part)["won_back"] for part in ("on-card", "off-card") for each in ("translate", "recommended")
    )
    assert (
        "{:.0f}% and the recommended answer {:.0f}%. In the others, they win back {:.0f}% and {:.0f}%".format(*won)
        in said()
    )
    carried = (interval(ranked(MOE, "learned-mintaka", subset), "won_back") for subset in ("all", "out-of-fit"))
    assert "wins back {} percent on the MoE, and {}".format(*carried) in said()


def test_what_is_said_of_canvas():
    assert not any(is_clear(gain(run, condition=condition)) for run in EVERYDAY for condition in ("all", "gf-src"))
    assert all(is_clear(lead(run, "canvas", "rand")) for run in (DEFAULT, MOE))
    helped = (interval(gain(run, condition="gf-tgt"), "correct_gain", ".1f") for run in (DEFAULT, MOE))
    assert "by {} and {} points".format(*helped) in said()
    assert f"score by {interval(gain(MOE, condition='gf-src'), 'correct_gain', '.1f')}" in said()


def test_the_figures_on_harder_questions():
    for run in MINTAKA:
        rights = right_in_english_and_mixed(run)
        assert "from {:.0f}% to {:.0f}% on {}".format(*rights, ranked(run, "canvas")["n"]) in said()
    for variant in ("translate", "learned", "recommended", "prompt", "canvas"):
        assert cells(f"`{variant}`", *(won_and_broken(run, variant) for run in MINTAKA)) in said()
    ahead = (interval(lead(run, "recommended", "prompt"), "correct_gain", "+.1f") for run in MINTAKA)
    assert "of `prompt` by {} points on the default model and by {} on the MoE".format(*ahead) in said()
    right = [row["answers"]["base"]["correct"] for row in raw_rows("codemixqa-2B")]
    assert f"it gets {sum(right)} of {len(right)} rows right" in said()
    for variant in ("canvas", "rand"):
        assert interval(gain("runs/codemixqa-2B", variant), "f1_gain", "+.1f") in said()


def test_the_figures_on_the_papers_claims():
    def effect(run, measure="anchor bias"):
        return line(run, "frame-effect", measure=measure)

    for cell in (
        lambda run: interval(effect(run), "effect", ".2f"),
        lambda run: f"{effect(run, 'anchor bias, equal ρ')['effect']:.2f}",
        lambda run: f"{line(run, 'movement', variant='canvas', condition='all')['eta']:.0%}",
        lambda run: interval(gain(run), "f1_gain", "+.1f"),
    ):
        assert cells(*map(cell, EVERYDAY)) in said()
    assert all(is_clear(effect(run), "effect") for run in (*MINTAKA, "runs/codemixqa-2B"))
    english, other = ([line(run, "frames", condition=each) for run in EVERYDAY] for each in ("gf-src", "gf-tgt"))
    assert [row["anchor_bias"] > 0 for row in english] == [False, False, True]
    assert all(ours["f1_change"] < theirs["f1_change"] for ours, theirs in zip(english, other, strict=True))


def test_the_figures_of_the_controls():
    assert interval(table("runs/sweep-MoE", "span-sweep")[-1], "over_canvas", "+.1f") in said()
    sweeps = (row for key in ("span", "schedule", "tagger") for row in table("runs/sweep-MoE", f"{key}-sweep"))
    assert not any(is_clear(row, "f1_gain") for row in sweeps)
    assert f"from 1 to {line('runs/word-order-MoE', 'word-order', condition='src-tgt-order')['scaled']:.2f}" in said()
    for run in ("runs/pivot-MoE", "runs/everyday-1.7B"):
        assert interval(gain(run), "f1_gain", "+.1f") in said()


def test_the_figures_on_conversations():
    for row in (row for row in table(CONVERSATIONS, "recall") if row["direction"] == "All"):
        assert cells(f"`{row['variant']}`", *(interval(row, name, ".1f") for name in ("fidelity", "recall"))) in said()
    assert f"those {row['n']} replies" in said()
    change = line(CONVERSATIONS, "controls", direction="All", against="plain", measure="recall")
    assert f"changes recall by {interval(change, 'lead', '+.1f')}" in said()


def test_the_figures_on_dialogs_and_retrieval():
    rows = [row for run in ("", "-by-dialog", "-by-question") for row in table(f"tasks/dialogs{run}", "dialogs")]
    steered = [row for row in rows if (row["mix"], row["variant"]) == ("all", "canvas")]
    counts = (sum(row[name] for row in steered) for name in ("fixed", "n", "broken"))
    assert "mends {:.0f} of the default model's {} answers and breaks {:.0f}.".format(*counts) in said()
    for run in ("tasks/xquad", "tasks/xquad-retrieved"):
        assert interval(gain(run), "f1_gain", "+.1f") in said()
    recalls = json.loads((PRECOMPUTED / "tasks/xquad-recall.json").read_bytes())["tables"]["recall"]["rows"]
    (_, _, n, english, *_), spliced = recalls[0], [row[3] for row in recalls if row[1] == "mixed"]
    assert f"{english:.0f}% of {n} English questions, and for {min(spliced):.0f} to {max(spliced):.0f}%" in said()


def test_the_files_that_the_architecture_names_exist():
    for name in re.findall(r"`([\w/]+(?:\.py|/))`", prose(ROOT / "docs" / "architecture.md")):
        assert name == "report/" or (ROOT / name).exists() or (ROOT / "canvas_core" / name).exists(), name
