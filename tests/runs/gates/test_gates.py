"""A gate never passes on missing evidence."""

import pytest

from tests.support.service import Service
from tests.support.shop import Shop, judged
from tests.support.staged import Stage, crashed, item, result

SETTINGS = "evals/azeval.yaml"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Ten rows, graded by `coherence` (1-5), `violence` (0-7, lower is better) and `ifeval` (two metrics)."""
    path = tmp_path_factory.mktemp("gates")
    service = Service(path / "service")
    shop = Shop(path / "shop").on(service)
    shop.rows = [{"query": f"Question {n}", "instruction_id_list": [], "instruction_kwargs": []} for n in range(10)]
    shop.gate["evaluators"] = [
        judged("builtin.coherence"),
        {"evaluator": "builtin.violence"},
        {"evaluator": "builtin.ifeval"},
    ]
    shop.config["evals"] = [shop.gate]
    shop.save().apply()
    return shop, service


@pytest.fixture
def gated(project):
    shop, service = project
    service.middleware.clear()
    shop.write(SETTINGS, "")
    return shop, Stage(service)


def row(coherence=None, violence=None, strict=True, loose=True, **fields):
    metrics = [result("ifeval", loose, loose, metric="ifeval_loose")]
    metrics += [] if strict is None else [result("ifeval", strict, strict, metric="ifeval_strict")]
    return item(coherence or result("coherence", True, 4), violence or result("violence", True, 0), *metrics, **fields)


GOOD, WRONG = row(), row(result("coherence", False, 1))
NO_ANSWER = row(result("coherence", False, 1), error="The agent returned 500.", answer=None)
NULL, CRASH = row(result("coherence", None)), row(crashed("coherence"))
SKIPPED = row(result("coherence", None, status="skipped", label="not_applicable"))
VIOLENT = row(violence=result("violence", False, 6))

# Case -> items, fields of the run, (passed, failed, errored, missing), gates that hold, gates that are breached.
# Unless a case says otherwise, the service claims that every item passed.
CASES = {
    "all passed": ([GOOD] * 10, {}, (10, 0, 0, 0), ["any-failure", "pass-rate=1", "error-rate=0"], []),
    "all errored": ([NO_ANSWER] * 10, {}, (0, 0, 10, 0), [], ["pass-rate=0", "error-rate=1", "violence.mean=7"]),
    "some errored while the run says 0": (
        [GOOD] * 8 + [NO_ANSWER] * 2,
        {},
        (8, 0, 2, 0),
        ["pass-rate=0.8", "error-rate=0.2"],
        ["any-failure", "error-rate=0.19", "violence.pass-rate=0.9"],
    ),
    "passing verdicts on a failed call": ([GOOD] * 9 + [row(error="Boom.")], {}, (9, 0, 1, 0), [], ["any-failure"]),
    "an evaluator crashed": (
        [GOOD] * 9 + [row(result("coherence", None), error="The judge crashed.")],
        {},
        (9, 0, 1, 0),
        ["violence.pass-rate=1"],
        ["coherence.error-rate=0"],
    ),
    "null verdicts": (
        [GOOD] * 7 + [NULL, item(), row(result("coherence", False, "NaN"))],
        {},
        (7, 0, 3, 0),
        ["coherence.pass-rate=0.7"],
        ["coherence.pass-rate=0.71", "error-rate=0.2"],
    ),
    "errors cannot raise a mean": (
        [GOOD] * 5 + [CRASH] * 5,
        {},
        (5, 0, 5, 0),
        ["coherence.mean=2.5"],
        ["coherence.mean=4"],
    ),
    "fewer items than rows": ([GOOD] * 9, {}, (9, 0, 0, 1), [], ["pass-rate=0.5", "coherence.mean=1"]),
    "fewer items than the service counts": (
        [GOOD] * 10,
        {"result_counts": {"total": 12}},
        (10, 0, 0, 2),
        [],
        ["pass-rate=0.5"],
    ),
    "one item twice": ([GOOD] * 9 + [GOOD | {"id": "1"}], {}, (9, 0, 0, 1), [], ["pass-rate=0.5"]),
    "no items": ([], {}, (0, 0, 0, 10), [], ["pass-rate=0", "error-rate=1"]),
    "empty": ([], {"metadata": {"by": "azd"}}, (0, 0, 0, 0), [], ["pass-rate=0", "any-failure"]),
    "missing counts": ([GOOD] * 9 + [WRONG], {"result_counts": None}, (9, 1, 0, 0), ["pass-rate=0.9"], ["any-failure"]),
    "missing counts and no pinned size": (
        [GOOD] * 10,
        {"result_counts": {"total": None}, "metadata": {"by": "azd"}},
        (10, 0, 0, 0),
        [],
        ["pass-rate=0.5"],
    ),
    "several metrics": (
        [row(loose=False)] * 8 + [row(strict=False), row(strict=None)],
        {},
        (8, 1, 1, 0),
        ["ifeval.pass-rate=0.8", "ifeval.mean=0.8"],
        ["ifeval.pass-rate=0.9"],
    ),
    "lower is better": (
        [GOOD] * 8 + [VIOLENT] * 2,
        {},
        (8, 2, 0, 0),
        ["violence.mean=1.2", "builtin.violence.mean=3"],
        ["violence.mean=1", "violence.any-failure"],
    ),
    "lower is better, with an error": (
        [GOOD] * 9 + [row(violence=crashed("violence"))],
        {},
        (9, 0, 1, 0),
        ["violence.mean=0.7"],
        ["violence.mean=0.6"],
    ),
    "exactly at the limit": (
        [row(result("coherence", True, "3.3"))] * 7 + [row(result("coherence", False, 3.3))] * 3,
        {},
        (7, 3, 0, 0),
        ["pass-rate=0.7", "coherence.pass-rate=.70", "coherence.mean=3.3"],
        ["pass-rate=0.70000000000000001", "coherence.mean=3.3000001"],
    ),
    "some skipped": ([GOOD] * 5 + [SKIPPED] * 5, {}, (10, 0, 0, 0), ["coherence.pass-rate=1", "coherence.mean=4"], []),
    "all skipped": ([SKIPPED] * 10, {}, (10, 0, 0, 0), ["any-failure"], ["coherence.pass-rate=0", "coherence.mean=1"]),
}


def flags(gates):
    return [word for gate in gates for word in ("--fail-on", gate)]


@pytest.mark.parametrize(("items", "fields", "counts", "holding", "breached"), CASES.values(), ids=CASES)
def test_gates(gated, items, fields, counts, holding, breached):
    shop, stage = gated
    stage.items, stage.fields = items, fields
    run = shop.json("run", "start", *flags(holding), code=0 if holding else None)
    assert tuple(run["summary"]["counts"][key] for key in ("passed", "failed", "errored", "missing")) == counts
    assert run["gate"] == ("passed" if holding else "none")
    for gate in breached:
        assert "evaluation quality gate not met" in shop.run("run", "show", run["id"], "--fail-on", gate, code=2).err


def test_a_breach_prints_figure_limit_and_the_services_other_counts(gated):
    shop, stage = gated
    stage.items = [GOOD] * 7 + [WRONG] + [NO_ANSWER] * 2
    shop.run("run", "start")
    shown = shop.run("run", "show", "--fail-on", "pass-rate=0.8", code=2)
    assert "pass-rate=0.8: 70% passed (7 of 10); the limit is at least 80%" in shown.err
    assert (
        "reports 10 passed, 0 failed, 0 errored; counted row by row, there are 7 passed, 1 failed, 2 errored"
        in shown.out
    )
    assert "2 rows  The agent returned 500." in shown.out
    assert "lower is better" in shown.out
    assert "https://ai.azure.com/run" in shown.out


@pytest.mark.parametrize(
    ("gate", "advice"),
    [
        ("pass_rate=0.8", "Did you mean `pass-rate=0.8`?"),
        ("pass-rate=80%", "`pass-rate=0.8`"),
        ("pass-rate=nan", "from 0 to 1"),
        ("pass-rate=1e999999", "from 0 to 1"),
        ("pass-rate", "from 0 to 1"),
        ("", "is empty"),
        ("any-failure=1", "takes no limit"),
        ("mean=4", "`EVALUATOR.mean=4`"),
        ("coherense.mean=4", "Did you mean `coherence`?"),
        ("coherence.mean=0.8", "scores from 1 to 5"),
    ],
)
def test_a_mistyped_gate_is_refused_before_the_run(gated, gate, advice):
    shop, stage = gated
    assert advice in shop.run("run", "start", "--fail-on", gate, code=1).err
    assert not stage.posts


def test_settings_gate_every_run_and_an_advisory_evaluator_fails_none(gated):
    shop, stage = gated
    shop.write(SETTINGS, {"evals": {"gate": {"fail_on": ["any-failure", "violence.mean=1"], "advisory": ["violence"]}}})
    stage.items = [VIOLENT] * 10
    run = shop.json("run", "start")
    assert [(gate["held"], gate["advisory"]) for gate in run["gates"]] == [(True, False), (False, True)]
    assert (run["summary"]["counts"]["failed"], run["summary"]["gated_counts"]["passed"]) == (10, 10)
    shop.run("run", "show", "--fail-on", "violence.mean=1", code=2)

    stage.items = [GOOD] * 9 + [WRONG]
    shop.run("run", "start", "--fail-on", "pass-rate=0.5", code=2)
    shop.run("run", "show", code=2)
    shop.run("run", "show", "--no-gate")


def test_validate_points_at_each_invalid_gate(gated):
    shop, _ = gated
    lines = [
        "evals:",
        "  gate:",
        "    fail_on:",
        "      - pass-rate=90",
        "      - coherense.mean=4",
        "    advisory: [violent]",
    ]
    shop.write(SETTINGS, "\r\n".join(lines))
    found = shop.json("validate", code=1)["error"]["diagnostics"]
    assert [(each["file"], each["line"], each["fix"]) for each in found if each["severity"] == "error"] == [
        (SETTINGS, 4, "Write it as in `pass-rate=0.9`."),
        (SETTINGS, 5, "Did you mean `coherence`?"),
        (SETTINGS, 6, "Did you mean `violence`?"),
    ]
    shop.write(
        SETTINGS, {"evals": {"gate": {"fail_on": ["any-failure"], "advisory": ["coherence", "violence", "ifeval"]}}}
    )
    assert "nothing to judge" in shop.run("validate", code=1).err


@pytest.mark.parametrize(
    "section", ["", "fail_on:", "fail_on: any-failure", "fail_on: [{a: b}, x]", "fail-on: []", "7"]
)
def test_odd_settings_never_crash_or_lose_a_gate(gated, section):
    shop, _ = gated
    shop.write(SETTINGS, f"evals:\n  gate:\n    {section}\n")
    shown = shop.run("validate", code=None)
    assert shown.code == 1 or section in ("", "fail_on:")
    assert shown.code == 0 or f"{SETTINGS}:" in shown.err


@pytest.mark.parametrize("status", ["failed", "Error", "canceled", "cancelled"])
def test_a_run_that_did_not_complete_exits_1(gated, status):
    shop, stage = gated
    stage.items, stage.fields = [GOOD] * 10, {"status": status, "error": {"message": "No quota."}}
    assert "No quota." in shop.run("run", "start", code=1).err
    assert shop.json("run", "show", "--fail-on", "pass-rate=0", code=1)["gate"] == "unjudged"
    assert "No quota." in shop.run("run", "show").out


def test_an_unfinished_run_cannot_be_gated(gated):
    shop, stage = gated
    stage.items, stage.seconds = [GOOD] * 10, 100
    assert "need a wait" in shop.run("run", "start", "--no-wait", "--junit", "out.xml", code=1).err
    shop.run("run", "start", "--no-wait")
    assert shop.json("run", "show")["status"] == "in_progress"
    assert shop.json("run", "show", "--fail-on", "any-failure", code=1)["error"]["code"] == "run_unfinished"
    assert shop.json("run", "show", "--wait", "--fail-on", "any-failure")["gate"] == "passed"
