"""Answer scores, normalised as in the paper so that figures are comparable."""

import re
import string
from collections import Counter

_ARTICLES = re.compile(r"\b(a|an|the)\b")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def scored_words(text: str) -> list[str]:
    return _ARTICLES.sub(" ", text.lower()).translate(_NO_PUNCTUATION).split()


def f1(answer: str, gold: str) -> float:
    """Word overlap from 0 to 1."""
    given, wanted = scored_words(answer), scored_words(gold)
    if not given or not wanted:
        return float(exact_match(answer, gold))
    shared = (Counter(given) & Counter(wanted)).total()
    return 2 * shared / (len(given) + len(wanted))


def exact_match(answer: str, gold: str) -> bool:
    # A gold answer such as "A" normalises to nothing, and must not match every empty reply.
    if not scored_words(gold):
        return answer.strip().lower() == gold.strip().lower()
    return scored_words(answer) == scored_words(gold)
