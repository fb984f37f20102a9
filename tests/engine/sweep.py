"""Breaks one request of an apply or a destroy, runs it once more, and checks that the project is exactly right.

Every request, with every fault: `python -m tests.engine.sweep`. The tests run a seeded sample.
"""

import contextlib
import hashlib
import json
import re
import sys
import tempfile
import threading
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import httpx
import pytest

from tests.support.service import Service
from tests.support.shop import ROWS, RUBRIC, Portal, Shop
from tests.support.unknowns import SWITCHES, is_a

LAG_MS = 1500
FAULTS = ("throttled", "error_before", "answer_lost", "killed")


class Killed(BaseException):
    """Nothing that the process would have sent after this arrives."""


def kill_after(shop, service, method, pattern, *command, wait=120):
    """Runs the command until the first such request has been served, and then lets `wait` seconds pass."""
    dead = []

    def middleware(request, forward):
        if not dead:
            response = forward(request)
            if not is_a(request, method, pattern):
                return response
            dead.append(request)
        raise Killed

    service.middleware.insert(0, middleware)
    with pytest.raises(Killed):
        shop.run(*command, "--parallelism", 1)
    service.middleware.remove(middleware)
    service.advance(wait)


def first_apply(shop, portal):
    return {"golden": [ROWS], "tone": [0.7], "evals": ["gate", "live", "words"]}


def edits_and_pruning(shop, portal):
    shop.config["datasets"].append({"name": "old", "file": "golden.jsonl"})
    shop.save().apply()
    shop.config["datasets"].pop()
    shop.config["evals"].remove(shop.live)
    shop.rows, shop.rubric["pass_threshold"], shop.words["name"] = ROWS[:2], 0.9, "overlap"
    shop.save()
    return {"golden": [ROWS, ROWS[:2]], "tone": [0.7, 0.9], "evals": ["gate", "gate", "overlap"]}


def adoption(shop, portal):
    shop.config["evals"] = [shop.live]
    portal.publish_rows("golden", "1.0", ROWS)
    portal.publish_evaluator("tone", RUBRIC)
    portal.service.advance(LAG_MS / 1000)
    criterion = {"name": "tone", "evaluator_name": "tone", "initialization_parameters": {"model": "judge"}}
    portal.azd_eval("live", criterion | {"data_mapping": {"response": "{{item.response}}"}})
    shop.save()
    return {"golden": [ROWS], "tone": [0.7], "evals": ["live"]}


def preview(shop, portal):
    shop.apply()
    shop.rows, shop.rubric["pass_threshold"] = ROWS[:2], 0.9
    shop.save()
    return {"golden": [ROWS], "tone": [0.7], "evals": ["gate", "live", "words"]}


def destroying_a_preview(shop, portal):
    expected = preview(shop, portal)
    shop.apply(*PREVIEW)
    return expected


def destroying_main(shop, portal):
    shop.apply()
    shop.rubric["pass_threshold"] = 0.9
    shop.save().apply()


PREVIEW = ("--preview", "pr-1")
SCENARIOS = {
    scenario.__name__: (scenario, command)
    for scenario, command in (
        (first_apply, ("apply", "--prune")),
        (edits_and_pruning, ("apply", "--prune")),
        (adoption, ("apply", "--prune")),
        (preview, ("apply", *PREVIEW)),
        (destroying_a_preview, ("destroy", *PREVIEW)),
        (destroying_main, ("destroy",)),
    )
}


class Wire:
    """Names each request by its route and how often that was asked, which the order of threads does not change."""

    def __init__(self, broken=None, fault=None):
        self.broken, self.fault = broken, fault
        self.seen, self.struck, self._lock = Counter(), False, threading.Lock()

    def __call__(self, request, forward):
        route = f"{request.method} {re.sub('[0-9a-f-]{32,}', 'ID', request.url.path)}"
        with self._lock:
            if self.struck and self.fault == "killed":
                raise Killed
            self.seen[route] += 1
            if strikes := (route, self.seen[route]) == self.broken:
                self.struck = True
        if not strikes:
            return forward(request)
        if self.fault == "throttled":
            return httpx.Response(429, headers={"Retry-After": "1"})
        if self.fault == "error_before":
            return httpx.Response(500)
        forward(request)
        raise Killed if self.fault == "killed" else httpx.ReadTimeout("The answer was lost.")

    @property
    def requests(self):
        return sorted((route, number + 1) for route, times in self.seen.items() for number in range(times))


def trial(folder, scenario, switch, wire):
    service = Service(folder / "service", lag_ms=LAG_MS, page_size=2)
    shop, portal = Shop(folder / "shop").on(service), Portal(service)
    service.middleware += [few_builtins(service), *([SWITCHES[switch]] if switch else [])]
    prepare, command = SCENARIOS[scenario]
    expected = prepare(shop, portal)
    service.advance(LAG_MS / 1000)

    service.middleware.insert(0, wire)
    with contextlib.suppress(Killed):
        shop.run(*command, "--auto-approve", "--parallelism", 1)
    del service.middleware[0]
    service.advance(LAG_MS / 1000 if wire.fault == "killed" else 0)
    shop.run(*command, "--auto-approve")

    if command == ("apply", *PREVIEW):
        assert (shop.pending(*PREVIEW), shop.findings("--deep", *PREVIEW)) == ({}, [])
        # One version of each edited object, and one of each eval.
        removed = shop.json("destroy", "--auto-approve", *PREVIEW)["changes"]
        assert [len(change["deletes"]) for change in removed] == [1] * 5
    if expected is None:
        service.advance(LAG_MS / 1000)
        assert (portal.names("dataset"), portal.names("evaluator"), portal.evals()) == ([], [], [])
        return wire
    if "--preview" in command:
        shop.rows, shop.rubric["pass_threshold"] = ROWS, 0.7
    assert shop.save().pending("--prune") == {}
    service.advance(LAG_MS / 1000)
    check(portal, expected)
    assert shop.findings("--deep") == []
    return wire


def few_builtins(service):
    """Two to a page, the catalog would be most of every apply."""

    def middleware(request, forward):
        if request.url.params.get("type") != "builtin":
            return forward(request)
        used = [service.call("GET", f"/evaluators/builtin.{name}/versions/30") for name in ("coherence", "f1_score")]
        return httpx.Response(200, json={"value": used})

    return middleware


def check(portal, expected):
    assert (portal.names("dataset"), portal.names("evaluator")) == (["golden"], ["tone"])
    datasets, evaluators = portal.versions("dataset", "golden"), portal.versions("evaluator", "tone")
    assert [portal.rows("golden", item["version"]) for item in datasets] == expected["golden"]
    assert [item["definition"]["pass_threshold"] for item in evaluators] == expected["tone"]
    assert sorted(item["name"] for item in portal.evals()) == expected["evals"]
    for item, rows in zip(datasets, expected["golden"], strict=True):
        text = "".join(json.dumps(row, sort_keys=True, separators=(",", ":")) + "\n" for row in rows)
        assert item["tags"]["azeval_fingerprint"] == f"v1:{hashlib.sha256(text.encode()).hexdigest()}"
        assert item["tags"]["azeval_version"] == item["version"]
    assert [item["metadata"]["azeval_version"] for item in evaluators] == [item["version"] for item in evaluators]


def is_write(request):
    return not request[0].startswith("GET")


def _outcome(case):
    scenario, switch, request, fault = case
    with tempfile.TemporaryDirectory() as folder:
        try:
            return "held" if trial(Path(folder), scenario, switch, Wire(request, fault)).struck else "not reached"
        except AssertionError as error:
            print(case, error, file=sys.stderr)
            return "broken"


def main():
    cases = []
    for switch in (None, *SWITCHES):
        for scenario in SCENARIOS if switch is None else list(SCENARIOS)[:3]:
            with tempfile.TemporaryDirectory() as folder:
                requests = trial(Path(folder), scenario, switch, Wire()).requests
            chosen = [request for request in requests if switch is None or is_write(request)]
            cases += [(scenario, switch, request, fault) for request in chosen for fault in FAULTS]
    with ProcessPoolExecutor() as pool:
        totals = Counter(
            (f"{scenario}, every request" if switch is None else "under each switch, every write", outcome)
            for (scenario, switch, *_), outcome in zip(cases, pool.map(_outcome, cases), strict=True)
        )
    for (group, outcome), trials in totals.items():
        print(f"{group}: {trials} {outcome}")
    return any(outcome != "held" for _, outcome in totals)


if __name__ == "__main__":
    sys.exit(main())
