"""Asks a project what Foundry does not document, with scratch objects that are removed afterwards."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from providers.foundry.errors import ServiceError
from providers.foundry.evals import eval_path
from providers.foundry.project import Project
from providers.foundry.versioned import LISTED_WITHIN_SECONDS
from reconciler.core.stamps import KEY_LENGTH, PAIRS, VALUE_LENGTH, new_nonce
from schemas.errors import AzevalError
from schemas.remote import DatasetVersion, Eval

_MARK = {"probe": "1"}
_ROW = b'{"response": "yes", "ground_truth": "yes"}\n'
_SIZES = {
    f"{PAIRS} pairs of {KEY_LENGTH} and {VALUE_LENGTH} characters": (PAIRS - 1, KEY_LENGTH, VALUE_LENGTH),
    f"a {KEY_LENGTH + 1}-character key": (1, KEY_LENGTH + 1, 1),
    f"a {VALUE_LENGTH + 1}-character value": (1, KEY_LENGTH, VALUE_LENGTH + 1),
    f"{PAIRS + 1} pairs": (PAIRS, KEY_LENGTH, 1),
}
_CRITERION = {
    "type": "azure_ai_evaluator",
    "name": "f1",
    "evaluator_name": "builtin.f1_score",  # needs no model, so its run costs no tokens
    "data_mapping": {"response": "{{item.response}}", "ground_truth": "{{item.ground_truth}}"},
}

Labels = Mapping[str, str]


@dataclass(frozen=True)
class Answer:
    question: str
    answer: str


@dataclass
class Probe:
    project: Project
    name: str = field(default_factory=lambda: f"azeval-probe-{new_nonce()[:8]}")
    answers: list[Answer] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    _dataset: DatasetVersion | None = None
    _evals: list[Eval] = field(default_factory=list)

    def run(self) -> None:
        try:
            self._trying("The dataset questions stopped", lambda: self.answers.extend(self._ask_datasets()))
            self._trying("The evaluator questions stopped", lambda: self.answers.extend(self._ask_evaluators()))
            self._trying("The eval questions stopped", lambda: self.answers.extend(self._ask_evals()))
        finally:
            self._trying(f"The eval `{self.name}` was not removed", self._remove_evals)
            self._trying(
                f"The evaluator `{self.name}` was not removed", lambda: self.project.evaluators.delete(self.name, "1")
            )
            self._trying(
                f"The dataset `{self.name}` was not removed", lambda: self.project.datasets.delete(self.name, "1")
            )

    def _trying(self, what: str, step: Callable[[], object]) -> None:
        try:
            step()
        except AzevalError as error:
            self.failures.append(f"{what}: {error.message}")

    def _ask_datasets(self) -> Iterator[Answer]:
        client, name = self.project.datasets, self.name
        first, second = (client.upload(name, "1", file, [_ROW]) for file in ("first.jsonl", "second.jsonl"))
        self._dataset = dataset = client.register(name, "1", first, _MARK)
        yield self._listed(
            "Dataset tags in the versions list", lambda: [item.tags for item in client.listed_versions(name)]
        )
        yield self._listed(
            "Dataset tags in the top-level list", lambda: [item.tags for item in client.latest() if item.name == name]
        )

        def store(tags: Labels) -> Labels:
            client.set_tags(client.get(name, "1") or dataset, tags)
            return (client.get(name, "1") or dataset).tags

        yield from _sizes("Dataset tags", store)
        yield Answer(
            "HEAD with the read SAS returns Content-MD5",
            "yes" if "content-md5" in client.blob_headers(dataset) else "no",
        )

        def finalize_again() -> str:
            client.register(name, "1", second, {})
            return "ignored" if (client.get(name, "1") or dataset).data_uri == dataset.data_uri else "applied"

        yield Answer("Finalizing again with another dataUri", _or_refused(finalize_again))

    def _ask_evaluators(self) -> Iterator[Answer]:
        client, name = self.project.evaluators, self.name
        definition = {"type": "rubric", "dimensions": [{"id": "probe", "description": "A scratch object of azeval."}]}
        body = {"evaluator_type": "custom", "categories": ["quality"], "definition": definition, "metadata": _MARK}
        published = client.publish(name, body, None, lambda _: True)
        yield self._listed(
            "Evaluator metadata in the versions list", lambda: [item.metadata for item in client.listed_versions(name)]
        )
        yield self._listed(
            "Evaluator metadata in the top-level list",
            lambda: [item.metadata for item in client.latest() if item.name == name],
        )

        def store(metadata: Labels) -> Labels:
            client.update(name, "1", {"metadata": metadata})
            return (client.get(name, "1") or published).metadata

        yield from _sizes("Evaluator metadata", store)

    def _ask_evals(self) -> Iterator[Answer]:
        client, remote = self.project.evals, self._new_eval(_MARK)
        yield self._listed(
            "Eval metadata in the list", lambda: [item.metadata for item in client.all() if item.id == remote.id]
        )
        client.update(remote.id, self.name, {"second": "2"})
        stored = (client.get(remote.id) or remote).metadata
        outcome = "not returned" if "second" not in stored else "merges" if "probe" in stored else "replaces"
        yield Answer("Updating an eval's metadata", outcome)
        yield from _sizes(
            "Eval metadata", lambda metadata: (client.get(self._new_eval(metadata).id) or remote).metadata
        )
        if self._dataset:
            source = {"type": "jsonl", "source": {"type": "file_id", "id": self._dataset.id}}
            self.project.transport.call(
                "POST", eval_path(remote.id, "runs"), {"data_source": source, "metadata": _MARK}
            )
            yield self._listed(
                "Run metadata in the list", lambda: [run.metadata for run in self.project.runs.of(remote.id)]
            )

    def _new_eval(self, metadata: Labels) -> Eval:
        body: dict[str, Any] = {"name": self.name, "metadata": metadata, "testing_criteria": [_CRITERION]}
        body["data_source_config"] = {"type": "custom", "item_schema": {"type": "object"}}
        self._evals.append(
            self.project.evals.create(body, lambda item: item.id not in {known.id for known in self._evals})
        )
        return self._evals[-1]

    def _remove_evals(self) -> None:
        for remote in self._evals:
            self.project.evals.delete(remote.id)

    def _listed(self, question: str, read: Callable[[], list[dict[str, str]]]) -> Answer:
        clock = self.project.clock
        started = clock.now()
        for tries, _ in enumerate(clock.polls(LISTED_WITHIN_SECONDS)):
            if found := read():
                when = f"after {clock.now() - started:.1f} s" if tries else "at once"
                return Answer(question, f"{'yes' if _MARK.items() <= found[0].items() else 'no'}; listed {when}")
        return Answer(question, f"not listed after {LISTED_WITHIN_SECONDS} s")


def _sizes(what: str, store: Callable[[Labels], Labels]) -> Iterator[Answer]:
    """The maps share their keys as far as they can, so that a service that merges is asked the same."""

    def keeps(labels: Labels) -> str:
        return "kept" if labels.items() <= store(labels).items() else "accepted, but not returned whole"

    for size, (pairs, key_length, value_length) in _SIZES.items():
        labels = _MARK | {str(number).ljust(key_length, "k"): "v" * value_length for number in range(pairs)}
        yield Answer(f"{what}: {size}", _or_refused(partial(keeps, labels)))


def _or_refused(ask: Callable[[], str]) -> str:
    try:
        return ask()
    except ServiceError as error:
        if error.transient or error.code in ("forbidden", "not_signed_in"):
            raise
        return f"refused ({error.status})"
