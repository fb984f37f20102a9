"""Text as the page shows it."""

import json
from typing import Any

from azeval.reconciler.views.terminal import Line, Styled, parts_of, text_of, visible

LONGEST_TEXT = 10_000


def page_text(value: Any) -> str:
    """Line breaks stay, other control characters are spelled out, and a cut says how much is left out."""
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if len(text) > LONGEST_TEXT:
        text = f"{text[:LONGEST_TEXT]}... [{len(text) - LONGEST_TEXT:,} more characters]"
    if text.isprintable():
        return text
    return "\n".join(map(visible, text.replace("\r\n", "\n").replace("\t", "    ").split("\n")))


def line_html(line: Line) -> str:
    """A line of another view, with its colours."""
    from markupsafe import Markup

    span = Markup('<span class="toned {}">{}</span>')
    return Markup().join(
        span.format(part.style if isinstance(part, Styled) else "", page_text(text_of(part))) for part in parts_of(line)
    )


def sentence_html(sentence: str) -> str:
    """One of azeval's own sentences, with its arrows and its `code`."""
    from markupsafe import Markup

    pieces = page_text(sentence).replace("->", "\N{RIGHTWARDS ARROW}").split("`")
    return Markup().join(
        Markup("<code>{}</code>").format(piece) if index % 2 else piece for index, piece in enumerate(pieces)
    )
