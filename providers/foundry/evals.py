"""Evals. Names are not unique and nothing filters the list, so callers match over all of them."""

from collections.abc import Callable, Mapping
from typing import Any

from azeval.providers.foundry.errors import ServiceError
from azeval.providers.foundry.idempotent_post import send_once
from azeval.providers.foundry.paging import by_cursor
from azeval.providers.foundry.transport import EVALS_PATH, Transport, parse, route
from azeval.schemas.config import BUILTIN_PREFIX
from azeval.schemas.remote import Eval, EvaluatorVersion, age_order

_CLOCK_SKEW_SECONDS = 60
_PAUSES = (1, 2, 4, 8, *[15] * 11)  # three minutes; how long a new evaluator can take is not documented


def eval_path(*segments: str) -> str:
    return EVALS_PATH + route(*segments)


class Evals:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def all(self) -> list[Eval]:
        """Oldest first."""
        by_id = {item.id: item for item in (parse(Eval, body) for body in by_cursor(self._transport, eval_path()))}
        return sorted(by_id.values(), key=age_order)

    def get(self, eval_id: str) -> Eval | None:
        return self._transport.find(Eval, eval_path(eval_id))

    def create(self, body: Mapping[str, Any], is_this_write: Callable[[Eval], bool]) -> Eval:
        def look() -> Eval | None:
            same_name = [item for item in reversed(self.all()) if item.name == body["name"]]
            reads = (self.get(item.id) for item in same_name)  # a list may leave out the nonce
            return next((item for item in reads if item and is_this_write(item)), None)

        return send_once(lambda: self._post(body), look, self._transport.clock)

    def update(self, eval_id: str, name: str, metadata: Mapping[str, str]) -> Eval:
        """`metadata` must be the whole map: the service may replace it or merge it."""
        body = {"name": name, "metadata": dict(metadata)}
        return parse(Eval, self._transport.call("POST", eval_path(eval_id), body, repeatable=True))

    def delete(self, eval_id: str) -> None:
        """Takes the eval's runs with it."""
        self._transport.delete_and_check(eval_path(eval_id), lambda: any(item.id == eval_id for item in self.all()))

    def _post(self, body: Mapping[str, Any]) -> Eval:
        """An evaluator version that can be read may still be unknown to the part that validates evals."""
        pauses, new = iter(_PAUSES), ""
        while True:
            try:
                return parse(Eval, self._transport.call("POST", eval_path(), body))
            except ServiceError as error:
                if error.transient or not (error.status == 404 or "EvaluatorNotFound" in error.message):
                    raise
                if not new:
                    new = self._just_published(body, error)
                    self._transport.notify(f"Waiting up to 3 minutes for the service to find {new}, just published.")
                if (pause := next(pauses, None)) is None:
                    message = f"After 3 minutes the service still does not find {new}. {error.message}"
                    raise ServiceError(message, "Apply again later.", code="unknown_evaluator", status=404) from error
            self._transport.clock.sleep(pause)

    def _just_published(self, body: Mapping[str, Any], refusal: ServiceError) -> str:
        """Names the eval's evaluators that are worth waiting for. Raises if one is gone, or none is new."""
        pins = {
            (item["evaluator_name"], str(item.get("evaluator_version") or ""))
            for item in body["testing_criteria"]
            if item.get("evaluator_name")
        }
        since = self._transport.clock.now() - sum(_PAUSES) - _CLOCK_SKEW_SECONDS
        used, missing, new = [], [], []
        for name, version in sorted(pins):
            used.append(
                text := f"version {version} of the evaluator `{name}`" if version else f"the evaluator `{name}`"
            )
            if not version:
                continue
            found = self._transport.find(EvaluatorVersion, route("evaluators", name, "versions", version))
            if found is None:
                missing.append(text)
            elif not name.startswith(BUILTIN_PREFIX) and (not found.created_at or found.created_at.timestamp() > since):
                new.append(text)
        if new and not missing:
            return " and ".join(new)
        message = f"The service does not find {' or '.join(missing or used)}. {refusal.message}"
        fix = "Plan again: it may have been deleted."
        raise ServiceError(message, fix, code="unknown_evaluator", status=404) from refusal
