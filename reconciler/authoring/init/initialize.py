"""Carries out `init`, and says what to do next."""

import secrets
from collections.abc import Callable, Iterator

from azeval.reconciler.authoring import detection
from azeval.reconciler.authoring.config_file import ConfigFile
from azeval.reconciler.authoring.dialects import DIALECTS
from azeval.reconciler.authoring.init.deployment import wire
from azeval.reconciler.authoring.init.request import InitOptions, InitRequest, resolve_request
from azeval.reconciler.authoring.init.scaffold import Scaffold
from azeval.reconciler.authoring.names import asset_name
from azeval.reconciler.authoring.session import Prompter
from azeval.reconciler.config.workspace import Workspace, find_workspace
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import did_you_mean
from azeval.reconciler.engine.desired import Desired
from azeval.schemas.authoring import InitResult, Wire
from azeval.schemas.errors import ConfigError


def initialize(
    workspace: Workspace,
    options: InitOptions,
    prompter: Prompter,
    validate: Callable[[Workspace], Desired],
    *,
    wiring: Wire | None,
    dialect: str | None,
    force: bool,
    as_extension: bool,
) -> InitResult:
    """`as_extension` says that it runs as `azd ai eval init`."""
    config = ConfigFile(workspace, DIALECTS[dialect or "current"])
    request = resolve_request(config, options, prompter)
    _name_an_owner(config)
    scaffold = Scaffold(config, request, prompter)
    status = scaffold.add(force=force)
    # Tried on a copy that is not saved, so that a refusal comes before any write.
    would_add = wire(ConfigFile(workspace), wiring, request.agent, as_extension=as_extension).added
    config.files.save()

    notes = [*scaffold.notes, *_notes(config, request, dialect)]
    try:
        path = workspace.service_key or str(workspace.config_path)
        diagnostics = validate(find_workspace(path, workspace.environment_name, folder=workspace.root)).warnings
    except ConfigError as error:
        diagnostics = error.diagnostics
        if would_add:
            wiring = "none"
            notes.append(
                "azure.yaml is as it was, since these errors would fail `azd up`. Fix them, and run this again."
            )
    deployment = ConfigFile(workspace)  # read again, since azure.yaml may hold the config
    wired = wire(deployment, wiring, request.agent, as_extension=as_extension)
    deployment.files.save()
    written = dict.fromkeys(file.path for file in (*config.files.changed, *deployment.files.changed))
    return InitResult(
        eval=scaffold.name,
        eval_config=workspace.shown(workspace.config_path),
        service=wired.service,
        datasets_dir=workspace.shown(config.folder / "datasets"),
        evaluators_dir=workspace.shown(config.folder / "evaluators"),
        root_config=workspace.shown(workspace.manifest.path) if workspace.manifest else None,
        target=request.agent.name if request.agent else None,
        source=request.source,
        judge_model=request.judge,
        evaluators=scaffold.evaluators,
        dataset=scaffold.dataset,
        status=status,
        wire=wired.how,
        wire_added=wired.added,
        written=[workspace.shown(path) for path in written],
        to_generate=scaffold.to_generate,
        next=list(_next_steps(request, scaffold, interactive=prompter.interactive)),
        notes=notes,
        diagnostics=list(diagnostics),
    )


def _name_an_owner(config: ConfigFile) -> None:
    """Previews and prune need one, and with no azure.yaml nothing gives it. Another folder may have the same name."""
    workspace = config.workspace
    if not (workspace.manifest or workspace.config_path.exists() or config.settings.owner):
        config.set_setting(("owner",), asset_name(workspace.root.name, f"-{secrets.token_hex(2)}", 32))


def _notes(config: ConfigFile, request: InitRequest, dialect: str | None) -> Iterator[str]:
    workspace = config.workspace
    if dialect and config.dialect != DIALECTS[dialect]:
        yield f"The config keeps its own format. To change it to `{dialect}`: `{command('migrate', '--to', dialect)}`"
    known = [agent.name for agent in detection.agents(workspace)]
    if request.agent and known and not (request.agent.key or request.called):
        hint = did_you_mean(request.agent.name, known, "It must already be deployed.")
        yield f"`{request.agent.name}` is not an agent in azure.yaml. {hint}"
    if request.source == "traces" and workspace.environment and not detection.has_tracing(workspace):
        yield "The azd environment has no Application Insights, so there may be no traces to grade."


def _next_steps(request: InitRequest, scaffold: Scaffold, *, interactive: bool) -> Iterator[str]:
    if request.agent and (missing := scaffold.to_generate):
        words = ["generate", "--target", request.agent.name]
        if len(missing) == 1:
            words += [f"--{kind}" for kind in missing]
        for kind, name in missing.items():
            words += [f"--{kind}-name", name]
        if request.simulation and "dataset" in missing:
            words += ["--evaluation-level", "conversation"]
        yield command(*words)
    yield command("plan")
    yield command("apply") if interactive else command("apply", "--auto-approve")
    yield command("run", "start", "--eval", scaffold.name)
