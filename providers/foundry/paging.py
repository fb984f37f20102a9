"""Link and cursor paging. A failed, repeating or endless list is an error, never the end of the list."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import httpx

from azeval.providers.foundry.errors import ServiceError
from azeval.providers.foundry.transport import Transport

PAGE_SIZE = 100
NO_SUCH_ROUTE = (404, 405, 410, 501)
_PAGES_READ_AHEAD = 10
_NUMBER = re.compile(r"[0-9]{1,9}")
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


def by_link(
    transport: Transport, path: str, *, may_be_absent: bool = False, first_page_only: bool = False, **params: str | int
) -> Iterator[Any]:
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
        if (link := page.get("nextLink")) in (None, "") or first_page_only:
            return
        if not isinstance(link, str):
            raise progress.broken("has a `nextLink` that is not a link")
        try:
            url = url.join(link)
        except (httpx.InvalidURL, ValueError) as error:
            raise progress.broken("has a `nextLink` that is not a link") from error
        progress.advance(items, str(url))


def by_cursor(transport: Transport, path: str, *, expected: int = 0, **params: str | int) -> Iterator[Any]:
    """Where the list is `expected` to have so many items, it is read ahead, and past an end that comes too early."""

    def read(cursor: Any) -> Any:
        after = {} if cursor is None else {"after": cursor}
        return transport.call("GET", transport.url(path, {"limit": PAGE_SIZE, **params, **after}))

    progress, pool = PageGuard(f"The list at {path}"), ThreadPoolExecutor(_PAGES_READ_AHEAD)
    ahead: dict[str | None, Future[Any]] = {}
    cursor, seen = None, 0
    try:
        while True:
            page = ahead.pop(cursor).result() if cursor in ahead else read(cursor)
            yield from (items := progress.items(page, "data"))
            seen += len(items)
            last: Any = page.get("last_id") or _id_of(items[-1:])
            if not (page.get("has_more") or (items and seen < expected and last not in (None, cursor))):
                return
            progress.advance(items, cursor := last)
            ahead = {each: ahead.get(each) or pool.submit(read, each) for each in _likely_cursors(items, expected)}
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _likely_cursors(items: Sequence[Any], expected: int) -> list[str]:
    """A run's items are numbered from 1. A page that is read on a guess is only used if its cursor comes up."""
    first, last = str(_id_of(items[:1])), str(_id_of(items[-1:]))
    if not _NUMBER.fullmatch(last) or first != str(int(last) - len(items) + 1):
        return []
    return list(map(str, range(int(last), expected, len(items))[:_PAGES_READ_AHEAD]))


def _id_of(items: Sequence[Any]) -> Any:
    return items[0].get("id") if items and isinstance(items[0], dict) else None
