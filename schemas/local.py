"""The `local:` section of azeval.yaml: where the local project finds a model and agents."""

from pydantic import BaseModel, ConfigDict


class LocalSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
