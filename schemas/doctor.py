"""What `doctor -o json` prints."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Check(Part):
    name: str
    status: Literal["ok", "failed", "skipped"]
    detail: str
    fix: str | None = None


class Assumption(Part):
    """Something that azeval needs from the service."""

    assumption: str
    status: Literal["held", "failed", "skipped"]
    detail: str = ""


class Answer(Part):
    """Something that Foundry does not document, where azeval works either way."""

    question: str
    answer: str


class Difference(Part):
    """A field that was read back otherwise than it was sent. A value that could be private is given as its type."""

    object: str
    path: str
    sent: str | None = Field(description="Null where the service added the field.")
    received: str | None = Field(description="Null where the service dropped the field.")


class ProbeResult(Part):
    """It holds nothing that names the account, the project, or anything or anybody in it."""

    assumptions: list[Assumption]
    answers: list[Answer]
    differences: list[Difference]
    failures: list[str]
    report: str = Field("", description="All of it as Markdown, for a bug report.")


class DoctorResult(Part):
    ok: bool
    checks: list[Check]


class ProbedDoctorResult(DoctorResult):
    probe: ProbeResult
