"""azure.eval.yaml, in both of azd's formats. Rules that span keys are checked where lines are known."""

from typing import Annotated, Any, Literal

from pydantic import AliasChoices, AliasGenerator, AwareDatetime, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from azeval.schemas.scalars import FreeMap, Whole

Level = Literal["turn", "conversation"]
AssetName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,255}$")]
Version = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,49}$")]
Name = Annotated[str, Field(min_length=1, max_length=255)]
Count = Annotated[Whole, Field(ge=0)]

BUILTIN_PREFIX = "builtin."
EXPECTATIONS_PREFIX = "azeval-expectations-"  # of the name under which `azeval.expectations` is published
JUDGE_PARAMETERS = ("model", "deployment_name")


class Entry(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        coerce_numbers_to_str=True,
        alias_generator=AliasGenerator(validation_alias=lambda name: AliasChoices(to_camel(name), name)),
    )


class DatasetEntry(Entry):
    """Rows to evaluate."""

    name: AssetName
    file: str | None = Field(
        None,
        validation_alias=AliasChoices("file", "source"),
        description="A .jsonl, .json, .yaml, .csv, .tsv or .xlsx file. Without it, the name must be registered.",
    )
    version: Version | None = Field(None, description="With a file: publish exactly this version. Without: pin it.")
    tags: dict[str, str] | None = Field(
        None, description="Kept on the newest version; changing them publishes nothing."
    )


class EvaluatorEntry(Entry):
    """A rubric, prompt or code evaluator. A name alone means one that is already registered."""

    name: AssetName
    source: str | None = Field(None, description="A JSON definition, a .py file, or a .md or .prompty prompt.")
    definition: dict[str, Any] | None = Field(None, description="The definition itself, in place of `source`.")
    version: Version | None = Field(None, description="Pins a registered version.")
    display_name: str | None = None
    categories: list[str] | None = None
    supported_evaluation_levels: Annotated[list[Level], Field(min_length=1)] | None = None


class CriterionEntry(Entry):
    """One use of an evaluator in an eval."""

    evaluator: Name = Field(description="`builtin.NAME`, or a name under `evaluators`.")
    name: Name | None = Field(None, description="The label in results. Default: the evaluator's name.")
    version: Version | None = Field(None, description="Pins the evaluator's version for this eval.")
    initialization_parameters: FreeMap | None = Field(None, description="Settings; `model` is the judge deployment.")
    data_mapping: dict[str, str] | None = Field(None, description="Input to `{{item.COLUMN}}` or `{{sample.FIELD}}`.")


class Source(Entry):
    """Where rows come from when they are not a dataset."""

    type: Literal["traces", "responses", "local"]
    agent_name: Name | None = None
    agent_version: str | None = None
    max_traces: Count | None = None
    lookback_hours: Annotated[Whole, Field(ge=0, le=87600)] | None = None
    start_time: AwareDatetime | None = None
    end_time: AwareDatetime | None = None
    response_ids: Annotated[list[str], Field(min_length=1)] | None = None
    max_turns: Count | None = None
    file: str | None = Field(None, description="Rows sent with each run and never registered.")


class Target(Entry):
    """What answers each row's `query`. Without a target, rows are graded as they are."""

    type: Literal["agent", "model"] = "agent"
    name: Name


class Simulation(Entry):
    """A model that plays the user, one conversation per seed row."""

    model: Name
    num_conversations: Annotated[Whole, Field(ge=1, le=5)] = 1
    max_turns: Annotated[Whole, Field(ge=1, le=20)] = 20


class EvalEntry(Entry):
    """Rows, a target and the evaluators that grade it."""

    name: Name
    description: str | None = None
    id: Name | None = Field(None, description="Binds an existing eval, which is then never written.")
    dataset: str | None = Field(None, description="A name under `datasets`. Excludes `source`.")
    source: Source | None = None
    evaluation_level: Level = "turn"
    max_samples: Count | None = Field(None, description="Run the first N rows; 0 is all of them.")
    evaluators: list[CriterionEntry] | None = None
    target: Target | None = None
    simulation: Simulation | None = None


class Config(Entry):
    """The datasets, evaluators and evals that a Foundry project should hold."""

    datasets: list[DatasetEntry] | None = None
    evaluators: list[EvaluatorEntry] | None = None
    evals: list[EvalEntry] | None = None


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)
