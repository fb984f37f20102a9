"""Text inside Markdown. What is not plainly words goes in a code span, where GitHub links and notifies nothing."""

import re
from collections.abc import Iterable
from urllib.parse import quote

from azeval.reconciler.views.suggestions import COMMAND
from azeval.reconciler.views.terminal import shortened, visible

# These enclose a suggested command until `page_text` completes it. `visible` keeps them out of users' text.
COMMAND_START, COMMAND_END = "\x02", "\x03"

_WIDTH = 400
_TOKEN = re.compile(r"\(?`[^`]+`[.,;:?)]*(?!\S)|\S+")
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
    """One of azeval's own sentences, which may quote a user's names or suggest a command in backticks."""

    def token(found: str) -> str:
        if found == "->":
            return "&rarr;"
        if found.startswith("(`"):
            return "(" + token(found[1:])
        if quoted := re.fullmatch(r"`([^`]+)`([.,;:?)]*)", found):
            if quoted[1].startswith("azeval "):
                return f"`{COMMAND_START}{visible(quoted[1])}{COMMAND_END}`{quoted[2]}"
            return code(quoted[1]) + quoted[2]
        return found if _PLAIN.fullmatch(found) else code(found)

    return " ".join(map(token, _TOKEN.findall(COMMAND.sub(_in_backticks, shortened(text, width)))))


def _in_backticks(match: re.Match[str]) -> str:
    """For a command after a colon, whose flags and ids would otherwise be quoted one by one."""
    return f"`{match[0]}`" if match.string.endswith(": ", 0, match.start()) else match[0]


def link(label: str, url: str | None) -> str:
    """Empty unless the address is https."""
    is_safe = url and url.startswith("https://") and len(url) < 2000
    return f"[{label}]({quote(url or '', safe=':/?&=,%#@+', errors='replace')})" if is_safe else ""


def table_row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
