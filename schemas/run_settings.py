"""The `evals:` section of azeval.yaml: how each eval is run and gated."""

from typing import Annotated

from pydantic import Field

from schemas.config import Name, Section
from schemas.scalars import Whole

MOST_REPEATS = 20


class EvalSettings(Section):
    """How one eval is run and gated."""

    agent_version: str | None = Field(None, description="The agent version to run. Default: the latest.")
    fail_on: list[str] = Field(
        [],
        description="Gates, as for --fail-on: any-failure, regression, pass-rate=0.8, error-rate=0.05, "
        "EVALUATOR.pass-rate=0.9 or EVALUATOR.mean=4.",
    )
    advisory: list[str] = Field([], description="Evaluators that are reported, but never fail a gate.")
    baseline: Name | None = Field(
        None, description="What runs are compared with: previous, a run id, a label as KEY=VALUE, or an exported file."
    )
    allow_missing_baseline: bool = Field(False, description="Let `regression` pass with nothing to compare with.")
    repeat: Annotated[Whole, Field(ge=1, le=MOST_REPEATS)] = Field(1, description="How many times to run the eval.")
