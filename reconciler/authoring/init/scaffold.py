"""Adds one eval to a config, with the dataset and evaluator entries that it needs."""

from pathlib import Path
from typing import Any

from azeval.reconciler.authoring.config_file import ConfigFile
from azeval.reconciler.authoring.detection import agent_of
from azeval.reconciler.authoring.dialects import CURRENT
from azeval.reconciler.authoring.init.evaluators import (
    default_evaluator,
    existing_file,
    is_path,
    needs_judge,
    usual_file,
)
from azeval.reconciler.authoring.init.request import DEFAULT_MAX_TRACES, InitRequest
from azeval.reconciler.authoring.init.row_settings import fit_rows
from azeval.reconciler.authoring.names import (
    as_builtin,
    asset_name,
    check_name,
    generated_dataset_name,
    known_builtins,
)
from azeval.reconciler.authoring.session import Prompter
from azeval.reconciler.config.includes import is_file
from azeval.reconciler.core.locations import Map
from azeval.reconciler.core.wording import did_you_mean, listed
from azeval.reconciler.kinds.evaluators.expectations import EXPECTATIONS
from azeval.reconciler.rows.reading import ROW_SUFFIXES, check_row_suffix
from azeval.schemas.authoring import InitStatus
from azeval.schemas.config import BUILTIN_PREFIX
from azeval.schemas.errors import AzevalError
from azeval.schemas.jobs import JobKind
from azeval.schemas.scalars import typed


class Scaffold:
    """Works out the entries when it is made. `add` then edits the config in memory."""

    def __init__(self, config: ConfigFile, request: InitRequest, prompter: Prompter) -> None:
        self._config = config
        self._request = request
        self._declarations: list[tuple[str, dict[str, Any]]] = []
        self._rows_file: Path | None = None
        self.notes: list[str] = []
        self.to_generate: dict[JobKind, str] = {}
        self.name = request.options.name or _default_name(request)
        self.dataset = self._dataset() if request.source == "dataset" else None
        references = self._evaluator_references()
        self.evaluators = list(dict.fromkeys(map(self._evaluator, references)))
        if self.dataset and self._rows_file:
            self.notes += fit_rows(config, request, references, self.dataset, self._rows_file, prompter)

    def add(self, *, force: bool) -> InitStatus:
        """An eval that is already what was asked for is left as it is."""
        config, existing = self._config, self._config.entry("evals", self.name)
        if existing is not None and not force:
            self._keep(existing)
            return "unchanged"
        for catalog, declaration in self._declarations:
            config.add(catalog, declaration)
        if called := self._request.called:
            self.notes += called.declare(config, self.name)
        if self._request.source == "dataset" and not self._request.simulation:  # other runs share no rows
            self._add_gate()
        if existing is None:
            config.add("evals", self._entry())
            return "added"
        config.replace("evals", existing, self._entry())
        return "replaced" if config.files.changed else "unchanged"

    def _add_gate(self) -> None:
        if self._config.settings.of_eval(self.name).fail_on:
            return
        gates = ["regression", "any-failure"] if self.evaluators == [EXPECTATIONS] else ["regression"]
        self._config.set_setting(("evals", self.name, "fail_on"), gates)
        self.notes.append(f"azeval.yaml gates the eval with {listed(gates)}.")

    def _entry(self) -> dict[str, Any]:
        request, options = self._request, self._request.options
        subject = request.agent.name if request.agent else "stored conversations"
        max_traces = DEFAULT_MAX_TRACES if options.max_traces is None else options.max_traces
        traces = {"type": "traces", "agent_name": subject, "max_traces": max_traces}
        if options.trace_days:
            traces["lookback_hours"] = 24 * options.trace_days
        entry = {
            "name": self.name,
            "description": f"Basic quality evaluation for {subject}",
            "dataset": self.dataset,
            "source": traces if request.source == "traces" else None,
            "evaluation_level": request.level,
            "evaluators": [self._criterion(name) for name in self.evaluators],
            "target": {"type": "agent", "name": subject} if request.agent and request.source == "dataset" else None,
            "simulation": request.simulation,
        }
        return {key: value for key, value in entry.items() if value is not None}

    def _criterion(self, evaluator: str) -> dict[str, Any]:
        """Foundry's docs have a team's own code name a model too, though it calls none."""
        model, is_own = self._request.model, not evaluator.startswith(BUILTIN_PREFIX) and evaluator != EXPECTATIONS
        if model and (is_own or needs_judge(self._config, evaluator)):
            return {"evaluator": evaluator, "initialization_parameters": {"model": model}}
        return {"evaluator": evaluator}

    def _keep(self, existing: Map) -> None:
        """What the user has edited since is no reason to fail, unless this command line contradicts it."""
        config, request, options = self._config, self._request, self._request.options
        found = {"evaluationLevel": "turn", **CURRENT.entry("evals", typed(existing))}
        asked = CURRENT.entry("evals", self._entry())
        given = {"evaluationLevel": True, "dataset": request.dataset, "simulation": True}
        wanted = {key: asked[key] for key, was_given in given.items() if was_given and key in asked}
        if request.source == "traces":
            limits = {"type": "traces", "maxTraces": options.max_traces, "lookbackHours": options.trace_days}
            wanted["source"] = {key: asked["source"][key] for key, value in limits.items() if value is not None}
        if request.evaluators:
            names = [{"evaluator": name} for name in self.evaluators]
            wanted["evaluators"] = asked["evaluators"] if options.judge_model else names
        elif options.judge_model:
            wanted["evaluators"] = [{"initializationParameters": {"model": request.model}}]
        lacks_rows = "dataset" not in found and "source" not in found
        same_rows = request.source == "traces" or "dataset" in found or (lacks_rows and self.dataset is None)
        if not (agent_of(existing, config) == request.agent and same_rows and _includes(found, wanted)):
            message = f"`{self.name}` is already declared, with other settings. Nothing was changed."
            fix = "Pass --name to add another eval, or --force to replace it."
            raise AzevalError(message, fix, code="eval_exists")
        self.dataset, self.notes = config.text(existing.get("dataset")) or None, []
        self.evaluators = config.evaluators_of(existing)
        if self.dataset not in (None, self.to_generate.get("dataset")):
            self.to_generate.pop("dataset", None)

    def _dataset(self) -> str | None:
        """None while there are no rows: an eval without a dataset deploys, and one with a missing dataset does not."""
        config, request = self._config, self._request
        if request.dataset and is_path(request.dataset, ROW_SUFFIXES):
            fix = "Give its path from the current folder, or leave --dataset out to generate rows."
            path = existing_file(request.dataset, fix)
            check_row_suffix(path)
            self._rows_file = path
            return self._declare_file("dataset", path)
        if request.dataset:
            name = check_name(request.dataset, "dataset")
        else:
            assert request.agent
            name = generated_dataset_name(request.agent.name, scenarios=request.simulation is not None)
        entry = config.entry("datasets", name)
        usual = next(filter(is_file, (config.folder / "datasets" / f"{name}{end}" for end in ROW_SUFFIXES)), None)
        if entry is None and (usual or request.dataset):
            self._declarations.append(("datasets", {"name": name, "file": usual} if usual else {"name": name}))
        if file := config.file_of(entry) if entry else usual:
            self._rows_file = file if is_file(file) else None
            return name
        if not request.dataset:
            self.to_generate["dataset"] = name
            return name if entry else None
        if entry is None:
            self._note_registered("dataset", name, did_you_mean(name, config.names("datasets"), ""))
        return name

    def _evaluator_references(self) -> list[str]:
        config, request = self._config, self._request
        if request.evaluators:
            return list(request.evaluators)
        names = [default_evaluator(request.level)]
        if request.agent and request.source == "dataset":
            rubric = asset_name(request.agent.name, "-quality")
            if config.entry("evaluators", rubric) or usual_file(config, rubric):
                names.append(rubric)
            else:
                self.to_generate["evaluator"] = rubric
        return names

    def _evaluator(self, reference: str) -> str:
        config = self._config
        if reference.startswith(BUILTIN_PREFIX):
            if reference not in (known := known_builtins()):
                hint = did_you_mean(reference, known, "`azeval evaluator list --builtin` shows the project's.")
                self.notes.append(f"`{reference}` is not a built-in that azeval knows of. {hint}")
            return reference
        if reference == EXPECTATIONS:
            return reference
        if is_path(reference):
            return self._declare_file("evaluator", existing_file(reference))
        if config.entry("evaluators", name := check_name(reference, "evaluator")) is None:
            path = usual_file(config, name)
            self._declarations.append(("evaluators", {"name": name, "source": path} if path else {"name": name}))
            if not path:
                hint = did_you_mean(name, config.names("evaluators"), "")
                builtin = as_builtin(name)
                self._note_registered("evaluator", name, f"Microsoft's is `{builtin}`." if builtin else hint)
        return name

    def _declare_file(self, kind: JobKind, path: Path) -> str:
        """The name of the entry that has this file. A new entry is named after the file."""
        config, catalog = self._config, f"{kind}s"
        for entry in config.entries(catalog):
            if config.file_of(entry) == path:
                return config.text(entry.get("name"))
        name = asset_name(path.stem)
        declaration = (catalog, {"name": name, "file" if kind == "dataset" else "source": path})
        if declaration in self._declarations:
            return name
        if config.entry(catalog, name) or (catalog, name) in ((key, new["name"]) for key, new in self._declarations):
            message = f"The {kind} `{name}` is already declared, with another file."
            raise AzevalError(message, f"Rename the file, or pass --{kind} {name} to use that.", code=f"{kind}_exists")
        self._declarations.append(declaration)
        return name

    def _note_registered(self, kind: JobKind, name: str, hint: str) -> None:
        self.notes.append(f"The {kind} `{name}` has no file, so it must already be in the project. {hint}".strip())


def _default_name(request: InitRequest) -> str:
    parts = [request.agent.name] if request.agent else ["static"]
    if request.source == "traces":
        parts.append("trace")
    elif request.simulation:
        parts.append("simulation")
    if request.level == "conversation":
        parts.append("conversation")
    return "-".join([*parts, "eval"])


def _includes(found: Any, wanted: Any) -> bool:
    """`found` may have more keys and more items, at any depth."""
    if isinstance(wanted, dict):
        return isinstance(found, dict) and all(_includes(found.get(key), value) for key, value in wanted.items())
    if isinstance(wanted, list):
        return isinstance(found, list) and all(any(_includes(item, each) for item in found) for each in wanted)
    return str(found) == str(wanted)
