"""Takes a scratch config through the real engine, records which assumptions held, and removes what it made."""

import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Literal, get_args

from azeval.providers.foundry.errors import ServiceError
from azeval.providers.foundry.evals import eval_path
from azeval.providers.foundry.project import Project
from azeval.providers.foundry.transport import route
from azeval.providers.foundry.versioned import LISTED_WITHIN_SECONDS
from azeval.reconciler.core.stamps import new_nonce
from azeval.reconciler.core.wording import listed
from azeval.reconciler.doctor.answer_place import ask_where_the_answer_is
from azeval.reconciler.doctor.questions import MARK, Questions, mark_in_list
from azeval.reconciler.doctor.rules import ScratchRules
from azeval.reconciler.doctor.scratch import CRITERIA, EVALUATOR_TYPES, ROWS, Scratch, Stage
from azeval.reconciler.doctor.traffic import NotHeld, Traffic
from azeval.reconciler.engine.apply import Apply
from azeval.reconciler.engine.kind import ApplyContext
from azeval.reconciler.engine.planner import Planner
from azeval.reconciler.kinds.registry import load_desired
from azeval.reconciler.rows.remote import RemoteRows
from azeval.schemas.doctor import Answer, Assumption, Difference, ProbeResult
from azeval.schemas.errors import AzevalError
from azeval.schemas.plan import PlanOptions, State
from azeval.schemas.remote import Run

_RUN_WITHIN_SECONDS = 900
_NEEDS_EARLIER = "It needs an earlier step."


class Stopped(Exception):
    """The user interrupted the probe."""


class Probe:
    """`say` gets what must stay out of the report, since it can be private: the errors in full."""

    def __init__(
        self, project: Project, stop: threading.Event, *, say: Callable[[str], None], set_status: Callable[[str], None]
    ) -> None:
        self._project = project
        self._stop = stop
        self._say = say
        self._set_status = set_status
        self._folder = tempfile.TemporaryDirectory(prefix="azeval-", ignore_cleanup_errors=True)
        self._scratch = Scratch(Path(self._folder.name).resolve(), f"azeval-probe-{new_nonce()[:8]}")
        self._questions = Questions(project, f"{self._scratch.name}-limits")
        own_texts = [text for stage in get_args(Stage) for _, text in self._scratch.files("model", stage)]
        self._traffic = Traffic(project, own_texts)
        self._rules = ScratchRules(project)
        self._rows = RemoteRows(project)
        self._deployment: str | None = None
        self._applied: dict[str, State] = {}  # by address
        self._run: Run | None = None
        self._assumptions: list[Assumption] = []
        self._answers: list[Answer] = []
        self._differences: list[Difference] = []
        self._failures: list[str] = []

    def run(self) -> ProbeResult:
        self._say(f"Probing with scratch objects whose names start with `{self._scratch.name}`.")
        with self._folder, closing(self._rows), self._project.transport.watched(self._traffic.record):
            try:
                self._test_assumptions()
                self._ask("dataset", self._questions.about_datasets)
                self._ask("evaluator", self._questions.about_evaluators)
                self._ask("eval", self._questions.about_evals)
                self._ask(
                    "code", partial(ask_where_the_answer_is, self._project, self._questions.name, self._check_stop)
                )
            finally:
                self._record("What the probe made can be deleted", self._remove_everything)
        return ProbeResult(
            assumptions=self._assumptions, answers=self._answers, differences=self._differences, failures=self._failures
        )

    def _test_assumptions(self) -> None:
        test = self._test
        applied = test("Apply makes a dataset, a rubric, a prompt and a code evaluator, and an eval", self._first_apply)
        test("Each can be read back", self._read_back, possible=bool(self._traffic.written))
        test("The plan is then empty", self._expect_empty_plan, possible=applied)
        test("There is then no drift", self._expect_no_drift, possible=applied)
        edited = test("An edit makes one new version of each, and keeps the old one", self._edit, possible=applied)
        test("The plan is empty after the edit", self._expect_empty_plan, possible=edited)
        test("There is no drift after the edit", self._expect_no_drift, possible=edited)
        finished = test("A run of a dataset version completes, and keeps its metadata", self._run_eval, possible=edited)
        test("It passes the right row and fails the wrong one", self._check_verdicts, possible=finished)
        self._test_rules(possible=edited)
        test("A version published elsewhere is reported as drift", self._publish_elsewhere, possible=edited)

    def _test_rules(self, *, possible: bool) -> None:
        is_served = self._rules.are_served()
        why_not = _NEEDS_EARLIER if is_served else "The project's evaluation rules cannot be listed."
        test = partial(self._test, why_not=why_not)
        made = test(
            "A disabled timer rule is stored as it was sent", self._create_rule, possible=possible and is_served
        )
        test("A rule can be changed in place, and apply then plans nothing", self._reschedule, possible=made)
        if made:
            self._ask("rule", lambda: self._rules.ask(load_desired(self._workspace), self._applied))

    def _test(
        self, assumption: str, step: Callable[[], None], *, possible: bool = True, why_not: str = _NEEDS_EARLIER
    ) -> bool:
        if possible and not self._stop.is_set():
            return self._record(assumption, step)
        detail = "Interrupted." if self._stop.is_set() else why_not
        self._assumptions.append(Assumption(assumption=assumption, status="skipped", detail=detail))
        return False

    def _record(self, assumption: str, step: Callable[[], None]) -> bool:
        status: Literal["held", "failed", "skipped"]
        try:
            detail = self._failure_of(assumption, step)
            status = "failed" if detail else "held"
        except Stopped:
            status, detail = "skipped", "Interrupted."
        self._assumptions.append(Assumption(assumption=assumption, status=status, detail=detail))
        return status == "held"

    def _ask(self, noun: str, questions: Callable[[], Iterator[Answer]]) -> None:
        def collect() -> None:
            self._check_stop()
            for answer in questions():
                self._answers.append(answer)
                self._check_stop()

        with suppress(Stopped):
            self._failure_of(f"The {noun} questions", collect)

    def _failure_of(self, what: str, step: Callable[[], None]) -> str:
        """Empty if the step works."""
        self._set_status(f"Probing: {what}")
        self._traffic.failed.clear()
        try:
            step()
        except AzevalError as error:
            if isinstance(error, NotHeld):
                detail = error.message
            else:
                self._say_in_full(error.message, error.suggestion)
                detail = f"The error `{error.code}`."
            if request := self._traffic.last_failure():
                detail += f" {request}."
            self._failures.append(f"{what}: {detail}")
            return detail
        return ""

    def _say_in_full(self, *texts: str | None) -> None:
        self._say(f"Not in the report, since it may be private: {' '.join(filter(None, texts))}")

    def _check_stop(self) -> None:
        if self._stop.is_set():
            raise Stopped

    def _first_apply(self) -> None:
        with suppress(ServiceError):
            self._deployment = next((item.name for item in self._project.deployments()), None)
        self._apply("first")

    def _apply(self, stage: Stage) -> None:
        self._workspace = self._scratch.write(self._deployment, stage)
        planner = self._planner()
        context = ApplyContext(self._project, self._rows, planner.desired.owners)
        result = Apply(planner.plan(PlanOptions()), context).run(4, self._stop)
        self._check_stop()
        failed = []
        for change in result.changes:
            if change.outcome and change.outcome.status == "failed":
                self._say_in_full(change.outcome.error, change.outcome.suggestion)
                failed.append(f"{self._label(change.address)} (`{change.outcome.code}`)")
        if failed:
            raise NotHeld(f"Could not apply {', '.join(failed)}.")
        self._applied = {change.address: change.after for change in result.changes if change.after}

    def _planner(self) -> Planner:
        return Planner(self._project, self._rows, load_desired(self._workspace))

    def _label(self, address: str) -> str:
        kind, _, name = address.partition(".")
        return f"the {name.rpartition('-')[2]} evaluator" if kind == "evaluator" else f"the {kind}"

    def _read_back(self) -> None:
        for path in sorted(self._traffic.written):
            self._differences += self._traffic.differences(path)

    def _expect_empty_plan(self) -> None:
        pending = self._planner().plan(PlanOptions()).plan.pending
        if changes := [f"`{item.action}` for {self._label(item.address)} (`{item.reason}`)" for item in pending]:
            raise NotHeld(f"It plans {', '.join(changes)}.")

    def _findings(self) -> list[str]:
        findings = self._planner().drift([], deep=True).drift
        return [f"`{item.finding}` on {self._label(item.address)}" for item in findings]

    def _expect_no_drift(self) -> None:
        if findings := self._findings():
            raise NotHeld(f"It reports {', '.join(findings)}.")

    def _edit(self) -> None:
        self._apply("edited")
        scratch, project = self._scratch, self._project
        counts = {"the dataset": len(project.datasets.versions(scratch.name))}
        for evaluator_type in EVALUATOR_TYPES:
            counts[f"the {evaluator_type} evaluator"] = len(
                project.evaluators.versions(scratch.evaluator(evaluator_type))
            )
        if wrong := [f"{what} has {versions}" for what, versions in counts.items() if versions != 2]:
            raise NotHeld(f"Each should have 2 versions, but {', '.join(wrong)}.")

    def _run_eval(self) -> None:
        name, runs = self._scratch.name, self._project.runs
        eval_id = self._applied[f"eval.{name}"].id or ""
        dataset = self._project.datasets.get(name, self._applied[f"dataset.{name}"].version or "")
        if not (dataset and dataset.id):
            raise NotHeld("The dataset version has no id.")
        source = {"type": "jsonl", "source": {"type": "file_id", "id": dataset.id}}
        run = runs.start(eval_id, {"name": name, "data_source": source, "metadata": MARK}, lambda _: True)
        self._run = run = run.model_copy(update={"eval_id": eval_id})
        question = "Run metadata in the list"
        self._answers.append(
            mark_in_list(self._project.clock, question, lambda: [r.metadata for r in runs.of(eval_id)])
        )
        for _ in self._project.clock.polls(_RUN_WITHIN_SECONDS):
            self._check_stop()
            if (run := runs.get(eval_id, run.id) or run).finished:
                break
        else:
            raise NotHeld(f"It had not finished after {_RUN_WITHIN_SECONDS // 60} minutes.")
        if (path := eval_path(eval_id, "runs", run.id)) in self._traffic.written:
            self._differences += self._traffic.differences(path)
        if run.state != "completed":
            self._say_in_full(str(run.error))
            raise NotHeld(f"It ended as `{run.state}`.")
        if not MARK.items() <= run.metadata.items():
            raise NotHeld("Its metadata is not returned, so azeval cannot tell what a run was graded on.")

    def _check_verdicts(self) -> None:
        assert self._run and self._run.eval_id
        verdicts: dict[tuple[object, object], bool] = {}
        for item in self._project.runs.items(self._run.eval_id, self._run.id):
            row = item.get("datasource_item") or {}
            for result in item.get("results") or ():
                if isinstance(result, dict) and isinstance(passed := result.get("passed"), bool):
                    verdicts[row.get("ground_truth"), result.get("name")] = passed
        wrong = []
        for row, should_pass in zip(ROWS, (True, False), strict=True):
            for criterion in CRITERIA:
                if (verdict := verdicts.get((row["ground_truth"], criterion))) != should_pass:
                    what = {True: "passed", False: "failed", None: "gave no verdict on"}[verdict]
                    wrong.append(f"`{criterion}` {what} the {row['id']} row")
        if wrong:
            raise NotHeld(f"{', '.join(wrong)}.")

    def _create_rule(self) -> None:
        self._apply("monitored")
        self._rules.put_timer(load_desired(self._workspace), self._applied)
        self._differences += self._traffic.differences(route("evaluationrules", self._rules.ids[0]))

    def _reschedule(self) -> None:
        self._apply("rescheduled")
        self._rules.put_timer(load_desired(self._workspace), self._applied)
        self._expect_empty_plan()

    def _publish_elsewhere(self) -> None:
        client, name = self._project.evaluators, self._scratch.evaluator("rubric")
        definition = {"type": "rubric", "dimensions": [{"id": "other", "description": "Somebody else's edit."}]}
        body = {"evaluator_type": "custom", "categories": ["quality"], "definition": definition}
        client.await_listed(name, client.publish(name, body, client.settled_newest(name), lambda _: True).version)
        if not self._planner().drift([f"evaluator.{name}"], deep=False).drift:
            raise NotHeld("It reports no drift.")

    def _remove_everything(self) -> None:
        """Goes on past an error. What uses something goes before it."""
        name, limits, project = self._scratch.name, self._questions.name, self._project
        if self._run and self._run.eval_id:
            with suppress(ServiceError):  # a run that has finished may refuse
                if not (project.runs.get(self._run.eval_id, self._run.id) or self._run).finished:
                    project.runs.cancel(self._run.eval_id, self._run.id)
        removals = {f"the evals `{name}*`": self._remove_evals}
        for evaluator in (*map(self._scratch.evaluator, EVALUATOR_TYPES), limits):
            removals[f"the evaluator `{evaluator}`"] = partial(self._remove_versions, "evaluators", evaluator)
        for dataset in (name, limits):
            removals[f"the dataset `{dataset}`"] = partial(self._remove_versions, "datasets", dataset)
        try:
            self._rules.remove()
        except AzevalError as error:  # a rule must not be left naming something deleted
            self._say_in_full(error.message)
            raise NotHeld(f"Delete these by hand: the rules `{name}*`, then {', '.join(removals)}.") from error
        left = []
        for what, remove in removals.items():
            try:
                remove()
            except AzevalError as error:
                self._say_in_full(error.message, error.suggestion)
                left.append(what)
        if left:
            raise NotHeld(f"Delete these by hand: {', '.join(left)}.")

    def _remove_evals(self) -> None:
        client = self._project.evals
        ids = self._written_under(eval_path())
        try:
            ids |= {item.id for item in client.all() if item.name.startswith(self._scratch.name)}
        finally:  # those that are known go even if the list fails
            self._delete_all(ids, client.delete, client.get)

    def _remove_versions(self, resource: Literal["datasets", "evaluators"], name: str) -> None:
        client = self._project.datasets if resource == "datasets" else self._project.evaluators
        versions = self._written_under(f"/{resource}/{name}/versions")
        try:
            versions |= {item.version for item in client.versions(name)}
        finally:
            self._delete_all(versions, partial(client.delete, name), partial(client.get, name))

    def _written_under(self, collection: str) -> set[str]:
        """Lists trail writes, so they alone could miss the newest."""
        parts = (path.rpartition("/") for path in self._traffic.written)
        return {last for parent, _, last in parts if parent == collection}

    def _delete_all(self, keys: set[str], delete: Callable[[str], None], get: Callable[[str], object]) -> None:
        for key in keys:
            delete(key)
        for _ in self._project.clock.polls(LISTED_WITHIN_SECONDS):
            if not any(map(get, keys)):
                return
        raise AzevalError(f"{listed(sorted(keys))} could still be read {LISTED_WITHIN_SECONDS} s after the delete.")
