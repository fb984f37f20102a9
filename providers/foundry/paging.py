"""Link and cursor paging. A failed or repeating page is an error, never the end of the list."""

from collections.abc import Iterator
from typing import Any

from providers.foundry.errors import ServiceError
from providers.foundry.transport import Transport

PAGE_SIZE = 100


def by_link(transport: Transport, path: str, *, may_be_absent: bool = False, **params: str | int) -> Iterator[Any]:
    url = transport.url(path, params)
    seen = {url}
    while True:
        try:
            page = transport.call("GET", url)
        except ServiceError as error:
            if error.status == 404 and may_be_absent and len(seen) == 1:
                return
            raise
        yield from _items(page, "value", path)
        if not page.get("nextLink"):
            return
        url = url.join(page["nextLink"])
        if url in seen:
            raise _broken(path, "repeats a page")
        seen.add(url)


def by_cursor(transport: Transport, path: str, **params: str | int) -> Iterator[Any]:
    seen = set()
    while True:
        page = transport.call("GET", transport.url(path, {"limit": PAGE_SIZE, **params}))
        items = _items(page, "data", path)
        yield from items
        if not page.get("has_more"):
            return
        after = page.get("last_id") or (items[-1].get("id") if items else None)
        if not after or after in seen:
            raise _broken(path, "repeats a page")
        seen.add(after)
        params["after"] = after


def _items(page: Any, key: str, path: str) -> list[Any]:
    if not isinstance(page, dict) or not isinstance(page.get(key), list):
        raise _broken(path, f"has a page with no `{key}`")
    return list(page[key])


def _broken(path: str, how: str) -> ServiceError:
    return ServiceError(f"The list at {path} {how}, so it cannot be trusted.", "Try again.", code="bad_response")
