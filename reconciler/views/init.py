"""What `init` did, and what to type next."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from reconciler.authoring.config_file import ConfigFile
from reconciler.authoring.deployment import Wired
from reconciler.authoring.scaffold import InitRequest, Scaffold
from reconciler.views.errors import diagnostic_lines
from reconciler.views.terminal import Line, Styled, table
from schemas.errors import Diagnostic

_OUTCOMES = {"added": "Added `{}` to {}.", "replaced": "Replaced `{}` in {}.", "unchanged": "`{}` is already in {}."}
_TO_GENERATE = {"dataset": "the dataset `{}`, which the eval needs", "evaluator": "the optional rubric `{}`"}


@dataclass(frozen=True)
class Initialised:
    config: ConfigFile
    wish: InitRequest
    scaffold: Scaffold
    wired: Wired
    written: Sequence[str]
    diagnostics: Sequence[Diagnostic]
    steps: Sequence[str]


def init_json(done: Initialised) -> dict[str, Any]:
    """azd's keys, and so its camelCase."""
    workspace, wish, scaffold = done.config.workspace, done.wish, done.scaffold
    return {
        "eval": scaffold.name,
        "evalConfig": workspace.shown(workspace.config_path),
        "service": done.wired.service,
        "datasetsDir": workspace.shown(done.config.folder / "datasets"),
        "evaluatorsDir": workspace.shown(done.config.folder / "evaluators"),
        "rootConfig": workspace.shown(workspace.manifest.path) if workspace.manifest else None,
        "target": wish.agent.name if wish.agent else None,
        "source": wish.source,
        "judgeModel": wish.judge,
        "evaluators": scaffold.evaluators,
        "dataset": scaffold.dataset,
        "status": scaffold.outcome,
        "wire": done.wired.how,
        "written": done.written,
        "toGenerate": scaffold.to_generate,
        "next": done.steps,
        "notes": scaffold.notes,
        "diagnostics": [asdict(item) for item in done.diagnostics],
    }


def init_lines(done: Initialised) -> Iterator[Line]:
    workspace, wish, scaffold = done.config.workspace, done.wish, done.scaffold
    yield Styled(_OUTCOMES[scaffold.outcome].format(scaffold.name, workspace.shown(workspace.config_path)), "good")
    if scaffold.outcome != "unchanged":
        facts = {
            "Agent": wish.agent and wish.agent.name,
            "Rows": f"dataset {scaffold.dataset}" if scaffold.dataset else "the agent's traces",
            "Evaluators": ", ".join(scaffold.evaluators),
            "Judge": wish.judge,
        }
        yield from table((), [[label, value] for label, value in facts.items() if value], indent="  ")
    yield from _wiring_lines(done)
    for note in scaffold.notes:
        yield [Styled("Note: ", "warn"), note]
    yield from diagnostic_lines(done.diagnostics)
    yield ""
    if pending := [_TO_GENERATE[kind].format(name) for kind, name in scaffold.to_generate.items()]:
        yield f"Still to generate: {', and '.join(pending)}."
    yield Styled("Next:", "bold")
    yield from (f"  {step}" for step in done.steps)


def _wiring_lines(done: Initialised) -> Iterator[Line]:
    wired, manifest = done.wired, done.config.workspace.manifest
    if manifest is None:
        yield "There is no azure.yaml, so nothing was wired for `azd up`."
    elif wired.how == "hook" and wired.added:
        yield f"Added a postdeploy hook to {manifest.path.name}: `azd up` and `azd deploy` now apply the evals."
    elif wired.how == "service" and wired.added:
        yield f"Added the service `{wired.service}` to {manifest.path.name}. It needs azd's evaluations extension."
    elif wired.how == "service":
        yield f"azd's service `{wired.service}` deploys this config. For azeval to, remove it and run this again."
