"""Joins the pages of several commands into one pull-request comment."""

from collections.abc import Sequence
from urllib.parse import quote

_LONGEST = 65_000  # GitHub takes 65,536 characters, and Azure Repos more
_LEFT_OUT = "_Too long for this comment. The job's summary has it._"


def marker(name: str) -> str:
    return f"<!-- azeval:{quote(name[:100], safe='')} -->"


def comment_text(name: str, pages: Sequence[str], footer: str) -> str:
    """The last command's page leads, since it holds the verdict. A page that does not fit keeps only its heading."""
    whole = [page.strip() for page in reversed(pages) if page.strip()]
    shown = [page.partition("\n")[0][:200] + f"\n\n{_LEFT_OUT}" for page in whole]

    def joined(parts: Sequence[str]) -> str:
        return marker(name) + "\n" + "\n\n".join([*parts, f"<sub>{footer}</sub>"])

    for index, page in enumerate(whole):
        if len(joined([*shown[:index], page, *shown[index + 1 :]]).encode()) <= _LONGEST:
            shown[index] = page
    return joined(shown)
