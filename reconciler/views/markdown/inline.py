"""Text inside Markdown. What is not plainly words goes in a code span, where GitHub links and notifies nothing."""

import re
from collections.abc import Iterable
from urllib.parse import quote

from reconciler.views.terminal import shortened, visible

_WIDTH = 400
_TOKEN = re.compile(r"`[^`]+`[.,;:?)]*(?!\S)|\S+")
# Backslashes would not do: GitHub finds @mentions, #references, :emoji: and addresses after it has read them.
_PLAIN = re.compile(
    r"""(?!.*(?i:www\.|gh-\d))[("'+-]{0,2}[^\W_](?:[^\W_]|[.,;%'"/=?!()+-]|_(?=[^\W_])|:(?=\d\d$))*:?"""
)


def code(text: str, width: int = _WIDTH) -> str:
    if not (shown := shortened(visible(" ".join(text[: 4 * width].split())), width)):
        return ""
    fence = "`" * (longest_backticks(shown) + 1)
    pad = " " if "`" in shown else ""
    return f"{fence}{pad}{shown}{pad}{fence}"


def prose(text: str, width: int = 3 * _WIDTH) -> str:
    """One of azeval's own sentences, which may quote a user's names in backticks."""

    def token(found: str) -> str:
        if found == "->":
            return "&rarr;"
        if quoted := re.fullmatch(r"`([^`]+)`([.,;:?)]*)", found):
            return code(quoted[1]) + quoted[2]
        return found if _PLAIN.fullmatch(found) else code(found)

    return " ".join(map(token, _TOKEN.findall(shortened(text, width))))


def link(label: str, url: str | None) -> str:
    """Empty unless the address is https."""
    is_safe = url and url.startswith("https://") and len(url) < 2000
    return f"[{label}]({quote(url or '', safe=':/?&=,%#@+', errors='replace')})" if is_safe else ""


def table_row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
