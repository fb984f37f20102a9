"""What `evaluator try -o json` prints."""

from typing import Any

from pydantic import Field

from azeval.schemas.comparison import ToolCall
from azeval.schemas.results import Result, Verdict


class JudgeMessage(Result):
    role: str
    content: str


class TriedRow(Result):
    id: str | None = Field(description="As --row takes it. Null for a row that is only given by flags.")
    input: dict[str, Any]
    answer: str | None
    tool_calls: list[ToolCall]
    verdict: Verdict
    prompts: list[list[JudgeMessage]] | None = Field(description="Each request to the judge, with --show-prompt.")
    printed: str = Field(description="What a code evaluator printed.")


class Trial(Result):
    evaluator: str
    eval: str | None = Field(description="The eval whose parameters and mappings were used.")
    other_evals: list[str] = Field(description="Those that use the evaluator too.")
    parameters: dict[str, Any] = Field(description="With secrets hidden.")
    mapping: dict[str, str]
    total_rows: int = Field(description="How many there are to choose from.")
    rows: list[TriedRow]
