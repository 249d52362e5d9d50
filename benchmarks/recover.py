"""Fits `recover` for a model, and chooses its strength and layers on the dev conversations.

    python -m benchmarks.recover try RUNS WEIGHTS --model MODEL --conditions en_to_de --round 30:2,4 100:0.5
    python -m benchmarks.recover choose RUNS WEIGHTS

`try` fits WEIGHTS if they are missing. Each --round is a run folder in RUNS, with a variant for each SPAN:STRENGTH. A
final "+" adds the query's language without subtracting the context's. The same command resumes, also with more rounds.

`choose` needs no model. It prints the scores of the rows that there are, and stores in WEIGHTS the setting with the
most replies that both follow the query and hold the fact: of equals, the one that was tried first.
"""

import argparse
from pathlib import Path
from typing import Any

from canvas_core import Lab, load_method, run_crossturn, save_method
from canvas_core.conversation.turns import PLAIN
from canvas_core.data.loader import load_questions
from canvas_core.data.sets import select
from canvas_core.methods.method import Method
from canvas_core.reports.scores import percent
from canvas_core.study.settings import Study
from canvas_core.tasks.crossturn.format import read_run
from canvas_core.tasks.crossturn.report.ours import MEASURES
from canvas_core.tasks.crossturn.report.replies import replies_by_model

# Those that both `everyday` and the recall set have, beside English.
LANGUAGES = ("de", "es", "ja", "zh")
REPLY_TOKENS = 32


def fitted(lab: Lab) -> Method:
    study = Study(languages=LANGUAGES, split="dev")
    rows = select(load_questions("everyday", study.source), study)
    return lab.fit("recover", [row.request(study) for row in rows], data_name="everyday")


def settings_in(words: list[str]) -> dict[str, dict[str, Any]]:
    return {
        f"{span}:{each}": {"span": int(span), "strength": float(each.rstrip("+")), "contrast": not each.endswith("+")}
        for span, strengths in (word.split(":") for word in words)
        for each in strengths.split(",")
    }


def try_settings(args: argparse.Namespace) -> None:
    lab = Lab.load(args.model, "bfloat16")
    if not args.weights.exists():
        lab.network.finish_packing()
        save_method(fitted(lab), args.weights)
    method = load_method(args.weights)
    options = {"conditions": args.conditions.split(","), "variants": [PLAIN], "max_new_tokens": REPLY_TOKENS}
    for number, words in enumerate(args.rounds, start=1):
        methods = {name: method.with_settings(settings) for name, settings in settings_in(words).items()}
        run_crossturn("recall-dev", lab, args.runs / f"round-{number}", methods=methods, batch_size=64, **options)


def choose(args: argparse.Namespace) -> None:
    tried = []
    print("setting     n  fidelity    recall      both")
    for folder in sorted(args.runs.glob("round-*")):
        (model,) = replies_by_model([read_run(folder)])
        for name in (PLAIN, *model.described):
            replies = model.frame.lines.among("variant", name)
            shares = [percent(replies[measure]) or 0 for measure in MEASURES]
            print(f"{name:8} {len(replies):4}", *(f"{each:9.1f}" for each in shares))
            if name != PLAIN:
                tried.append((shares[-1], model.described[name].settings))
    best = load_method(args.weights).with_settings(max(tried, key=lambda each: each[0])[1])
    args.weights.unlink()
    save_method(best, args.weights)
    print("Chosen:", dict(best.settings))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    trying, choosing = commands.add_parser("try"), commands.add_parser("choose")
    trying.add_argument("--model", required=True)
    trying.add_argument("--conditions", required=True)
    trying.add_argument("--round", nargs="+", action="append", required=True, dest="rounds")
    for command, work in ((trying, try_settings), (choosing, choose)):
        command.add_argument("runs", type=Path)
        command.add_argument("weights", type=Path)
        command.set_defaults(work=work)
    args = parser.parse_args()
    args.work(args)


if __name__ == "__main__":
    main()
