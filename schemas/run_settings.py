"""The `evals:` section of azeval.yaml: how each eval is run and gated."""

from typing import Annotated

from pydantic import Field

from azeval.schemas.config import Name, Section
from azeval.schemas.scalars import Whole

MOST_REPEATS = 20
MOST_BASELINE_RUNS = 10


class EvalSettings(Section):
    """How one eval is run and gated."""

    agent: Name | None = Field(None, description="A name under `agents`, which answers in place of the eval's target.")
    concurrency: Annotated[Whole, Field(ge=1, le=100)] | None = Field(
        None, description="How many rows are asked at a time. Default: 8 where azeval calls, and 1 where Foundry does."
    )
    agent_version: str | None = Field(None, description="The agent version to run. Default: the latest.")
    fail_on: list[str] = Field(
        [],
        description="Gates, as for --fail-on, such as any-failure[category=safety], pass-rate=0.8, EVALUATOR.mean=4, "
        "latency-p95=3s, regression or max-broke=0.",
    )
    advisory: list[str] = Field([], description="Evaluators that are reported, but never fail a gate.")
    baseline: Name | None = Field(
        None, description="What runs are compared with: previous, a run id, a label as KEY=VALUE, or an exported file."
    )
    baseline_runs: Annotated[Whole, Field(ge=1, le=MOST_BASELINE_RUNS)] = Field(
        1, description="How many of the last runs that match the baseline are pooled."
    )
    allow_missing_baseline: bool = Field(False, description="Waive the gates that have no baseline to compare with.")
    confirm: bool = Field(False, description="Run again when a regression is suspected, before deciding.")
    group_by: Name | None = Field(None, description="A column to break the results down by.")
    repeat: Annotated[Whole, Field(ge=1, le=MOST_REPEATS)] = Field(1, description="How many times to run the eval.")
