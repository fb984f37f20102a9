"""Evaluator versions. The service numbers them from its own lagging list, so a hasty POST overwrites one."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, Literal

from azeval.providers.foundry.errors import ServiceError
from azeval.providers.foundry.idempotent_post import send_once
from azeval.providers.foundry.paging import PAGE_SIZE, by_link
from azeval.providers.foundry.transport import parse
from azeval.providers.foundry.versioned import VersionedClient
from azeval.schemas.remote import EvaluatorVersion, newest, next_number, version_order

FOUNDRY_MARGIN_SECONDS = 8


class Evaluators(VersionedClient[EvaluatorVersion]):
    _model = EvaluatorVersion
    _resource = "evaluators"
    _version_format = "{}"
    _list_params = MappingProxyType({"limit": PAGE_SIZE})

    def latest(
        self, kind: Literal["custom", "builtin"] = "custom", *, first_page_only: bool = False
    ) -> list[EvaluatorVersion]:
        items = by_link(self._transport, "/evaluators", first_page_only=first_page_only, type=kind, limit=PAGE_SIZE)
        return [parse(EvaluatorVersion, item) for item in items]

    def newest(self, name: str) -> EvaluatorVersion | None:
        """Versions are listed newest first, so one page is enough, unless a later version turns out to exist."""
        page = by_link(self._transport, self._path(name), may_be_absent=True, first_page_only=True, limit=PAGE_SIZE)
        listed = [parse(EvaluatorVersion, item) for item in page]
        if listed and listed[0] is newest(listed) and not self.get(name, self.version_after(listed[0])):
            return listed[0]
        return newest(self.versions(name))

    def settled_newest(self, name: str) -> EvaluatorVersion | None:
        """The newest version, once it is safe to publish after it. Call this just before `publish`."""
        while True:
            listed = newest(self.listed_versions(name))
            if unlisted := self.get(name, self.version_after(listed)):
                self.await_listed(name, unlisted.version)
            elif listed and (wait := self._margin_left(listed)) > 0:
                self._transport.clock.sleep(wait)
                if self.get(name, self.version_after(listed)) is None:
                    return listed
            else:
                return listed

    def publish(
        self,
        name: str,
        body: Mapping[str, Any],
        after: EvaluatorVersion | None,
        is_this_write: Callable[[EvaluatorVersion], bool],
    ) -> EvaluatorVersion:
        """Adds the version that follows `after`, exactly once. It may not be listed yet."""

        def send() -> EvaluatorVersion:
            return parse(EvaluatorVersion, self._transport.call("POST", self._path(name), body))

        def look() -> EvaluatorVersion | None:
            later = [item for item in self.versions(name) if next_number(item) > next_number(after)]
            reads = (self.get(name, item.version) for item in later)  # a list may leave out the nonce
            return next((item for item in reads if item and is_this_write(item)), None)

        published = send_once(send, look, self._transport.clock)
        if after and version_order(published.version) <= version_order(after.version):
            raise ServiceError(
                f"The service overwrote version {published.version} of `{name}` instead of adding a version.",
                "Runs pinned to that version were graded on its old content. `azeval drift` shows what is affected.",
                code="version_overwritten",
                status=409,
            )
        return published

    def update(self, name: str, version: str, fields: Mapping[str, Any]) -> EvaluatorVersion:
        return parse(EvaluatorVersion, self._transport.call("PATCH", self._path(name, version), fields))

    def set_metadata(self, evaluator: EvaluatorVersion, metadata: Mapping[str, str]) -> EvaluatorVersion:
        return self.update(evaluator.name, evaluator.version, {"metadata": dict(metadata)})

    def _margin_left(self, listed: EvaluatorVersion) -> float:
        if self._transport.endpoint.kind != "foundry":
            return 0
        age = self._transport.clock.now() - listed.created_at.timestamp() if listed.created_at else 0
        return FOUNDRY_MARGIN_SECONDS - max(age, 0)
