"""Evaluation rules, and the schedules that timer rules are a view of."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel

from azeval.providers.foundry.errors import ServiceError
from azeval.providers.foundry.paging import NO_SUCH_ROUTE, by_link
from azeval.providers.foundry.transport import Transport, parse, route
from azeval.schemas.rules import Rule, Schedule

M = TypeVar("M", bound=BaseModel)

SETTLED_WITHIN_SECONDS = 120  # provisioning took 11 s in the recordings
_POLL_SECONDS = 2
_MOST_CONFLICTS = 3


class Rules:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def all(self) -> list[Rule] | None:
        """Everybody's, or None where the project has no such route. The service's filters may miss some."""
        return self._list(Rule, "/evaluationrules")

    def schedules(self) -> list[Schedule] | None:
        """As `all`. Most of them are listed there too, under the same id."""
        return self._list(Schedule, "/schedules")

    def get(self, rule_id: str) -> Rule | None:
        return self._transport.find(Rule, route("evaluationrules", rule_id))

    def settled(self, rule_id: str, seconds: float = SETTLED_WITHIN_SECONDS) -> Rule | None:
        """Waits while it is being provisioned or deleted. After `seconds`, it is returned as it is."""
        clock, waited = self._transport.clock, 0.0
        while (rule := self.get(rule_id)) and not rule.is_settled and waited < seconds:
            clock.sleep(_POLL_SECONDS)
            waited += _POLL_SECONDS
        return rule

    def put(self, rule_id: str, body: Mapping[str, Any]) -> None:
        """Replaces the whole rule. The response may echo a write that changed nothing, so read the rule back."""
        self._transport.call("PUT", route("evaluationrules", rule_id), body)

    def delete(self, rule_id: str) -> Rule | None:
        """Waits until it is gone, and returns it if it stays. While it is provisioned, a 404 or a 409 means nothing."""
        for _ in range(_MOST_CONFLICTS):
            rule = self.settled(rule_id)
            if rule is None or not rule.is_settled:
                return rule
            try:
                self._transport.delete(route("evaluationrules", rule_id))
            except ServiceError as error:
                if error.status != 409:
                    raise
        return self.settled(rule_id)

    def _list(self, model: type[M], path: str) -> list[M] | None:
        try:
            return [parse(model, item) for item in by_link(self._transport, path)]
        except ServiceError as error:
            if error.status in NO_SUCH_ROUTE:
                return None
            raise
