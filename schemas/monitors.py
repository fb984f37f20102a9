"""The `monitors:` section of azeval.yaml."""

from typing import Annotated

from pydantic import ConfigDict, Field

from azeval.schemas.config import Name, Section
from azeval.schemas.scalars import Whole

NAME_PATTERN = r"[A-Za-z0-9_-]{1,32}"


class MonitorEntry(Section):
    """Has Foundry run an eval by itself: on a timer, or on an agent's responses as they end."""

    model_config = ConfigDict(defer_build=True)

    eval: Name = Field(description="A name under `evals` in azure.eval.yaml.")
    enabled: bool = Field(True, description="Takes a variable, such as ${MONITORING:-false}.")
    cron: str | None = Field(None, description="When to run a dataset: five fields, starting with the minute.")
    time_zone: Name | None = Field(None, description="The zone of `cron`. Default: UTC.")
    every: str | None = Field(None, description="How often to run a dataset or grade recent traces: 1h, 6h, 1d...")
    sample_percent: Annotated[float, Field(gt=0, le=100)] | None = Field(
        None, description="The percentage of responses to grade as they end."
    )
    max_per_hour: Annotated[Whole, Field(ge=1, le=1_000_000)] | None = Field(
        None, description="With `sample_percent`: responses beyond this are skipped. Default: 100."
    )
    id: Name | None = Field(None, description="The rule's id. Default: made from the owner and the monitor's name.")
