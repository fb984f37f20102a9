"""azeval.yaml: what azeval needs to know and azure.eval.yaml has no key for."""

from pydantic import Field

from schemas.config import Name, Section
from schemas.local import LocalSettings
from schemas.run_settings import EvalSettings


class Settings(Section):
    """Optional settings, kept beside azure.eval.yaml."""

    owner: Name | None = Field(None, description="Whose objects these are. Default: the `name` in azure.yaml.")
    previous_owners: list[Name] = Field([], description="Owners whose objects the next apply takes over.")
    id_column: Name | None = Field(None, description="The column that identifies a row. Default: `id`, if present.")
    evals: dict[str, EvalSettings] = Field({}, description="Settings per eval, by name.")
    local: LocalSettings = LocalSettings()
