"""Whether azeval.yaml speaks of what the config declares."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.core.locations import Location, Map
from azeval.reconciler.core.wording import did_you_mean
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.runs.gates.parse import check_baseline, check_label, check_something_binds, label_of, parse_gate
from azeval.schemas.errors import AzevalError
from azeval.schemas.run_settings import EvalSettings
from azeval.schemas.settings import Settings


def check_settings(
    settings: Settings, data: Map, evals: Mapping[str, DesiredEval | None], diagnostics: Diagnostics
) -> None:
    for name, section in settings.evals.items():
        if name in evals:
            _check_gates(section, data["evals"][name], evals[name], diagnostics)
        else:
            message = f"No eval is called `{name}`, so these settings would never apply."
            fix = did_you_mean(name, evals, "Remove these settings, or declare the eval.")
            diagnostics.error(data["evals"].at(name), message, fix)


def _check_gates(section: EvalSettings, data: Map, declared: DesiredEval | None, diagnostics: Diagnostics) -> None:
    # An eval that is bound by `id` may list no evaluators; its names are then checked when a run starts.
    labels = {item.label: item.evaluator for item in declared.criteria} if declared else {}
    advisory, gates = set(), []
    for index, name in enumerate(section.advisory if labels else ()):
        with _reported(data["advisory"].locations[index], diagnostics):
            advisory.add(label_of(name, labels))
    for index, text in enumerate(section.fail_on):
        with _reported(data["fail_on"].locations[index], diagnostics):
            gates.append(gate := parse_gate(text))
            if labels:
                check_label(gate, labels)
    if section.baseline:
        with _reported(data.at("baseline"), diagnostics):
            check_baseline(section.baseline)
    with _reported(data.at("advisory"), diagnostics):
        check_something_binds(gates, advisory, labels)


@contextmanager
def _reported(location: Location, diagnostics: Diagnostics) -> Iterator[None]:
    try:
        yield
    except AzevalError as error:
        diagnostics.error(location, error.message, error.suggestion or "Correct it.")
