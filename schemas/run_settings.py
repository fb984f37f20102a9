"""The `evals:` section of azeval.yaml: how each eval is run and gated."""

from typing import Annotated

from pydantic import Field

from azeval.schemas.config import Name, Section
from azeval.schemas.scalars import Whole

MOST_REPEATS = 20


class AcceptedRow(Section):
    """A row that is known to fail. It is found by its id and its question, so that renumbering excuses no other."""

    id: str | None = None
    input: str = Field(description="Its question, shortened.")
    digest: str | None = Field(None, description="Of all its columns, where it has no id.")
    evaluators: list[Name] = Field(min_length=1, description="Those that it may fail.")


class AcceptedLevel(Section):
    """How low one evaluator's results may be, apart from the accepted rows."""

    evaluator: Name
    slice: str | None = Field(None, description="COLUMN=VALUE, for a gate on a slice.")
    pass_rate: float = Field(ge=0, le=1)
    mean: float | None = Field(None, allow_inf_nan=False)
    runs: Annotated[Whole, Field(ge=1)] = Field(1, description="How many runs measured it.")


class Acceptance(Section):
    """A change for the worse that a person has accepted. `run accept` writes it."""

    reason: str = Field(min_length=1)
    run: str | None = Field(None, description="The run that showed it. The entry holds without that run.")
    rows: list[AcceptedRow] = Field(default_factory=list)
    levels: list[AcceptedLevel] = Field(default_factory=list)
    new_baseline: bool = Field(False, description="Earlier builds cannot be compared, so only the levels are checked.")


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
        None, description="A run id, an exported file, or a label as KEY=VALUE. Default: the last ten green builds."
    )
    accepted: list[Acceptance] = Field([], description="Failing rows and lower levels that the gates excuse.")
    group_by: Name | None = Field(None, description="A column to break the results down by.")
    repeat: Annotated[Whole, Field(ge=1, le=MOST_REPEATS)] = Field(1, description="How many times to run the eval.")
