"""Fits the weights of the recommended answer's dictionary, and says how often it is right. Dev rows only.

python -m benchmarks.dictionary MINTAKA
python -m benchmarks.dictionary            # only writes the index of English words that ships with us
"""

from collections import defaultdict
from typing import Annotated

import numpy as np
import torch
import typer

from canvas_core.data.loader import load_questions
from canvas_core.data.mintaka import with_frames
from canvas_core.data.sets import select
from canvas_core.disk_cache import ship_arrays
from canvas_core.measures.scores import folded_words
from canvas_core.methods.dictionary import WEIGHTS, dictionary
from canvas_core.methods.glosses import SURE_FROM
from canvas_core.study.settings import Study
from canvas_core.tagging import tag


def switched_words(data: str) -> dict[tuple[str, str], set[str]]:
    """For each language and switched word, the English words that its questions lack."""
    study, lacking = Study(split="dev", limit=1500), defaultdict[tuple[str, str], set[str]](set)
    for row in select(with_frames(load_questions(data, "en"), study), study):
        if row.condition == "gf-src":
            gone = set(folded_words(str(row.source_question))) - set(folded_words(row.question))
            for word in tag(row.question).words:
                if word.tag == "target":
                    lacking[str(row.language), word.text] |= {each.removesuffix("s") for each in gone}
    return lacking


def main(mintaka: Annotated[str | None, typer.Argument()] = None) -> None:
    english = dictionary("en")
    assert english is not None
    if mintaka is None:
        print("Wrote", ship_arrays("dictionary", english.key, english.index(lambda _: None)))
        return
    lacking = switched_words("everyday") | switched_words(mintaka)
    found = english.candidates([word for _, word in lacking])
    pad = torch.nn.utils.rnn.pad_sequence
    features = pad([torch.tensor(each) for _, each in found], batch_first=True)
    marks = [
        [word.removesuffix("s") in gone for word in words]
        for (words, _), gone in zip(found, lacking.values(), strict=True)
    ]
    right = pad([torch.tensor(each) for each in marks], batch_first=True)
    wanted = torch.cat([right, ~right.any(dim=1, keepdim=True)], dim=1)

    def logprobs(weights: torch.Tensor) -> torch.Tensor:
        scores = (features @ weights).masked_fill(features[..., 0] == 0, -1e4)
        return torch.nn.functional.pad(scores, (0, 1)).log_softmax(dim=1)

    weights = torch.zeros(len(WEIGHTS), requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=300, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        value = -logprobs(weights).masked_fill(~wanted, -1e4).logsumexp(dim=1).mean()
        value.backward()
        return value

    optimizer.step(loss)
    print("Fitted:", [round(each, 1) for each in weights.tolist()], "\nIn use:", WEIGHTS.tolist())
    share, best = logprobs(weights).detach()[:, :-1].exp().max(dim=1)
    taken, hit = (share >= SURE_FROM).numpy(), right.gather(1, best[:, None])[:, 0].numpy()
    languages = np.array([language for language, _ in lacking])
    for name, rows in {"all": languages != "", **{each: languages == each for each in sorted(set(languages))}}.items():
        translated, correct = taken[rows].mean(), hit[rows & taken].mean()
        print(f"{name}: {rows.sum()} words, {translated:.0%} translated, {correct:.0%} of those right")


if __name__ == "__main__":
    typer.run(main)
