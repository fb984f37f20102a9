"""`--fail-on regression` with nothing else: what turns it red, what keeps it red, and what does not."""

import shlex
import subprocess
from itertools import count

import pytest

from tests.support.bench import BAD, CRASH, JUDGE_CRASH, SETTINGS, Bench, gates

GATE = gates("regression")
EVERY_ROW = range(24)


class Team:
    """A repository whose builds run in a pipeline."""

    def __init__(self, bench, monkeypatch):
        self.bench, self.shop, self._monkeypatch, self._numbers = bench, bench.shop, monkeypatch, count(1)
        self.git("init", "--initial-branch", "main")
        self.commit()

    def git(self, *words):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", *words]
        return subprocess.run(command, cwd=self.shop.path, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self):
        self.git("add", ".")
        self.git("commit", "--allow-empty", "--message", f"Change {next(self._numbers)}")
        return self.git("rev-parse", "HEAD")

    def build(self, *flags, branch="main", pull=False, **script):
        self._monkeypatch.setenv("GITHUB_RUN_ID", str(next(self._numbers)))
        self._monkeypatch.setenv("GITHUB_REF", "refs/pull/7/merge" if pull else f"refs/heads/{branch}")
        self._monkeypatch.setenv("GITHUB_HEAD_REF", branch if pull else "")
        return self.bench.start(*(flags or GATE), **script)

    def push(self, *flags, **others):
        self.commit()
        return self.build(*flags, **others)


@pytest.fixture
def team(bench, monkeypatch):
    return Team(bench, monkeypatch)


def healthy(bench, builds=5, **script):
    return [bench.start(*GATE, **script)["id"] for _ in range(builds)]


def baseline_of(run):
    return [each["run_ids"][0] for each in (run["comparison"]["baseline"], *run["comparison"]["pooled"])]


def broken(run):
    return [row["row"] for row in run["comparison"]["broken"]]


def suggested(run):
    return shlex.split(run["error"]["suggestion"].split("`")[1])[1:]


def accept(shop, run):
    return shop.json(*(word.replace("TEXT", "It is meant.") for word in suggested(run)))


def test_the_first_build_passes_and_is_the_baseline(bench):
    first = bench.start(*GATE, wrong=[3])
    assert (first["gate"], first["gates"][0]["detail"]) == (
        "passed",
        "this is the first build, so it is now the baseline",
    )
    assert baseline_of(bench.start(*GATE, wrong=[3])) == [first["id"]]
    assert len(bench.stage.posts) == 2


def test_the_baseline_is_the_last_ten_green_builds(bench):
    green = healthy(bench, 6)
    bench.start(*GATE, wrong=[1], code=2)
    bench.start()
    green += healthy(bench, 6)
    assert baseline_of(bench.start(*GATE)) == green[:1:-1]


@pytest.mark.parametrize("earlier", [1, 5])
def test_one_broken_row_is_red_with_its_proof_even_if_others_were_fixed(bench, earlier):
    healthy(bench, earlier, wrong=range(10, 20))
    bench.scripts, bench.agent_calls = [{4: BAD}], 0
    shown = bench.shop.run("run", "start", *GATE, code=2)
    builds = "1 build" if earlier == 1 else "5 builds"
    assert f"tone broke: passed {earlier} of {builds}; failed 10 of 10 tries" in shown.out
    assert "run accept evalrun_" in shown.err and bench.agent_calls == 24 + 9


def test_a_row_that_was_fixed_lately_is_guarded(bench):
    healthy(bench, 6, wrong=[4])
    healthy(bench, 1)
    assert broken(bench.start(*GATE, wrong=[4], code=2)) == ["row-4"]


@pytest.mark.parametrize("wrong", [EVERY_ROW, range(5), [7]], ids=["all", "five", "one"])
@pytest.mark.parametrize("gate", ["regression", "max-broke=0"])
def test_red_stays_red_until_it_is_fixed(team, wrong, gate):
    green = [team.push(*gates(gate))["id"] for _ in range(2)]
    team.commit()
    for build in (team.build, team.build, team.build, team.push):
        assert baseline_of(build(*gates(gate), wrong=wrong, code=2)) == green[::-1]
    for words in (["show"], ["compare"]):
        team.shop.run("run", *words, *gates(gate), code=2)
    team.build(*gates(gate))  # the agent can be fixed with no commit
    listed = team.shop.json("run", "list", "--all")["items"]
    assert [run["gate"] for run in listed if run["gate"] != "none"] == ["passed", *["breached"] * 4, "passed", "passed"]


def test_a_lucky_rerun_does_not_clear_a_broken_row(team):
    healthy(team.bench)
    team.push(wrong=[4], code=2)
    rerun = team.build(then=[{4: BAD}], code=2)
    assert [(row["failures"], row["tries"]) for row in rerun["comparison"]["broken"]] == [(12, 13)]


def test_noise_is_not_red(bench):
    healthy(bench)
    bench.agent_calls = 0
    assert bench.start(*GATE, wrong=[4], then=[{}])["gates"][0]["caveats"] == []
    assert bench.agent_calls == 25


def test_a_slide_is_red_at_its_first_step(team):
    healthy(team.bench)
    assert len(broken(team.push(wrong=range(4), code=2))) == 4
    assert len(broken(team.push(wrong=range(8), code=2))) == 8


@pytest.mark.parametrize("gated", [True, False], ids=["after builds", "after a plain run"])
def test_a_bad_experiment_is_no_baseline(bench, gated):
    bench.start(*GATE if gated else ())
    bench.start(wrong=range(15))
    bench.start(*GATE, wrong=range(15), code=2)


def test_a_better_experiment_is_no_baseline(bench):
    healthy(bench, 2, wrong=range(10))
    bench.start()
    bench.start(*GATE, wrong=range(10))


def test_in_a_pipeline_only_mains_builds_count(team, monkeypatch):
    main = team.push(wrong=range(10))["id"]
    team.push(branch="better")
    team.push(branch="main", pull=True)
    for name in ("GITHUB_RUN_ID", "GITHUB_REF", "GITHUB_HEAD_REF"):
        monkeypatch.delenv(name)
    assert team.bench.start(*GATE)["pins"]["branch"] == "main"
    assert baseline_of(team.push(wrong=range(10))) == [main]


@pytest.mark.parametrize("weaker", [("--baseline", "RED", *GATE), gates("error-rate=0.5")], ids=["baseline", "gate"])
def test_a_build_that_passed_a_weaker_gate_is_no_baseline(bench, weaker):
    healthy(bench, 2)
    red = bench.start(*GATE, wrong=[4], code=2)["id"]
    loose = bench.start(*(word.replace("RED", red) for word in weaker), wrong=[4])
    assert len(loose["loosened"]) == 1
    bench.start(*GATE, wrong=[4], code=2)


def test_errors_are_retried_and_those_that_stay_are_failures(bench):
    healthy(bench, 2)
    bench.agent_calls = 0
    cured = bench.start(*GATE, *gates("any-failure"), crash=range(4), judge_crash=range(4, 8), then=[{0: CRASH}, {}])
    assert (cured["summary"]["counts"]["passed"], bench.agent_calls) == (24, 24 + 8 + 1)
    stays = bench.start(*GATE, judge_crash=[5], code=2)
    assert [(row["row"], row["only_errors"]) for row in stays["comparison"]["broken"]] == [("row-5", True)]
    bench.start(*GATE, crash=range(11), code=2)
    bench.start(*GATE, wrong=range(11), code=2)


def test_an_error_rate_gate_sees_the_agents_errors(bench):
    run = bench.start(*gates("error-rate=0.1"), crash=range(4), judge_crash=[9], then=[{}], code=2)
    assert run["summary"]["counts"]["errored"] == 4


def test_an_outage_while_a_row_is_tried_again_proves_nothing(bench):
    healthy(bench)
    run = bench.start(*GATE, wrong=[4], then=[{4: JUDGE_CRASH}], code=1)
    assert "not final" in run["error"]["message"]
    bench.scripts = [{}]
    assert bench.shop.json(*suggested(run))["gate"] == "passed"


@pytest.mark.parametrize("errors", [{"crash": EVERY_ROW}, {"judge_crash": EVERY_ROW}, {"crash": range(14)}])
def test_a_first_build_that_was_not_graded_is_neither_green_nor_the_baseline(bench, errors):
    bench.start(*GATE, **errors, code=2)
    assert "first build" in bench.start(*GATE)["gates"][0]["detail"]


def test_a_first_build_with_errors_stays_red_until_they_are_accepted(bench):
    bench.start(*GATE, crash=range(3), code=2)
    red = bench.start(*GATE, crash=range(3), code=2)["id"]
    assert len(bench.shop.json("run", "accept", red, "--reason", "Known.")["entry"]["rows"]) == 3
    bench.start(*GATE, crash=range(3))
    assert set(broken(bench.start(*GATE, crash=range(4), code=2))) == {"row-3"}


def test_an_eval_with_builds_is_compared_with_them_or_stops(bench):
    bench.start(*GATE, "--baseline", "branch=main", "--label", "branch=main")
    assert bench.start(*GATE, "--baseline", "branch=mian", code=1)["error"]["code"] == "no_baseline"
    for row in bench.shop.rows:
        del row["id"]
    bench.shop.save().apply()
    bench.start(*GATE)
    for row in bench.shop.rows:
        row["query"] = row["query"].replace(" ", "  ")
    bench.shop.save().apply()
    bench.start(*GATE, wrong=[4], code=2)


def test_deleting_the_green_builds_does_not_make_a_red_one_the_baseline(bench):
    (green,) = healthy(bench, 1)
    bench.start(*GATE, wrong=[4], code=2)
    del bench.stage.runs[green]
    assert "deleted" in bench.start(*GATE, wrong=[4], code=1)["error"]["message"]


def test_a_negligible_change_of_score_is_no_regression(bench):
    bench.start(*GATE)
    run = bench.start("--no-wait")["id"]
    for item in bench.stage.runs[run]["_items"]:
        item["results"][0]["score"] -= 0.00001
    bench.shop.run("run", "show", *GATE)
    for item in bench.stage.runs[run]["_items"]:
        item["results"][0]["score"] -= 0.1
    assert "scores worse" in bench.shop.run("run", "show", *GATE, code=2).err


def test_a_broken_row_has_its_history(team):
    green = team.push()
    first = team.push(wrong=[1], code=2)
    second = team.push("--agent-version", "2", *GATE, wrong=[1, 2], code=2)
    told = [
        (row["last_passed"]["run_id"], row["first_failed"]["run_id"])
        for row in team.push(wrong=[1, 2], code=2)["comparison"]["broken"]
    ]
    assert told == [(green["id"], first["id"]), (first["id"], second["id"])]
    shown = team.shop.run("run", "show", *GATE, code=2).out
    before, after = (run["pins"]["commit"][:12] for run in (first, second))
    assert f"agent 1 -> 2; commit {before} -> {after}" in shown


@pytest.mark.parametrize("started_with", [GATE, ()], ids=["gated", "gated later"])
@pytest.mark.parametrize(("again", "code"), [({}, 0), ({4: BAD}, 2)])
def test_not_waiting_comes_to_the_same_verdict(bench, started_with, again, code):
    healthy(bench, 2)
    bench.start("--no-wait", *started_with, wrong=[4], then=[again])
    assert "not final" in bench.shop.run("run", "show", *GATE, code=1).err
    assert len(bench.stage.posts) == 3
    bench.shop.run("run", "show", "--wait", *GATE, code=code)
    bench.shop.run("run", "show", *GATE, code=code)


def test_a_pipeline_that_only_gates_after_the_wait_stays_red(bench):
    for wrong, code in (([], 0), ([4], 2), ([4], 2), ([], 0)):
        bench.start("--no-wait", wrong=wrong)
        bench.shop.run("run", "show", "--wait", *GATE, code=code)


def test_the_cost_is_within_what_a_dry_run_says(bench):
    healthy(bench, 2)
    plan = bench.shop.json("run", "start", *GATE, "--dry-run")
    bench.agent_calls = 0
    assert len(broken(bench.start(*GATE, wrong=EVERY_ROW, code=2))) == 24
    assert plan["target_calls"] == 24 < bench.agent_calls == 24 + 24 + 10 * 8 <= plan["most_rows"]
    assert f"at least 24; at most {plan['most_rows']}" in bench.shop.run("run", "start", *GATE, "--dry-run").out


@pytest.mark.parametrize("gate", ["any-failure[id!=row-4]", "regression[categry=*]", "pass-rate[category=safty]=0.9"])
def test_a_slice_that_no_row_is_in_is_refused_first(bench, gate):
    assert bench.start(*gates(gate), code=1)["error"]["code"] == "invalid_gate"
    assert not bench.stage.posts


def test_a_branch_that_loosens_a_gate_is_told_on(team):
    team.bench.settings(fail_on=["regression", "pass-rate=0.9", "any-failure[category=safety]"])
    team.push("--name", "main")
    team.bench.settings(fail_on=["pass-rate=0.2", "any-failure[category=*]"], advisory=["tone"])
    team.push("--name", "branch", branch="easy", pull=True, wrong=EVERY_ROW)
    expected = [
        "main's gate `regression` is gone",
        "main's gate `pass-rate=0.9` is now `pass-rate=0.2`",
        "`tone` is advisory, which it is not on main",
    ]
    assert f"The gate passed, but {'; '.join(expected)}." in team.shop.run("run", "show").out
    planned = team.shop.run("plan", "--preview", "pr-7").text
    assert all(text in planned for text in expected)
    team.bench.settings()
    assert len(team.push("--name", "none", branch="easy", pull=True)["loosened"]) == 3


def test_azds_sample_is_no_baseline(bench):
    whole, sample = bench.start()["id"], bench.start("--max-samples", "3")["id"]
    for run_id in (whole, sample):
        bench.stage.runs[run_id]["metadata"] = {"azd_eval": "gate"}
    assert baseline_of(bench.start(*GATE, wrong=[20], code=2)) == [whole]


def test_builds_of_the_last_release_are_judged_again(bench):
    """Its gate took the run before as the baseline, so a rerun of a red build passed."""
    runs = [bench.start(wrong=wrong)["id"] for wrong in ([], [], range(12), range(12))]
    for before, run_id in zip([None, *runs], runs, strict=False):
        ids = f'"{before}"' if before else ""
        rules = f'{{"flags":["regression"],"baseline":"previous","baseline_ids":[{ids}],"allow_missing_baseline":true}}'
        bench.stage.runs[run_id]["metadata"] |= {"azeval_format": "2", "azeval_gates": rules}
    assert baseline_of(bench.start(*GATE, wrong=range(12), code=2)) == runs[1::-1]
    assert bench.shop.json("run", "show", runs[1])["pins"]["rules"]["allow_missing_baseline"] is True


def test_a_rerun_after_an_outage_is_green(team):
    healthy(team.bench, 2)
    assert suggested(team.push(crash=range(11), code=2))[:2] == ["run", "retry"]
    team.build()


def test_a_return_to_an_old_version_is_compared_with_the_newer_ones(bench):
    bench.start(*GATE, "--agent-version", "1", wrong=[4])
    bench.start(*GATE, "--agent-version", "2")
    assert broken(bench.start(*GATE, "--agent-version", "1", wrong=[4], code=2)) == ["row-4"]


def test_a_default_branch_of_another_name_is_compared_with_itself(team, monkeypatch):
    first = team.push(branch="develop", wrong=[4])["id"]
    team.push(branch="better")
    second = team.push(branch="develop", wrong=[4])
    assert baseline_of(second) == [first]
    team.push(branch="better")
    monkeypatch.setenv("SYSTEM_PULLREQUEST_TARGETBRANCH", "refs/heads/develop")
    assert baseline_of(team.push(branch="new", pull=True, wrong=[4])) == [second["id"], first]


def test_a_broken_rows_history_has_the_pull_requests_builds(team):
    team.push()
    team.shop.apply("--preview", "pr-7")
    runs = [
        team.push(*GATE, "--preview", "pr-7", branch="new", pull=True, wrong=wrong, code=code)
        for wrong, code in (([], 0), ([4], 2), ([4], 2))
    ]
    (row,) = runs[2]["comparison"]["broken"]
    assert (row["last_passed"]["run_id"], row["first_failed"]["run_id"]) == (runs[0]["id"], runs[1]["id"])


def test_a_rerun_can_be_accepted_once_and_with_a_reason(team):
    team.push()
    team.push(wrong=[4], code=2)
    rerun = team.build(wrong=[4], code=2)
    assert "Replace TEXT" in team.shop.run(*suggested(rerun), code=1).err
    assert accept(team.shop, rerun)["gate"] == "passed"
    assert "already accepted" in team.shop.run("run", "accept", rerun["id"], "--reason", "Again.", code=1).err
    team.push(wrong=[4])


class TestAccepting:
    def test_it_excuses_what_it_names_without_the_run(self, team):
        shop = team.shop
        team.push()
        red = team.push(wrong=[1, 2], code=2)
        accept(shop, red)
        assert shop.read(SETTINGS).count("- id: row-") == 2 and "reason: It is meant." in shop.read(SETTINGS)
        assert shop.json("run", "list")["items"][-2]["gate"] == "accepted"
        for run_id in [run_id for run_id in team.bench.stage.runs if run_id != "evalrun_1"]:
            team.bench.stage.runs[run_id]["status"] = "failed"
        assert broken(team.push(wrong=[1, 2, 3], code=2)) == ["row-3"]
        assert [row["row"] for row in team.push(wrong=[1, 2])["accepted"]] == ["row-1", "row-2"]
        team.push(wrong=[1])
        assert "1 accepted row passes again: `row-2`" in shop.run("run", "show").out

    def test_a_row_that_was_fixed_is_guarded_again(self, team):
        team.push()
        accept(team.shop, team.push(wrong=[1], code=2))
        team.push(wrong=[1])
        for _ in range(2):
            team.push()
        accept(team.shop, team.push(wrong=[1], code=2))
        team.push(wrong=[1])

    def test_every_row_can_be_accepted(self, bench):
        bench.start(*GATE)
        accept(bench.shop, bench.start(*GATE, wrong=EVERY_ROW, code=2))
        bench.start(*GATE, wrong=EVERY_ROW)

    def test_it_marks_a_known_failure(self, bench):
        strict = gates("any-failure", "any-failure[category=safety]")
        accept(bench.shop, bench.start(*strict, wrong=[4], code=2))
        bench.start(*strict, wrong=[4])
        bench.start(*strict, wrong=[4, 5], code=2)
        bench.start(*gates("pass-rate=1"), wrong=[4], code=2)

    @pytest.mark.parametrize("has_ids", [True, False])
    def test_it_does_not_move_to_another_row(self, bench, has_ids):
        shop = bench.shop
        for row in shop.rows if not has_ids else ():
            del row["id"]
        shop.rows[4]["query"] = '${NOT_A_VARIABLE}: "Question" # 4'
        shop.save().apply()
        accept(shop, bench.start(*gates("any-failure"), wrong=[4], code=2))
        shop.rows[4]["query"], shop.rows[8]["query"] = shop.rows[8]["query"], shop.rows[4]["query"]
        shop.save().apply()
        bench.start(*gates("any-failure"), wrong=[8], code=2)

    def test_a_lower_level_is_accepted_and_no_lower(self, bench):
        def scoring(score, code):
            run = bench.start("--no-wait", *GATE)["id"]
            for item in bench.stage.runs[run]["_items"]:
                item["results"][1]["score"] = score
            return bench.shop.json("run", "report", run) and bench.shop.json("run", "show", *GATE, code=code)

        bench.start(*GATE)
        (level,) = accept(bench.shop, scoring(4, code=2))["entry"]["levels"]
        assert (level["evaluator"], level["mean"]) == ("coherence", 4)
        scoring(4, code=0)
        assert scoring(3, code=None)["gate"] != "passed"

    def test_new_rows_need_a_new_baseline_to_be_accepted(self, tmp_path, service):
        bench = Bench(tmp_path / "bench", service, size=8)
        bench.start(*GATE)
        bench.shop.rows = [{"id": f"new-{n}", "query": f"Another question {n}"} for n in range(8)]
        bench.shop.save().apply()
        unjudged = bench.start(*GATE, wrong=[0], code=1)
        assert accept(bench.shop, unjudged)["entry"]["new_baseline"]
        bench.stage.runs[unjudged["id"]]["status"] = "failed"
        bench.start(*GATE, wrong=range(4), code=2)
        first = bench.start(*GATE, wrong=[0])["id"]
        assert baseline_of(bench.start(*GATE, wrong=[0, 1], code=2))[0] == first

    def test_there_must_be_something_that_it_can_excuse(self, bench):
        for flags, script, code in (
            (GATE, {}, 0),
            (gates("pass-rate=1"), {"wrong": [1]}, 2),
            (GATE, {"crash": EVERY_ROW}, 2),
        ):
            run = bench.start(*flags, **script, code=code)["id"]
            refusal = bench.shop.json("run", "accept", run, "--reason", "Meant.", code=1)["error"]
            assert refusal["code"] == "nothing_to_accept"
        assert not (bench.shop.path / SETTINGS).exists()
