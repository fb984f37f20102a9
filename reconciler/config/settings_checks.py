"""Whether azeval.yaml speaks of what the config declares."""

from collections.abc import Mapping

from reconciler.config.desired import DesiredEval
from reconciler.config.places import Map, Report
from reconciler.wording import did_you_mean
from schemas.settings import Settings


def check_settings(settings: Settings, data: Map, evals: Mapping[str, DesiredEval | None], report: Report) -> None:
    for name in settings.evals.keys() - evals.keys():
        fix = did_you_mean(name, evals, "Remove these settings, or declare the eval.")
        report.error(data["evals"].at(name), f"No eval is called `{name}`, so these settings would never apply.", fix)
