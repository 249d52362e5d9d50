"""A user's message: which words are their own, which they pasted, and what they ask to have done."""

from itertools import pairwise
from typing import NamedTuple

from canvas_core.tagging.phrases import Mention, Phrases, pattern_of
from canvas_core.tagging.prose import GAP, split_prose
from canvas_core.tagging.reader import Reading, Stretch, read
from canvas_core.tagging.tagger import MAX_TEXT_CHARS
from canvas_core.tagging.text_languages import FEWEST_WORDS
from canvas_core.tagging.writing import Writing

TASKS = ("editing", "explaining", "summarising", "translating")
_END_CHARS = 1_500  # people write before and after what they paste, so only the ends of a long message are read
_REQUEST_WORDS = 8
_INSTRUCTION_WORDS = 45  # a longer block is no instruction, whichever words it has


class UserMessage(NamedTuple):
    own: Reading  # its `writing` is None if their own words are too few to tell
    pasted: str
    apart: bool  # some of that stands apart from their words, as a quoted title does not
    phrases: Phrases
    mentions: list[Mention]  # in their own words
    doubtful: bool  # what may be pasted ends in a request, which may as well be theirs

    def has(self, *keys: str) -> bool:
        return self.phrases.has(self.own.prose, *keys)


def read_message(text: str, expected: Writing | None = None) -> UserMessage:
    """Takes a message apart. Close calls go to the `expected` language, which the user has written so far."""
    text = ends_of(text, MAX_TEXT_CHARS // 2)
    enclosed = [found["body"] for found in pattern_of("any", "enclosed").finditer(text)]
    text = pattern_of("any", "enclosed").sub(f"\n{GAP}\n", text)
    template = ""
    # An app's template puts the user's question under a label, after what it retrieved.
    questions = list(pattern_of("any", "question").finditer(text))
    if questions and (enclosed or pattern_of("any", "context").search(text)):
        before, after = text[: questions[-1].start()], text[questions[-1].end() :]
        template, text = pattern_of("any", "context").split(before)[0] + after, questions[-1]["body"]
    prose, quoted = split_prose(pattern_of("any", "logged").sub(GAP, text))
    whole = read(ends_of(prose, _END_CHARS), [expected] if expected else ())
    own, pasted = _own_and_pasted(whole)
    reading = read(own, [expected] if expected else ()) if pasted else whole
    phrases = Phrases([each.language for each in (reading.guess, *reading.shares) if each])
    *earlier, last = pattern_of("any", "sentence_end").split(pasted.strip())
    doubtful = bool(earlier and reading.guess == whole.sentences()[-1].writing and phrases.mentions(last))
    mentions = phrases.mentions(f"{template}\n{own}")
    # "Please restate" is short, but it is no greeting.
    instructs = (pasted or quoted) and not reading.close_calls and phrases.has(own, *TASKS, "questioning")
    if instructs or (pasted and reading.guess == whole.writing):
        reading = reading._replace(writing=reading.guess)
    elif max(reading.words, len(own.split())) < FEWEST_WORDS:
        reading = reading._replace(writing=None)
    everything = ends_of("\n".join([*enclosed, quoted, pasted]).strip(), _END_CHARS)
    return UserMessage(reading, everything, bool(pasted), phrases, mentions, doubtful)


def ends_of(text: str, size: int) -> str:
    return text if len(text) <= 2 * size else f"{text[:size]}{GAP}{text[-size:]}"


def _own_and_pasted(whole: Reading) -> tuple[str, str]:
    """Looks for an instruction or a question at either end of a message. The rest is what it is about."""
    prose, blocks = whole.prose, _blocks(whole)
    if len(blocks) < 2:
        return prose, ""
    # An instruction may follow a greeting, so the first three blocks are tried.
    cuts = [(_voice(whole, blocks[at], blocks[at + 1 :]), at + 1, len(blocks)) for at in range(min(3, len(blocks) - 1))]
    cuts = [cut for cut in cuts if sum(block.words for block in blocks[: cut[1]]) <= _INSTRUCTION_WORDS]
    cuts.append((_voice(whole, blocks[-1], blocks[-2::-1]), 0, len(blocks) - 1))
    score, first, last = max(cuts, key=lambda cut: cut[0])
    if not score:
        return prose, ""
    voice = blocks[first - 1].writing
    if {block.writing for block in blocks[first:last]} - {voice}:
        while blocks[first].writing == voice:
            first += 1
        while blocks[last - 1].writing == voice:
            last -= 1
    else:  # in one language, only a request before the text and a paragraph after it can be told to be theirs
        if not first and blocks[0].words < _REQUEST_WORDS:
            first += bool(Phrases([voice.language]).mentions(whole.text_of(blocks[0])))
        last -= last - first > 1 and last == len(blocks) and "\n\n" in prose[blocks[-2].end : blocks[-1].start]
    start, end = (blocks[first].start, blocks[last - 1].end) if first < last else (0, 0)
    return f"{prose[:start]}\n{prose[end:]}", prose[start:end]


def _blocks(whole: Reading) -> list[Stretch]:
    """Joins sentences up to each line break, colon or change of language."""
    sentences = whole.sentences()
    blocks = sentences[:1]
    for before, sentence in pairwise(sentences):
        if sentence.writing != blocks[-1].writing or {*"\n:："} & {*whole.prose[before.end - 1 : sentence.start]}:
            blocks.append(sentence)
        else:
            blocks[-1] = blocks[-1]._replace(end=sentence.end, words=blocks[-1].words + sentence.words)
    return blocks


def _voice(whole: Reading, block: Stretch, others: list[Stretch]) -> float:
    """Scores how plainly a block speaks about the `others`, of which the nearest is first. 0 means that it does not."""
    text, phrases, nearest = whole.text_of(block), Phrases([block.writing.language]), others[0]
    if block.words > _INSTRUCTION_WORDS:
        return 0
    task, points = phrases.has(text, *TASKS), phrases.has(text, "pointing", "texts")
    between = whole.prose[min(block.end, nearest.end) : max(block.start, nearest.start)]
    introduces = block.end <= nearest.start and text.endswith((":", "：")) and GAP not in between
    asks, rest = phrases.has(text, "questioning"), sum(other.words for other in others)
    if (foreign := sum(other.words for other in others if other.writing != block.writing)) < 2:
        presents = introduces and phrases.has(text, "texts") and not phrases.has(text, "pieces")
        speaks = GAP not in between + text and ((points and presents) or (task and (points or introduces)))
    elif introduces or "\n" in between:
        speaks = task or points or asks or phrases.has(text, "pieces") or (introduces and block.words > 2)
    else:
        speaks = (task and points) or (asks and rest > 2 * block.words)
    return speaks * (task + points + asks + 1.5 * introduces + (rest + 3 * foreign) / (rest + block.words))
