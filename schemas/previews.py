"""What `preview list` prints."""

from datetime import datetime

from pydantic import Field

from azeval.schemas.plan import Part


class Preview(Part):
    name: str
    owner: str = Field(description="Main's owner.")
    objects: int = Field(description="Its own datasets, evaluators and eval revisions.")
    runs: int
    last_used: datetime | None = Field(description="Its last write or run. Null if the service does not say.")
    age_seconds: int | None


class PreviewList(Part):
    items: list[Preview]
