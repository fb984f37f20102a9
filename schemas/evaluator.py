"""An evaluator's JSON file. Keys that are not named here pass through to the service."""

from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from azeval.schemas.config import Level
from azeval.schemas.scalars import FreeMap, Whole

Text = Annotated[str, Field(min_length=1)]
TextKey = Literal["code_text", "prompt_text"]

TEXT_SUFFIXES: dict[str, TextKey] = {".py": "code_text", ".md": "prompt_text", ".prompty": "prompt_text"}


class Open(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True, coerce_numbers_to_str=True, defer_build=True)


class Dimension(Open):
    id: Text = Field(validation_alias=AliasChoices("id", "name"))
    description: Text
    weight: Annotated[Whole, Field(ge=1, le=10)] | None = None
    always_applicable: bool | None = None


class Scoring(Open):
    mode: Literal["likert", "boolean"] = "likert"


class Definition(Open):
    """What every kind of evaluator may say about its inputs, settings and scores."""

    type: Text
    data_schema: FreeMap | None = None
    init_parameters: FreeMap | None = None
    metrics: FreeMap | None = None


class Rubric(Definition):
    """Dimensions that a judge model scores."""

    type: Literal["rubric"] = "rubric"
    dimensions: Annotated[list[Dimension], Field(min_length=1)]
    pass_threshold: Annotated[float, Field(ge=0, le=1)] | None = None
    scoring: Scoring | None = None


class Prompt(Definition):
    prompt_text: Text


class Code(Definition):
    code_text: Text


class Catalog(Open):
    """The fields around `definition` in a whole document. Changing them publishes nothing."""

    display_name: str | None = None
    description: str | None = None
    categories: list[str] | None = None
    supported_evaluation_levels: Annotated[list[Level], Field(min_length=1)] | None = None


class FrontMatter(Catalog):
    """The settings between `---` lines at the top of a prompt file."""

    name: str | None = None
    scale: str | None = None
    threshold: Annotated[float, Field(allow_inf_nan=False)] | None = None


CATALOG_FIELDS = tuple(Catalog.model_fields)
MODELS: dict[str, type[Definition]] = {"rubric": Rubric, "prompt": Prompt, "code": Code}


def model_for(definition: dict[str, Any]) -> type[Definition]:
    return MODELS.get(str(definition.get("type") or "rubric"), Definition)
