"""What `init` did, and what to type next."""

from collections.abc import Iterator

from azeval.reconciler.core.suggestions import Command
from azeval.reconciler.views.errors import diagnostic_lines
from azeval.reconciler.views.terminal import Line, Styled, advice, table
from azeval.schemas.authoring import InitResult

_OUTCOMES = {"added": "Added `{}` to {}.", "replaced": "Replaced `{}` in {}.", "unchanged": "`{}` is already in {}."}
_TO_GENERATE = {"dataset": "the dataset `{}`, which the eval needs", "evaluator": "the optional rubric `{}`"}


def init_lines(result: InitResult, *, as_extension: bool) -> Iterator[Line]:
    yield Styled(_OUTCOMES[result.status].format(result.eval, result.eval_config), "good")
    if result.status != "unchanged":
        rows = f"dataset {result.dataset}" if result.dataset else "none yet"
        facts = {
            "Agent": result.target,
            "Rows": "the agent's traces" if result.source == "traces" else rows,
            "Evaluators": ", ".join(result.evaluators),
            "Judge": result.judge_model,
        }
        yield from table((), [[label, value] for label, value in facts.items() if value], indent="  ")
    if result.root_config is None:
        yield "There is no azure.yaml, so nothing was wired for `azd up`."
    elif result.wire_added:
        added = "a postdeploy hook" if result.wire == "hook" else f"the service `{result.service}`"
        yield f"Added {added} to {result.root_config}: `azd up` and `azd deploy` now apply the evals."
    if result.wire == "service" and not as_extension:
        yield f"An extension of azd deploys the service `{result.service}`. To install ours, run `azeval azd install`."
    yield from diagnostic_lines(result.diagnostics)
    for note in result.notes:
        yield [Styled("Note: ", "warn"), advice(note)]
    yield ""
    if pending := [_TO_GENERATE[kind].format(name) for kind, name in result.to_generate.items()]:
        yield f"Still to generate: {', and '.join(pending)}."
    has_errors = any(item.severity == "error" for item in result.diagnostics)
    yield Styled("Fix the errors above. Next:" if has_errors else "Next:", "bold")
    yield from (["  ", Command(step)] for step in result.next)
