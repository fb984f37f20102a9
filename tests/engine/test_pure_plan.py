"""`plan(desired, observed, options)`, with no project behind it: a row for each rule."""

from dataclasses import replace

import pytest

from azeval.reconciler.config.workspace import find_workspace
from azeval.reconciler.core.fingerprints import digest
from azeval.reconciler.core.stamps import Stamp, key_list
from azeval.reconciler.engine.decisions import Deletable, Observed, Use
from azeval.reconciler.engine.plan import plan
from azeval.reconciler.kinds.datasets.config import DesiredDataset
from azeval.reconciler.kinds.datasets.plan import DatasetState, ObservedDatasets
from azeval.reconciler.kinds.datasets.stamp import dataset_seal
from azeval.reconciler.kinds.evals.desired import DesiredEval
from azeval.reconciler.kinds.evals.observed import ObservedEvals, with_renames
from azeval.reconciler.kinds.evals.revisions import find_histories
from azeval.reconciler.kinds.evaluators.content import evaluator_fingerprint
from azeval.reconciler.kinds.evaluators.plan import ObservedEvaluators
from azeval.reconciler.kinds.registry import load_desired
from azeval.schemas.plan import PlanOptions
from azeval.schemas.remote import DatasetVersion, Eval, EvaluatorVersion
from tests.support.shop import RUBRIC, Shop

OTHER_RUBRIC = RUBRIC | {"pass_threshold": 0.1}
OTHER = "v1:other"
CRITERION = {
    "name": "tone",
    "evaluator_name": "tone",
    "evaluator_version": "1",
    "initialization_parameters": {"model": "judge"},
    "data_mapping": {name: f"{{{{item.{name}}}}}" for name in ("query", "response", "tool_definitions")},
}


@pytest.fixture(scope="module")
def desired(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("shop"))
    shop.config["evals"] = [shop.live]
    shop.write("evals/azeval.yaml", "previous_owners: [old-name]\n")
    loaded = load_desired(find_workspace(str(shop.save().path)))
    built_in = [kind for kind in loaded.kinds if kind.name in ("dataset", "evaluator", "eval")]
    return replace(loaded, kinds=built_in)


def dataset(desired, version="1.0", owner="shop", rows=None, team="front", applied_team="front"):
    rows = rows or desired.of(DesiredDataset)["golden"].fingerprint
    stamp = Stamp(
        rows, owner, version=version, keys=key_list(["team"]), seal=dataset_seal({"team": applied_team}, "blob")
    )
    tags = stamp.onto({"team": team}, "") if owner else {"team": team}
    return DatasetVersion(name="golden", version=version, dataUri="blob", tags=tags), rows


def evaluator(version="1", owner="shop", definition=RUBRIC, stamped_for=None, stamped_version=None, **marks):
    content = evaluator_fingerprint(stamped_for or definition, ())
    stamp = Stamp(content, owner, version=stamped_version or version, seal=digest({"display_name": "Tone"})).marked(
        **marks
    )
    metadata = stamp.onto({}, "") if owner else {}
    return EvaluatorVersion(name="tone", version=version, definition=definition, display_name="Tone", metadata=metadata)


def revision(desired, number=1, owner="shop", content=None, name="live", shown_as=None, **criterion):
    declared = desired.of(DesiredEval)["live"]
    seal = digest({**declared.in_place_fields, "name": name})
    stamp = Stamp(content or declared.fingerprint, owner, seal=seal, line="a", revision=str(number), target="clerk")
    metadata = replace(stamp, shape=declared.shape).onto({"azd_eval": name}, "") if owner else {}
    return Eval(id=f"eval_{number}", name=shown_as or name, metadata=metadata, testing_criteria=[CRITERION | criterion])


def planned(desired, datasets=(), evaluators=(), evals=(), deletable=(), uses=(), **options):
    versions = [version for version, _ in datasets]
    state = DatasetState(versions, *datasets[-1]) if datasets else DatasetState()
    histories = with_renames(find_histories(evals, desired.owners), desired.of(DesiredEval))
    by_kind = {
        "dataset": ObservedDatasets(states={"golden": state}),
        "evaluator": ObservedEvaluators(versions={"tone": list(evaluators)}),
        "eval": ObservedEvals(evals, histories, evaluators={"tone": list(evaluators)}),
    }
    return plan(desired, Observed("project", by_kind, deletable, uses), PlanOptions(**options))


def ruling(result, address):
    decision = next(item for item in result.decisions if item.change.address == address)
    return decision.change.action, decision.change.reason, next((item.finding for item in decision.findings), None)


@pytest.mark.parametrize(
    ("versions", "options", "expected"),
    [
        ([], {}, ("create", "not_found", "missing")),
        ([{}], {}, ("none", "up_to_date", None)),
        ([{"rows": OTHER}], {}, ("new_version", "content_changed", "unapplied")),
        ([{}, {"version": "2.0", "rows": OTHER}], {}, ("new_version", "reverted", "unapplied")),
        ([{"team": "back"}], {}, ("update", "metadata_changed", "metadata_changed")),
        ([{"team": "back", "applied_team": "back"}], {}, ("update", "metadata_changed", "unapplied")),
        ([{"owner": "old-name"}], {}, ("update", "owner_changed", "unapplied")),
        ([{"owner": ""}], {}, ("adopt", "unstamped", "metadata_changed")),
        ([{}, {"version": "2.0", "owner": ""}], {}, ("adopt", "unstamped", "foreign_version")),
        ([{"owner": "them"}], {}, ("none", "other_owner", None)),
        ([{"owner": "them", "rows": OTHER}], {}, ("none", "conflict", "foreign_version")),
        ([{"owner": "", "rows": OTHER}], {}, ("none", "conflict", "foreign_version")),
        (
            [{"owner": "", "rows": OTHER}],
            {"overwrite_drift": True},
            ("new_version", "overwrite_drift", "foreign_version"),
        ),
    ],
)
def test_a_dataset(desired, versions, options, expected):
    result = planned(desired, datasets=[dataset(desired, **fields) for fields in versions], **options)
    assert ruling(result, "dataset.golden") == expected
    assert bool(result.plan.conflicts) == (expected[1] == "conflict")


@pytest.mark.parametrize(
    ("pin", "stored", "expected", "is_error"),
    [
        ("1.0", {}, ("none", "up_to_date", None), False),
        ("1.0", {"rows": OTHER}, ("none", "conflict", "unapplied"), True),
        ("3.0", {"rows": OTHER}, ("create", "not_found", "missing"), False),
        ("3.0", {"rows": OTHER, "owner": ""}, ("none", "conflict", "foreign_version"), False),
    ],
)
def test_a_pinned_dataset(desired, pin, stored, expected, is_error):
    pinned = replace(desired, objects=[replace(desired.objects[0], version=pin)])
    result = planned(pinned, datasets=[dataset(desired, **stored)])
    assert ruling(result, "dataset.golden") == expected
    assert any(item.severity == "error" for item in result.diagnostics) == is_error


@pytest.mark.parametrize(
    ("versions", "expected"),
    [
        ([], ("create", "not_found", "missing")),
        ([{}], ("none", "up_to_date", None)),
        ([{"definition": RUBRIC | {"added": "by the service", "scoring": None}}], ("none", "up_to_date", None)),
        ([{"stored": "unconfirmed"}], ("update", "unconfirmed", "unapplied")),
        ([{"definition": OTHER_RUBRIC}], ("new_version", "content_changed", "unapplied")),
        ([{}, {"version": "2", "definition": OTHER_RUBRIC}], ("new_version", "reverted", "unapplied")),
        ([{"owner": ""}], ("adopt", "unstamped", "metadata_changed")),
        ([{}, {"version": "2", "stamped_version": "1"}], ("adopt", "unstamped", "foreign_version")),
        ([{"stamped_for": OTHER_RUBRIC}], ("adopt", "unstamped", "content_changed")),
        ([{"definition": OTHER_RUBRIC, "stamped_for": RUBRIC}], ("none", "conflict", "content_changed")),
        ([{"definition": OTHER_RUBRIC, "owner": ""}], ("none", "conflict", "foreign_version")),
    ],
)
def test_an_evaluator(desired, versions, expected):
    assert (
        ruling(planned(desired, evaluators=[evaluator(**fields) for fields in versions]), "evaluator.tone") == expected
    )


@pytest.mark.parametrize(
    ("revisions", "versions", "expected"),
    [
        ([], [{}], ("create", "not_found", "missing")),
        ([{"owner": "them"}], [{}], ("create", "not_found", "missing")),
        ([{}], [{}], ("none", "up_to_date", None)),
        ([{"owner": ""}], [{}], ("adopt", "unstamped", "metadata_changed")),
        ([{"owner": "", "initialization_parameters": {"model": "other"}}], [{}], ("create", "not_found", "missing")),
        ([{"owner": "old-name"}], [{}], ("update", "owner_changed", "unapplied")),
        ([{"name": "earlier"}], [{}], ("update", "renamed", "unapplied")),
        ([{"shown_as": "edited"}], [{}], ("update", "metadata_changed", "metadata_changed")),
        ([{"content": OTHER}], [{}], ("new_version", "criteria_changed", "unapplied")),
        ([{"content": OTHER}], [{"definition": OTHER_RUBRIC}], ("new_version", "dependency_changed", "unapplied")),
        ([{}, {"number": 2, "content": OTHER}], [{}], ("update", "reverted", "unapplied")),
        ([{}], [{"version": "2"}], ("new_version", "dangling_pin", "dangling_pin")),
        (
            [{}],
            [{"definition": OTHER_RUBRIC, "stamped_for": RUBRIC}],
            ("new_version", "pin_overwritten", "content_changed"),
        ),
        (
            [{"initialization_parameters": {"model": "other"}}],
            [{}],
            ("new_version", "stamp_mismatch", "content_changed"),
        ),
    ],
)
def test_an_eval(desired, revisions, versions, expected):
    evals, evaluators = [revision(desired, **fields) for fields in revisions], [evaluator(**item) for item in versions]
    assert ruling(planned(desired, evaluators=evaluators, evals=evals), "eval.live") == expected


OLD_EVAL, OLD_ROWS = Deletable("eval", "old", "eval_9", "eval_9"), Deletable("dataset", "old", "1.0", "Version 1.0")


@pytest.mark.parametrize(
    ("deletable", "uses", "deleted"),
    [
        ([OLD_ROWS, OLD_EVAL], [], ["eval.old", "dataset.old"]),
        ([replace(OLD_ROWS, kept="it is theirs")], [], []),
        ([OLD_ROWS], [Use("dataset", "old", "1.0", "a run")], []),
        ([OLD_ROWS], [Use("dataset", "old", None, "any version")], []),
        ([OLD_ROWS], [Use("dataset", "old", "2.0", "another version")], ["dataset.old"]),
        ([OLD_ROWS], [Use("dataset", "other", "1.0", "another name")], ["dataset.old"]),
        ([OLD_ROWS], [Use("evaluator", "old", "1.0", "another kind")], ["dataset.old"]),
        ([OLD_EVAL], [Use("eval", None, "eval_9", "a rule")], []),
        (
            [OLD_ROWS, OLD_EVAL],
            [Use("dataset", "old", "1.0", "goes too", ("eval", "eval_9"))],
            ["eval.old", "dataset.old"],
        ),
        ([OLD_ROWS, replace(OLD_EVAL, kept="runs")], [Use("dataset", "old", "1.0", "stays", ("eval", "eval_9"))], []),
    ],
)
def test_a_prune(desired, deletable, uses, deleted):
    result = planned(desired, deletable=deletable, uses=uses, prune=True).plan
    assert [change.address for change in result.changes if change.action == "delete"] == deleted
    assert len([item for item in result.notices if item.notice == "kept"]) == len(deletable) - len(deleted)
    assert "delete" not in [change.action for change in planned(desired, deletable=deletable).plan.changes]
