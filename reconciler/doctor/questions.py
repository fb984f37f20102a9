"""Asks a project what Foundry does not document. azeval works with any answer."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from azeval.providers.clock import Clock
from azeval.providers.foundry.errors import ServiceError
from azeval.providers.foundry.project import Project
from azeval.providers.foundry.versioned import LISTED_WITHIN_SECONDS
from azeval.reconciler.core.stamps import KEY_LENGTH, PAIRS, VALUE_LENGTH
from azeval.schemas.doctor import Answer
from azeval.schemas.remote import Eval

MARK = {"probe": "1"}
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
    "evaluator_name": "builtin.f1_score",
    "data_mapping": {"response": "{{item.response}}", "ground_truth": "{{item.ground_truth}}"},
}

Labels = Mapping[str, str]


@dataclass(frozen=True)
class Questions:
    project: Project
    name: str  # of each object that it makes

    def about_datasets(self) -> Iterator[Answer]:
        client, name, version = self.project.datasets, self.name, "1.0"
        listed = partial(mark_in_list, self.project.clock)
        first, second = (client.upload(name, version, file, [_ROW]) for file in ("first.jsonl", "second.jsonl"))
        dataset = client.register(name, version, first, MARK)
        yield listed("Dataset tags in the versions list", lambda: [item.tags for item in client.listed_versions(name)])
        yield listed(
            "Dataset tags in the top-level list", lambda: [item.tags for item in client.latest() if item.name == name]
        )

        def store(tags: Labels) -> Labels:
            client.set_tags(client.get(name, version) or dataset, tags)
            return (client.get(name, version) or dataset).tags

        def finalize_again() -> str:
            client.register(name, version, second, {})
            return "ignored" if (client.get(name, version) or dataset).data_uri == dataset.data_uri else "applied"

        yield from _sizes("Dataset tags", store)
        has_md5 = "content-md5" in client.blob_headers(dataset)
        yield Answer(question="HEAD with the read SAS returns Content-MD5", answer="yes" if has_md5 else "no")
        yield Answer(question="Finalizing again with another dataUri", answer=_or_refused(finalize_again))

    def about_evaluators(self) -> Iterator[Answer]:
        client, name = self.project.evaluators, self.name
        listed = partial(mark_in_list, self.project.clock)
        definition = {"type": "rubric", "dimensions": [{"id": "probe", "description": "A scratch object of azeval."}]}
        body = {"evaluator_type": "custom", "categories": ["quality"], "definition": definition, "metadata": MARK}
        published = client.publish(name, body, None, lambda _: True)
        yield listed(
            "Evaluator metadata in the versions list", lambda: [item.metadata for item in client.listed_versions(name)]
        )
        yield listed(
            "Evaluator metadata in the top-level list",
            lambda: [item.metadata for item in client.latest() if item.name == name],
        )

        def store(metadata: Labels) -> Labels:
            client.update(name, published.version, {"metadata": metadata})
            return (client.get(name, published.version) or published).metadata

        yield from _sizes("Evaluator metadata", store)

    def about_evals(self) -> Iterator[Answer]:
        client = self.project.evals
        made: set[str] = set()

        def create(metadata: Labels) -> Eval:
            body: dict[str, Any] = {"name": self.name, "metadata": metadata, "testing_criteria": [_CRITERION]}
            body["data_source_config"] = {"type": "custom", "item_schema": {"type": "object"}}
            created = client.create(body, lambda item: item.id not in made)
            made.add(created.id)
            return created

        first = create(MARK)
        yield mark_in_list(
            self.project.clock,
            "Eval metadata in the list",
            lambda: [item.metadata for item in client.all() if item.id == first.id],
        )
        client.update(first.id, self.name, {"second": "2"})
        stored = (client.get(first.id) or first).metadata
        effect = "merges" if "probe" in stored else "replaces"
        outcome = effect if "second" in stored else "not returned"
        yield Answer(question="Updating an eval's metadata", answer=outcome)
        yield from _sizes("Eval metadata", lambda metadata: (client.get(create(metadata).id) or first).metadata)


def mark_in_list(clock: Clock, question: str, read: Callable[[], list[dict[str, str]]]) -> Answer:
    """How long an object that was just written takes to be listed, and whether the list shows `MARK` on it."""
    started = clock.now()
    for tries, _ in enumerate(clock.polls(LISTED_WITHIN_SECONDS)):
        if found := read():
            when = f"after {clock.now() - started:.1f} s" if tries else "at once"
            shown = "yes" if MARK.items() <= found[0].items() else "no"
            return Answer(question=question, answer=f"{shown}; listed {when}")
    return Answer(question=question, answer=f"not listed after {LISTED_WITHIN_SECONDS} s")


def _sizes(what: str, store: Callable[[Labels], Labels]) -> Iterator[Answer]:
    """The maps share their keys as far as they can, so that a service that merges is asked the same."""

    def keeps(labels: Labels) -> str:
        return "kept" if labels.items() <= store(labels).items() else "accepted, but not returned whole"

    for size, (pairs, key_length, value_length) in _SIZES.items():
        labels = MARK | {str(number).ljust(key_length, "k"): "v" * value_length for number in range(pairs)}
        yield Answer(question=f"{what}: {size}", answer=_or_refused(partial(keeps, labels)))


def _or_refused(ask: Callable[[], str]) -> str:
    try:
        return ask()
    except ServiceError as error:
        if error.transient or error.code in ("forbidden", "not_signed_in"):
            raise
        return f"refused ({error.status})"
