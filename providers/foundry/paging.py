"""Link and cursor paging. A failed, repeating or endless list is an error, never the end of the list."""

from collections.abc import Iterator, Sequence
from typing import Any

import httpx

from azeval.providers.foundry.errors import ServiceError
from azeval.providers.foundry.transport import Transport

PAGE_SIZE = 100
NO_SUCH_ROUTE = (404, 405, 410, 501)
_MOST_PAGES = 100_000
_MOST_PAGES_WITH_NOTHING_NEW = 100  # in a row; a few empty pages are normal where Azure filters a list


class PageGuard:
    """Stops a list that would never end."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._positions: set[str] = set()
        self._first_items: set[int] = set()
        self._with_nothing_new = 0

    def advance(self, items: Sequence[Any], position: Any) -> None:
        """Call it with a page's items and the link, cursor or marker of the next page."""
        if not isinstance(position, str | int) or position == "":
            raise self.broken("does not say where its next page is")
        if str(position) in self._positions:
            raise self.broken("repeats a page")
        self._positions.add(str(position))
        first = hash(repr(items[:1]))
        self._with_nothing_new = 0 if items and first not in self._first_items else self._with_nothing_new + 1
        self._first_items.add(first)
        if self._with_nothing_new >= _MOST_PAGES_WITH_NOTHING_NEW:
            raise self.broken(f"gave {_MOST_PAGES_WITH_NOTHING_NEW} pages in a row with nothing new")
        if len(self._positions) >= _MOST_PAGES:
            raise self.broken(f"has not ended after {_MOST_PAGES:,} pages")

    def items(self, page: Any, key: str) -> list[Any]:
        if not isinstance(page, dict) or not isinstance(page.get(key), list):
            raise self.broken(f"has a page with no `{key}`")
        return list(page[key])

    def broken(self, how: str) -> ServiceError:
        return ServiceError(f"{self._what} {how}, so it cannot be trusted.", "Try again.", code="bad_response")


def by_link(transport: Transport, path: str, *, may_be_absent: bool = False, **params: str | int) -> Iterator[Any]:
    progress = PageGuard(f"The list at {path}")
    url = first = transport.url(path, params)
    while True:
        try:
            page = transport.call("GET", url)
        except ServiceError as error:
            if url is not first and error.status in NO_SUCH_ROUTE:  # or a caller would take the list for absent
                raise progress.broken(f"links to a page that answers {error.status}") from error
            if error.status == 404 and may_be_absent:
                return
            raise
        yield from (items := progress.items(page, "value"))
        if (link := page.get("nextLink")) in (None, ""):
            return
        if not isinstance(link, str):
            raise progress.broken("has a `nextLink` that is not a link")
        try:
            url = url.join(link)
        except (httpx.InvalidURL, ValueError) as error:
            raise progress.broken("has a `nextLink` that is not a link") from error
        progress.advance(items, str(url))


def by_cursor(transport: Transport, path: str, **params: str | int) -> Iterator[Any]:
    progress = PageGuard(f"The list at {path}")
    while True:
        page = transport.call("GET", transport.url(path, {"limit": PAGE_SIZE, **params}))
        yield from (items := progress.items(page, "data"))
        if not page.get("has_more"):
            return
        last = items[-1] if items and isinstance(items[-1], dict) else {}
        after: Any = page.get("last_id") or last.get("id")
        progress.advance(items, after)
        params["after"] = after
