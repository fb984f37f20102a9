"""Pins, kept in a run's metadata. The eval cannot be edited, so what it fixes is read from it."""

import hashlib
import json
import os
import platform
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from azeval.reconciler.core.diffs import without_secrets
from azeval.reconciler.core.fingerprints import digest, normalised
from azeval.reconciler.core.lenient_json import as_count, as_map, as_text
from azeval.reconciler.core.stamps import PREFIX, VALUE_LENGTH, Stamp, new_nonce
from azeval.reconciler.kinds.evals.revisions import NAME_KEY
from azeval.reconciler.kinds.evals.usage import DATASET_KEY, DATASET_VERSION_KEY, dataset_of
from azeval.schemas.config import JUDGE_PARAMETERS
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import Criterion, Eval, Run
from azeval.schemas.results import EvaluatorPin, GateRules, Pins

NONCE_KEY = "azeval_nonce"
_FORMAT = "3"
_FACTS_KEY = "azeval_run"
_AGENT_KEY = "azeval_agent"
_MOST_PAIRS = 13  # the service keeps 16, and adds up to three of its own
_PIPELINE_IDS = ("GITHUB_RUN_ID", "BUILD_BUILDID", "CI_PIPELINE_ID")
_JOB_IDS = ("GITHUB_JOB", "RUNNER_NAME", "SYSTEM_JOBID", "CI_JOB_ID")  # the jobs of a matrix share GITHUB_JOB
_RULES_KEYS = ("azeval_gates", "azeval_gates_continued")
_LINKS = ("repeat", "side_by_side", "confirms", "retry_of", "regrade_of")
_SOURCES = {
    "azure_ai_trace": "traces",
    "azure_ai_responses": "responses",
    "azure_ai_user_conversation_simulation": "simulation",
}
_NOT_CRITERION_SETTINGS = ("id", "type", "name")


class Origin(NamedTuple):
    """Tells the runs that were started from here from everyone else's, with no state file."""

    place: str = ""  # this pipeline run, or else this folder on this machine
    job: str = ""  # within a pipeline run


def origin_of(root: Path) -> Origin:
    folder = [platform.node(), str(root)]
    if pipeline := [os.environ[name] for name in _PIPELINE_IDS if os.environ.get(name)]:
        return Origin(digest(pipeline), digest([*folder, *(os.environ.get(name, "") for name in _JOB_IDS)]))
    return Origin(digest(folder))


def run_metadata(pins: Pins, remote: Eval, origin: Origin, now: float) -> dict[str, str]:
    facts = {
        "origin": origin.place,
        "job": origin.job,
        "revision": pins.revision,
        "fingerprint": pins.dataset_fingerprint,
        "rows": f"{pins.rows}/{pins.sampled_from}" if pins.sampled_from else pins.rows,
        "agent_version": pins.agent_version,
        "selection": pins.selection,
        "branch": pins.branch,
        "edits": pins.edits,
        "recheck": pins.recheck,
        **{link: getattr(pins, link) for link in _LINKS},
    }
    rules = _packed_rules(pins.rules) if pins.rules else ""
    values = {
        NAME_KEY: pins.eval,
        DATASET_KEY: pins.dataset,
        DATASET_VERSION_KEY: pins.dataset_version,
        "evaluation_level": pins.level,
        "azeval_format": _FORMAT,
        NONCE_KEY: f"{int(now * 1000):013d}-{new_nonce()}",  # the time orders runs within one second
        _FACTS_KEY: _packed({key: str(value) for key, value in facts.items() if value}),
        "azeval_evaluators": _packed_evaluators(pins, remote),
        "azeval_models": _packed(pins.models),
        _AGENT_KEY: _packed({"name": pins.agent, "address": pins.agent_address}) if pins.agent_address else None,
        "azeval_commit": pins.commit,
        "azeval_labels": _packed(pins.labels),
        _RULES_KEYS[0]: rules[:VALUE_LENGTH],
        _RULES_KEYS[1]: rules[VALUE_LENGTH:],
    }
    metadata = {key: str(value) for key, value in values.items() if value}
    if len(metadata) > _MOST_PAIRS:
        raise AzevalError("The run has too much to record.", "Use no labels, or fewer gates.", code="pins_too_large")
    for key, value in metadata.items():
        if len(value) > VALUE_LENGTH:
            what = key.removeprefix("azeval_")
            message = f"The run's {what} take {len(value):,} characters, and the service keeps {VALUE_LENGTH}."
            raise AzevalError(message, "Use fewer or shorter ones.", code="pins_too_large")
    return metadata


def can_record(rules: GateRules) -> bool:
    return len(_packed_rules(rules)) <= len(_RULES_KEYS) * VALUE_LENGTH


def _packed_rules(rules: GateRules) -> str:
    return _packed(rules.model_dump(exclude_defaults=True))


def _read_rules(metadata: Mapping[str, str]) -> GateRules | None:
    """Anyone can edit a run's metadata, so what cannot be read counts as not recorded."""
    if not (text := "".join(metadata.get(key, "") for key in _RULES_KEYS)):
        return None
    try:
        return GateRules.model_validate_json(text)
    except ValidationError:
        return None


def _packed_evaluators(pins: Pins, remote: Eval) -> str:
    """`VERSION#DIGEST` by label, each part only where the eval cannot say it. Digests give way if there is no room."""
    unpinned = {criterion.name for criterion in remote.testing_criteria if not criterion.pin}
    versions = {pin.name: pin.version for pin in pins.evaluators if pin.name in unpinned and pin.version}
    digests = {pin.name: f"{versions.get(pin.name, '')}#{pin.digest}" for pin in pins.evaluators if pin.digest}
    return whole if len(whole := _packed(versions | digests)) <= VALUE_LENGTH else _packed(versions)


def facts_of(run: Run) -> dict[str, str]:
    """The short pins, which share one value. Format 1 gave each a key of its own."""
    separate = {key.removeprefix(PREFIX): value for key, value in run.metadata.items() if key.startswith(PREFIX)}
    return separate | _unpacked(run.metadata.get(_FACTS_KEY))


def read_pins(run: Run, remote: Eval) -> Pins:
    """With no request, and so without scales and fingerprints."""
    metadata, data_source, facts = run.metadata, run.data_source, facts_of(run)
    dataset, version = dataset_of(run) or (None, None)
    rows, _, sampled_from = facts.get("rows", "").partition("/")
    inline = as_map(data_source.get("source")).get("content")
    subject = as_map(data_source.get("target") or data_source.get("trace_source")) or data_source
    models, versions = _unpacked(metadata.get("azeval_models")), _unpacked(metadata.get("azeval_evaluators"))
    stand_in = _unpacked(metadata.get(_AGENT_KEY))
    return Pins(
        eval=metadata.get(NAME_KEY) or remote.name,
        eval_id=remote.id,
        revision=as_count(facts.get("revision")) or Stamp.read(remote.metadata).revision_number or None,
        level=run.evaluation_level or metadata.get("evaluation_level") or "turn",
        source=source_kind(data_source, dataset),
        dataset=dataset,
        dataset_version=version,
        dataset_fingerprint=facts.get("fingerprint"),
        rows=as_count(rows) or (len(inline) if isinstance(inline, list) else None),
        sampled_from=as_count(sampled_from),
        selection=facts.get("selection"),
        agent=stand_in.get("name") or as_text(subject.get("name") or subject.get("agent_name")),
        agent_address=stand_in.get("address"),
        agent_version=facts.get("agent_version") or as_text(subject.get("version") or subject.get("agent_version")),
        model=as_text(subject.get("model")),
        models=models,
        commit=metadata.get("azeval_commit"),
        branch=facts.get("branch"),
        edits=facts.get("edits"),
        recheck="recheck" in facts,
        labels=_unpacked(metadata.get("azeval_labels")),
        repeat=facts.get("repeat"),
        side_by_side=facts.get("side_by_side"),
        confirms=facts.get("confirms"),
        retry_of=facts.get("retry_of"),
        regrade_of=facts.get("regrade_of"),
        rules=_read_rules(metadata),
        evaluators=[evaluator_pin(item, versions.get(item.name), models) for item in remote.testing_criteria],
    )


def evaluator_pin(criterion: Criterion, recorded: str | None, models: Mapping[str, str]) -> EvaluatorPin:
    recorded_version, _, content = (recorded or "").partition("#")
    parameters = criterion.initialization_parameters
    if not criterion.evaluator_name:  # one of OpenAI's graders, whose settings are on the criterion itself
        fields = criterion.model_dump(exclude_unset=True)
        parameters = {key: value for key, value in fields.items() if key not in _NOT_CRITERION_SETTINGS}
    judge = next((str(parameters[key]) for key in JUDGE_PARAMETERS if parameters.get(key)), None)
    pin = EvaluatorPin(
        name=criterion.name,
        evaluator=criterion.evaluator_name or criterion.type or "unknown",
        version=criterion.pin or recorded_version or None,
        digest=content or None,
        parameters={key: value for key, value in parameters.items() if key not in JUDGE_PARAMETERS},
        mapping=criterion.data_mapping,
        judge=judge,
        judge_model=models.get(judge or ""),
    )
    return with_secrets_hidden(pin)


def with_secrets_hidden(pin: EvaluatorPin) -> EvaluatorPin:
    """A digest takes their place, so that a comparison still sees whether they changed."""
    whole = normalised(pin.parameters)
    if (shown := without_secrets(whole)) == whole:
        return pin
    return pin.model_copy(update={"parameters": shown, "hidden_digest": _slow_digest(_packed(whole))})


@cache
def _slow_digest(text: str) -> str:
    """Slow to compute and too short to single out a value, so that it is no help in guessing one."""
    return hashlib.pbkdf2_hmac("sha256", text.encode(), b"azeval hidden parameters", 100_000, 3).hex()


def source_kind(data_source: Mapping[str, Any], dataset: str | None) -> str:
    kind = str(data_source.get("type") or "unknown")
    if kind in ("jsonl", "csv", "azure_ai_target_completions"):
        return "dataset" if dataset else "local"
    return next((name for prefix, name in _SOURCES.items() if kind.startswith(prefix)), kind)


def _packed(values: Mapping[str, Any]) -> str:
    return json.dumps(values, separators=(",", ":"), sort_keys=True) if values else ""


def _unpacked(text: str | None) -> dict[str, str]:
    return {key: str(value) for key, value in as_map(text).items()}
