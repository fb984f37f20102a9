"""Which part of a long list to show."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Generic, TypeVar

from azeval.schemas.errors import AzevalError

T = TypeVar("T")


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    token: str | None  # the value for `--after`; None on the last page
    total: int | None = None  # None when the list was not read to its end


@dataclass(frozen=True)
class Paging:
    default: int
    limit: int | None = None
    everything: bool = False
    after: str | None = None

    @property
    def size(self) -> int | None:
        return None if self.everything else self.limit or self.default

    def take(self, items: Iterable[T], token_of: Callable[[T], str]) -> Page[T]:
        """From items that already start after `after`. It reads one item more than it returns."""
        taken = list(islice(items, self.size + 1 if self.size else None))
        page = taken[: self.size]
        return Page(page, token_of(page[-1]) if len(taken) > len(page) else None)

    def page(self, items: Sequence[T], token_of: Callable[[T], str]) -> Page[T]:
        """From a whole list."""
        tokens = [token_of(item) for item in items]
        if self.after and self.after not in tokens:
            raise AzevalError(f"`{self.after}` is not in this list.", "List again without --after.", code="usage")
        page = self.take(items[tokens.index(self.after) + 1 :] if self.after else items, token_of)
        return Page(page.items, page.token, len(items))
