"""Evals. Names are not unique and nothing filters the list, so callers match over all of them."""

from collections.abc import Callable, Mapping
from typing import Any

from azeval.providers.foundry.errors import ServiceError
from azeval.providers.foundry.idempotent_post import VISIBLE_WITHIN_SECONDS, send_once
from azeval.providers.foundry.paging import by_cursor
from azeval.providers.foundry.transport import EVALS_PATH, Transport, parse, route
from azeval.schemas.remote import Eval, age_order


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
        """An evaluator that was just listed for us may still be unknown to the part that validates evals."""
        for _ in self._transport.clock.polls(VISIBLE_WITHIN_SECONDS):
            try:
                return parse(Eval, self._transport.call("POST", eval_path(), body))
            except ServiceError as error:
                if error.transient or "EvaluatorNotFound" not in error.message:
                    raise
                refused = error
        raise refused
