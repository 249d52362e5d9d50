"""A row of links."""

from collections.abc import Mapping

from canvas_core.figures.markup.text import escape


def chips(links: Mapping[str, str], lead: str) -> str:
    """`links` are addresses by label."""
    drawn = "".join(f'<a href="{escape(address)}">{escape(label)}</a>' for label, address in links.items())
    return f'<p class="chips"><span>{lead}</span>{drawn}</p>'
