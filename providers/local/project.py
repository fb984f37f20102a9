"""What a request handler works with: the store, and the options that it was opened with."""

import time
from dataclasses import dataclass

from azeval.providers.local.errors import not_found
from azeval.providers.local.options import Options
from azeval.providers.local.store import Json, Store


@dataclass(frozen=True)
class Project:
    store: Store
    options: Options

    def now(self) -> float:
        return self.options.clock()

    def clock_offset(self) -> float:
        """Lets a worker process, which cannot be handed the clock, keep the same time."""
        return self.now() - time.time()

    def listed_until(self) -> float:
        """Lists show what was written up to this moment."""
        return self.now() - self.options.lag_ms / 1000 if self.options.lag_ms else float("inf")

    def existing_eval(self, eval_id: str) -> Json:
        document = self.store.document("SELECT doc FROM evals WHERE id = ?", eval_id)
        if document is None:
            raise not_found(f"Eval '{eval_id}'")
        return document

    def has_agent(self, name: str) -> bool:
        return self.options.agents is None or name in self.options.agents

    def has_deployment(self, name: str) -> bool:
        return self.options.deployments is None or name in self.options.deployments
