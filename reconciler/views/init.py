"""What `init` did, and what to type next."""

from collections.abc import Iterator

from azeval.reconciler.core.suggestions import Command
from azeval.reconciler.views.errors import diagnostic_lines
from azeval.reconciler.views.terminal import Line, Styled, advice, table
from azeval.schemas.authoring import InitResult

_OUTCOMES = {"added": "Added `{}` to {}.", "replaced": "Replaced `{}` in {}.", "unchanged": "`{}` is already in {}."}
_TO_GENERATE = {"dataset": "the dataset `{}`, which the eval needs", "evaluator": "the optional rubric `{}`"}


def init_lines(result: InitResult) -> Iterator[Line]:
    yield Styled(_OUTCOMES[result.status].format(result.eval, result.eval_config), "good")
    if result.status != "unchanged":
        facts = {
            "Agent": result.target,
            "Rows": f"dataset {result.dataset}" if result.dataset else "the agent's traces",
            "Evaluators": ", ".join(result.evaluators),
            "Judge": result.judge_model,
        }
        yield from table((), [[label, value] for label, value in facts.items() if value], indent="  ")
    if result.root_config is None:
        yield "There is no azure.yaml, so nothing was wired for `azd up`."
    elif result.wire == "hook" and result.wire_added:
        yield f"Added a postdeploy hook to {result.root_config}: `azd up` and `azd deploy` now apply the evals."
    elif result.wire == "service" and result.wire_added:
        yield f"Added the service `{result.service}` to {result.root_config}. It needs azd's evaluations extension."
    elif result.wire == "service":
        yield f"azd's service `{result.service}` deploys this config. For azeval to, remove it and run this again."
    yield from diagnostic_lines(result.diagnostics)
    for note in result.notes:
        yield [Styled("Note: ", "warn"), advice(note)]
    yield ""
    if pending := [_TO_GENERATE[kind].format(name) for kind, name in result.to_generate.items()]:
        yield f"Still to generate: {', and '.join(pending)}."
    has_errors = any(item.severity == "error" for item in result.diagnostics)
    yield Styled("Fix the errors above. Next:" if has_errors else "Next:", "bold")
    yield from (["  ", Command(step)] for step in result.next)
