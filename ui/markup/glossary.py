"""The tab "Glossary", drawn from docs/glossary.md, and the links to its terms."""

from functools import cache
from typing import NamedTuple

from markdown_it import MarkdownIt

from canvas_core.data_files import GLOSSARY
from canvas_core.figures.markup.text import chips, escape


class _Term(NamedTuple):
    part: str
    name: str
    meaning: str  # as markup


def explainer() -> str:
    parts: dict[str, str] = {}
    for key, term in _terms().items():
        entry = f'<div id="term-{key}" tabindex="-1"><dt>{escape(term.name)}</dt><dd>{term.meaning}</dd></div>'
        parts[term.part] = parts.get(term.part, "") + entry
    lists = "".join(f'<h3>{escape(part)}</h3><dl class="terms">{entries}</dl>' for part, entries in parts.items())
    header = '<header class="section"><h2>Glossary</h2><p>The words and symbols of this page.</p></header>'
    return f'<div class="explainer glossary">{header}{lists}</div>'


def link(key: str, words: str) -> str:
    """Links `words` to a term. `key` is its name in lower case and with hyphens, without what stands in brackets."""
    return f'<a href="{escape(_address(key))}">{escape(words)}</a>'


def pointers(*keys: str) -> str:
    """Gives a row of links to these terms, to stand beside figures that use them."""
    return chips({_terms()[key].name: _address(key) for key in keys}, "In the glossary")


def _address(key: str) -> str:
    if key not in _terms():
        raise KeyError(f"{GLOSSARY.name} has no term {key!r}.")
    return f"#page=glossary&term={key}"


@cache
def _terms() -> dict[str, _Term]:
    """Reads the glossary's terms by key. The text above its first part is only for readers of the file."""
    markdown, terms = MarkdownIt(), {}
    for section in GLOSSARY.read_text("utf-8").split("\n## ")[1:]:
        part, *entries = section.split("\n### ")
        for entry in entries:
            name, _, meaning = entry.partition("\n")
            key = name.partition(" (")[0].lower().replace(" ", "-")
            terms[key] = _Term(part.strip(), name, markdown.renderInline(meaning.strip()))
    return terms
