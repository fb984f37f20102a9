"""What datasets and evaluators share: numbered versions, behind lists that trail every write."""

from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Generic, TypeVar

from azeval.providers.foundry.errors import ServiceError
from azeval.providers.foundry.paging import by_link
from azeval.providers.foundry.transport import Transport, parse, route
from azeval.schemas.remote import DatasetVersion, EvaluatorVersion, newest, next_number, version_order

A = TypeVar("A", DatasetVersion, EvaluatorVersion)

LISTED_WITHIN_SECONDS = 60


class VersionedClient(Generic[A]):
    _model: type[A]
    _resource: str
    _version_format: str
    _list_params: Mapping[str, int] = MappingProxyType({})

    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def _path(self, name: str, *rest: str) -> str:
        return route(self._resource, name, "versions", *rest)

    def version_after(self, latest: A | None) -> str:
        return self._version_format.format(next_number(latest))

    def each_latest(self, *, first_page_only: bool = False) -> Iterator[A]:
        """What the service regards as the latest version of each name, a page at a time."""
        path = route(self._resource)
        items = by_link(
            self._transport, path, may_be_absent=False, first_page_only=first_page_only, **self._list_params
        )
        return (parse(self._model, item) for item in items)

    def get(self, name: str, version: str) -> A | None:
        return self._transport.find(self._model, self._path(name, version))

    def listed_versions(self, name: str) -> list[A]:
        """Oldest first. The last second or two of writes may be missing."""
        items = by_link(
            self._transport, self._path(name), may_be_absent=True, first_page_only=False, **self._list_params
        )
        return sorted((parse(self._model, item) for item in items), key=lambda item: version_order(item.version))

    def versions(self, name: str) -> list[A]:
        """Oldest first, with those that only a point read shows yet."""
        found = self.listed_versions(name)
        while (unlisted := self.get(name, self.version_after(newest(found)))) and unlisted not in found:
            found.append(unlisted)
        return found

    def await_listed(self, name: str, version: str) -> A:
        return self.await_listing(name, version)[version]

    def await_listing(self, name: str, version: str) -> dict[str, A]:
        """Waits until the next process, and the service itself, would see this version. Returns all that they see."""
        for _ in self._transport.clock.polls(LISTED_WITHIN_SECONDS):
            if version in (listing := {item.version: item for item in self.listed_versions(name)}):
                return listing
        raise ServiceError(
            f"Version {version} of `{name}` exists, but was still not listed after {LISTED_WITHIN_SECONDS} s.",
            "Run the command again in a minute.",
            code="not_listed",
        )

    def delete(self, name: str, version: str) -> None:
        self._transport.delete(self._path(name, version))
