"""English words are in every other word list, because people insert them. This gives them back to English."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from canvas_core.tagging.inflection import naturalised
from canvas_core.tagging.likelihoods import Likelihoods
from canvas_core.tagging.spelling import Floats

# A word loses its claim to the other language when it is about as frequent in English, the more so when it is spelled
# like English.
OFFSET, SLOPE, SPELLING = 2.0, 0.4, 0.8
RARITY = 3e-7  # rarer English words are seldom inserted
NEVER_A_LOAN = 5e-4  # French "a" and German "was" are too frequent to have come from English
# Nats for English beside the languages whose speakers insert it most freely.
READINESS = {"id": 0.6, "ms": 0.6}


def never_loans(words: Sequence[str], code: str, table: Likelihoods) -> NDArray[np.bool_]:
    """The words that are a language's own, however English they look."""
    return naturalised(words, code, table) | (table.listed[table.row(code)] > NEVER_A_LOAN)


def claim_of_english(code: str, table: Likelihoods, odds: Floats, look: Floats) -> Floats:
    """Nats toward English. `odds` and `look` are log-odds of `code` against English, by frequency and by spelling."""
    english = table.listed[table.row("en")]
    loan = np.logaddexp(0, -(OFFSET + SLOPE * odds + SPELLING * look)) * english / (english + RARITY)
    return loan + READINESS.get(code, 0)
