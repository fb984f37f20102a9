"""The dialects of azure.eval.yaml. Each azd version reads only its own, so an edit keeps to the file's."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel
from pydantic.alias_generators import to_camel

from azeval.reconciler.core.locations import KeyPath
from azeval.schemas import config

# Free maps (parameters, mappings, definitions and tags) are absent, so their keys are never renamed.
_INSIDE: dict[tuple[type[BaseModel], str], type[BaseModel]] = {
    (config.Config, "datasets"): config.DatasetEntry,
    (config.Config, "evaluators"): config.EvaluatorEntry,
    (config.Config, "evals"): config.EvalEntry,
    (config.EvalEntry, "evaluators"): config.CriterionEntry,
    (config.EvalEntry, "source"): config.Source,
    (config.EvalEntry, "simulation"): config.Simulation,
}


@dataclass(frozen=True)
class Key:
    """One key of the config's own, where it was found."""

    holder: dict[str, Any]
    keys: KeyPath
    model: type[BaseModel]
    field: str

    @property
    def written(self) -> str:
        return str(self.keys[-1])

    @property
    def is_dataset_path(self) -> bool:
        return (self.model, self.field) == (config.DatasetEntry, "file")


@dataclass(frozen=True)
class Dialect:
    camel_case: bool
    dataset_path: str  # the key for a dataset's file

    def key(self, field: str) -> str:
        return to_camel(field) if self.camel_case else field

    def key_for(self, key: Key) -> str:
        return self.dataset_path if key.is_dataset_path else self.key(key.field)

    def entry(self, catalog: str, entry: dict[str, Any]) -> dict[str, Any]:
        """A copy of an entry of `datasets`, `evaluators` or `evals` in this dialect."""
        copy: dict[str, Any] = _copied(entry)
        for key in list(own_keys({catalog: [copy]})):
            key.holder[self.key_for(key)] = key.holder.pop(key.written)  # all of them, which keeps their order
        return copy


HOWTO = Dialect(camel_case=False, dataset_path="source")
CURRENT = Dialect(camel_case=True, dataset_path="file")
DIALECTS = {"howto": HOWTO, "current": CURRENT}


def dialect_of(document: Any, default: Dialect = CURRENT) -> Dialect:
    """The dialect that most keys have. `default` is for a config whose keys are the same in all of them."""
    keys = list(own_keys(document))
    camel = [key.written != key.field for key in keys if "_" in key.field]
    paths = [key.written for key in keys if key.is_dataset_path]
    if not camel and not paths:
        return default
    camel_case = 2 * sum(camel) > len(camel) if camel else paths[0] == "file"
    usual_path = "file" if camel_case else "source"
    return Dialect(camel_case, paths[0] if paths else usual_path)


def own_keys(data: Any, model: type[BaseModel] = config.Config, keys: KeyPath = ()) -> Iterator[Key]:
    for holder, at, inner in own_maps(data, model, keys):
        fields = {key: name for name in inner.model_fields for key in (name, to_camel(name))}
        fields |= {"source": "file"} if inner is config.DatasetEntry else {}
        yield from (Key(holder, (*at, written), inner, fields[written]) for written in holder if written in fields)


def own_maps(
    data: Any, model: type[BaseModel], keys: KeyPath
) -> Iterator[tuple[dict[str, Any], KeyPath, type[BaseModel]]]:
    """Each map whose keys the format defines, with its path and its model."""
    if isinstance(data, list):
        for index, item in enumerate(data):
            yield from own_maps(item, model, (*keys, index))
    elif isinstance(data, dict):
        yield data, keys, model
        for key, value in data.items():
            if inner := _INSIDE.get((model, key)):
                yield from own_maps(value, inner, (*keys, key))


def _copied(data: Any) -> Any:
    """Unlike `deepcopy`, a map that appears twice becomes two."""
    if isinstance(data, dict):
        return {key: _copied(item) for key, item in data.items()}
    return [_copied(item) for item in data] if isinstance(data, list) else data
