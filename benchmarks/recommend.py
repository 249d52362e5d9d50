"""The time of a comparison with the recommended answer, against one without, on a sample of a question set.

Run `python -m benchmarks.recommend` on an idle machine. It exits with 1 if the target is missed.
"""

import time
from statistics import fmean

import typer

from canvas_core import Lab
from canvas_core.data.loader import load_questions
from canvas_core.data.sets import balanced_sample
from canvas_core.methods.dictionary import dictionary
from canvas_core.request import DEFAULT_RECOMMENDER

MOST_TIME = 2.0


def main(
    model: str = "ibm-granite/granite-3.3-2b-instruct",
    dtype: str = "bfloat16",
    data: str = "everyday",
    split: str = "dev",
    rows: int = 100,
    recommender: str = DEFAULT_RECOMMENDER,
) -> None:
    lab = Lab.load(model, dtype)
    sample = balanced_sample([row for row in load_questions(data).rows if row.split == split], rows, 0)
    lab.network.finish_packing()
    dictionary("en")
    lab.compare("Who wrote 그것?", recommend=True, recommender=recommender)

    # The recommendation starts where the comparison ends, so one stream gives both times under the same conditions.
    compared, recommended = [], []
    for row in sample:
        started = time.perf_counter()
        results = lab.stream(row.question, target=row.language, recommend=True, recommender=recommender)
        next(result for result in results if result.base.finish and result.canvas.finish)
        compared.append(time.perf_counter() - started)
        next(result for result in results if result.done)
        recommended.append(time.perf_counter() - started)

    ratio = sum(recommended) / sum(compared)
    slowest = max(whole / part for whole, part in zip(recommended, compared, strict=True))
    print(f"{lab.info.describe()}, {len(sample)} {split} questions, {recommender}")
    print(f"comparison {fmean(compared):.2f} s, with the recommendation {fmean(recommended):.2f} s")
    print(f"ratio {ratio:.2f}, and {slowest:.1f} for the worst question; target {MOST_TIME}")
    raise typer.Exit(ratio > MOST_TIME)


if __name__ == "__main__":
    typer.run(main)
