"""azeval.yaml: what azeval needs to know and azure.eval.yaml has no key for."""

from collections import Counter
from typing import Annotated

from pydantic import Field, field_validator

from azeval.schemas.agents import AgentSettings
from azeval.schemas.config import Name, Section
from azeval.schemas.local import LocalSettings
from azeval.schemas.run_settings import EvalSettings


class DatasetSettings(Section):
    """How one file of rows is read."""

    columns: dict[Name, Annotated[str, Field(min_length=1)]] = Field(
        {}, description="Renames columns as they are read: the name to publish, then the header in the file."
    )
    sheet: Name | None = Field(None, description="The sheet of an .xlsx file. Default: the only one with content.")
    unwrap: bool = Field(False, description='Read the columns from inside rows of the form {"item": {...}}.')

    @field_validator("columns")
    @classmethod
    def _each_header_once(cls, columns: dict[str, str]) -> dict[str, str]:
        if repeated := [header for header, times in Counter(columns.values()).items() if times > 1]:
            raise ValueError(f"The header `{repeated[0]}` is given two names, and it can have only one")
        return columns


class Settings(Section):
    """Optional settings, kept beside azure.eval.yaml."""

    owner: Name | None = Field(None, description="Whose objects these are. Default: the `name` in azure.yaml.")
    previous_owners: list[Name] = Field([], description="Owners whose objects the next apply takes over.")
    id_column: Name | None = Field(None, description="The column that identifies a row. Default: `id`, if present.")
    datasets: dict[str, DatasetSettings] = Field(
        {}, description="Settings per dataset, by name. For an eval's local source, the key is its `file`."
    )
    agents: dict[str, AgentSettings] = Field({}, description="Agents that can stand in for a target, by name.")
    evals: dict[str, EvalSettings] = Field({}, description="Settings per eval, by name.")
    local: LocalSettings = LocalSettings()

    def of_eval(self, name: str) -> EvalSettings:
        """The defaults, if azeval.yaml does not mention it."""
        return self.evals.get(name) or EvalSettings()
