"""Words and tokens, marked by language."""

from unicodedata import bidirectional

from canvas_core.figures.markup.text import caption, counted, escape, language_names
from canvas_core.result import Comparison, Piece
from canvas_core.tagging import Tagging, Word, language_name


def no_words() -> str:
    return '<p class="hint">Each word’s language appears here as you type.</p>'


def words(tagging: Tagging, guessed: Tagging | None = None) -> str:
    """Draws a text's words with their tags. With `guessed`, the tagger's own tags for it, they can be clicked."""
    names = {
        "source": language_name(tagging.source),
        "target": language_name(tagging.target) if tagging.target else "the other language",
        "other": "no language",
    }
    parts, place = [], 0
    for at, word in enumerate(tagging.words):
        guess = guessed.words[at].tag if guessed else None
        parts += [escape(tagging.text[place : word.start]), _word(word, names[word.tag], guess)]
        place = word.end
    keys = [key(tag, names[tag]) for tag in ("source", "target") if any(word.tag == tag for word in tagging.words)]
    if any(word.doubtful for word in tagging.words):
        keys.append('<span class="key"><i class="unsure">?</i> unsure</span>')
    if guessed:
        keys.append('<span class="hint">Click a word to change its tag</span>')
    note = f'<p class="hint note">{escape(tagging.note)}</p>' if tagging.note else ""
    text = f' data-text="{escape(tagging.text)}"' if guessed else ""
    return (
        f'<div class="tagged"><p class="words" dir="{direction(tagging.text)}"{text}>{"".join(parts)}</p>'
        f'<p class="keys">{"".join(keys)}</p></div>{note}'
    )


def _word(word: Word, language: str, guess: str | None) -> str:
    if word.tag == "other" and not word.overridden and not any(character.isalpha() for character in word.text):
        return f'<span class="word plain">{escape(word.text)}</span>'
    certainty = "set by you" if word.overridden else f"{word.confidence:.0%} sure"
    marks = [mark for mark, applies in (("doubtful", word.doubtful), ("overridden", word.overridden)) if applies]
    text, about = escape(word.text), f"{language}, {certainty}"
    place = f'data-number="{word.start}" data-end="{word.end}" data-guess="{guess}"'
    button = f' role="button" tabindex="0" {place} aria-label="{text}: {about}"' if guess else ""
    # A span inside the line, so that the browser orders right-to-left words as it would in plain text.
    return f'<span class="{" ".join(["word", word.tag, *marks])}" title="{about}"{button}>{text}</span>'


def model_tokens(result: Comparison) -> str:
    source, target = language_names(result)
    tags: list[str] = [token.tag for token in result.tokens]
    pieces = result.pieces()
    keys = [key(tag, f"{tags.count(tag)} {name}") for tag, name in (("source", source), ("target", target))]
    keys.append(key("other", f"{tags.count('other')} neither"))
    text = result.reason or (
        f"CANVAS averages the {counted(tags.count('source'), f'{source} token')} into a <em>canvas</em>, "
        f"and pulls the {counted(tags.count('target'), 'token')} in {target} toward it."
    )
    if result.anchor_bias is None:
        text += " With one language only, anchor bias needs both counterparts."
    if any(len(piece.tokens) > 1 for piece in pieces):
        text += " A small number says how many tokens the model spends on that one character."
    notes = "".join(caption(escape(note)) for note in result.notes)
    return (
        f'<p class="tokens" dir="{direction(result.question)}">{"".join(map(_piece, pieces))}</p>'
        f'<p class="keys">{"".join(keys)}</p>{caption(text)}{notes}'
    )


def _piece(piece: Piece) -> str:
    count = len(piece.tokens)
    split = f' data-count="{count}"' if count > 1 else ""
    return f'<span class="token {piece.tag}" title="{counted(count, "token")}"{split}>{escape(piece.text)}</span>'


def key(tag: str, label: str) -> str:
    return f'<span class="key"><i class="{tag}"></i>{label}</span>'


def direction(text: str) -> str:
    """Gives a text's direction, "rtl" or "ltr", by its first word or by most: an Urdu question may start in English."""
    initials = (next(filter(str.isalpha, word), None) for word in text.split())
    # Words are counted and not letters, since Arabic and Hebrew leave out most vowels.
    from_right = [bidirectional(letter) in ("R", "AL") for letter in initials if letter]
    return "rtl" if "؟" in text or any(from_right[:1]) or sum(from_right) > len(from_right) / 2 else "ltr"
