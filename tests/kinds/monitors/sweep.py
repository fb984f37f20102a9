"""Breaks one request of an apply that writes rules, and applies once more.

That must converge, or stop with a message that names the cause. At no moment may a rule name something deleted.
The whole sweep: `python -m tests.kinds.monitors.sweep`. The tests run a seeded sample.
"""

import contextlib
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.engine.sweep import FAULTS, LAG_MS, Killed, Wire, is_write
from tests.providers.local.rule_unknowns import SWITCHES
from tests.support.monitors import HOUR, MONITORS, Desk, polite
from tests.support.service import Service

APPLY = ("apply", "--prune", "--auto-approve")
CAUSES = {
    ("first_apply", "one_schedule_per_project"): "limit of schedules",
    ("repointing", "put_changes_nothing"): "did not store it: `dataset` is `golden`, not `silver`",
    ("recreating", "deleted_id_stays_creating"): "still in the state Creating",
}


def first_apply(desk):
    desk.monitors = {name: dict(entry) for name, entry in MONITORS.items()}


def repointing(desk):
    """One monitor moves to a new eval and dataset, another goes, and what they named is pruned."""
    desk.monitors = {name: dict(MONITORS[name]) for name in ("nightly", "sampled")}
    desk.save().apply()
    desk.datasets = [{"name": "silver", "file": "golden.jsonl"}]
    desk.evals = {"fresh": {"dataset": "silver", "evaluators": [polite("Please")]}}
    desk.monitors = {"nightly": MONITORS["nightly"] | {"eval": "fresh"}}


def recreating(desk):
    desk.monitors = {"traffic": MONITORS["traffic"]}
    desk.save().apply()
    desk.monitors = {}
    desk.save().run(*APPLY)
    desk.monitors = {"traffic": MONITORS["traffic"]}


SCENARIOS = {scenario.__name__: scenario for scenario in (first_apply, repointing, recreating)}


def trial(folder, scenario, switch, wire):
    """Says whether it `converged` or `stopped`."""
    service = Service(folder / "service")
    service.time -= service.time % (24 * HOUR) - 12 * HOUR  # noon, so that no nightly run keeps its eval
    desk = Desk(folder / "desk", service, lag_ms=LAG_MS, provisioning_ms=11_000)
    desk.chats([])
    service.middleware += [guarding(desk), *([SWITCHES[switch]()] if switch else [])]
    SCENARIOS[scenario](desk)
    service.advance(LAG_MS / 1000)

    service.middleware.insert(0, wire)
    with contextlib.suppress(Killed):
        desk.save().run(*APPLY, "--parallelism", 1, code=None)
    del service.middleware[0]
    service.advance(LAG_MS / 1000 if wire.fault == "killed" else 0)
    cause = CAUSES.get((scenario, switch), "")
    assert cause in (text := desk.run(*APPLY, code=1 if cause else 0).text), text
    service.advance(LAG_MS / 1000)
    check_nothing_dangles(desk)
    if not cause:
        check_converged(desk, keeps_unstamped=switch == "description_and_tags_lost")
    return "stopped" if cause else "converged"


def guarding(desk):
    def middleware(request, forward):
        response = forward(request)
        if request.method == "DELETE":
            check_nothing_dangles(desk)
        return response

    return middleware


def check_nothing_dangles(desk):
    """Each call fails unless its object exists."""
    for rule in desk.rules().values():
        desk.service.call("GET", f"/openai/v1/evals/{rule['action']['evalId']}")
        if dataset := rule["action"].get("source", {}).get("source"):
            desk.service.call("GET", "/datasets/" + dataset["id"].partition("/data/")[2])


def check_converged(desk, keeps_unstamped):
    plan, rules = desk.json("plan", "--prune"), desk.rules()
    assert {change["action"] for change in plan["changes"]} == {"none"}
    assert rules.keys() >= desk.monitors.keys() if keeps_unstamped else rules.keys() == desk.monitors.keys()
    ids = {change["name"]: change["after"]["id"] for change in plan["changes"] if change["kind"] == "eval"}
    for name, entry in desk.monitors.items():
        assert (rules[name]["action"]["evalId"], rules[name]["enabled"]) == (ids[entry["eval"]], True)
        assert rules[name].get("provisioningStatus", "Succeeded") == "Succeeded"


def requests_to_break(folder, scenario, switch):
    """Under a switch, each write to a rule. With none, also each read of rules and schedules, and each delete."""
    trial(folder, scenario, switch, wire := Wire())
    of_rules = [each for each in wire.requests if "/evaluationrules" in each[0] or "/schedules" in each[0]]
    if switch:
        return list(filter(is_write, of_rules))
    return sorted({*of_rules, *(each for each in wire.requests if each[0].startswith("DELETE"))})


def _outcome(case):
    scenario, switch, request, fault = case
    with tempfile.TemporaryDirectory() as folder:
        try:
            outcome = trial(Path(folder), scenario, switch, wire := Wire(request, fault))
        except AssertionError as error:
            print(case, error, file=sys.stderr)
            return "broken"
    return outcome if wire.struck else "not reached"


def main():
    cases = []
    for switch in (None, *SWITCHES):
        for scenario in SCENARIOS:
            with tempfile.TemporaryDirectory() as folder:
                requests = requests_to_break(Path(folder), scenario, switch)
            cases += [(scenario, switch, request, fault) for request in requests for fault in FAULTS]
    with ProcessPoolExecutor() as pool:
        outcomes = zip(cases, pool.map(_outcome, cases), strict=True)
        totals = Counter(
            ("under a switch" if switch else "no switch", outcome) for (_, switch, *_), outcome in outcomes
        )
    for (group, outcome), trials in totals.items():
        print(f"{group}: {trials} {outcome}")
    return any(outcome not in ("converged", "stopped") for _, outcome in totals)


if __name__ == "__main__":
    sys.exit(main())
