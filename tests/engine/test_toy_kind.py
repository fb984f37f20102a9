"""A kind that exists only in this file: a note that is pinned to an eval. Nothing else knows of it."""

from dataclasses import dataclass

import pytest

from azeval.reconciler.core.declared import Declared
from azeval.reconciler.core.fingerprints import digest, fingerprint
from azeval.reconciler.core.stamps import Stamp
from azeval.reconciler.engine.decisions import Decision, Deletable, Observation, Stamped, Use, change_of, finding_of
from azeval.reconciler.engine.kind import Kind
from azeval.reconciler.kinds import registry
from azeval.schemas.plan import State
from tests.engine.sweep import LAG_MS, kill_after
from tests.support.folder import change_at

SETTINGS = "evals/azeval.yaml"


@dataclass(frozen=True)
class Note(Declared):
    kind = "note"
    eval: str
    text: str

    @property
    def needs(self):
        return [f"eval.{self.eval}"]

    @property
    def fingerprint(self):
        return fingerprint([self.eval, self.text])


@dataclass(frozen=True)
class Notes(Observation):
    kind = "note"
    stored: dict


class NoteKind(Kind):
    name = "note"
    section = "notes"

    def __init__(self):
        self.service = {}

    def read(self, document, earlier, context):
        return {name: Note(name, entry, **entry) for name, entry in document.get(self.section, {}).items()}

    def observe(self, selected, context):
        return Notes(dict(self.service))

    def plan(self, declared, decided, inputs):
        stored = inputs.observed.of(Notes).stored.get(declared.name)
        eval_id = decided[f"eval.{declared.eval}"].change.after.id
        if stored and (stored["eval"], stored["text"]) == (eval_id, declared.text):
            return Decision(change_of(declared, "none", "up_to_date", after=State(id=declared.name)), declared)
        action = "update" if stored else "create"
        change = change_of(declared, action, "differs", after=State(id=declared.name), remote_digest=digest(stored))
        return Decision(change, declared, findings=[finding_of(declared, "content_changed", "It differs.")])

    def apply(self, declared, decision, needed, context):
        self.service[declared.name] = {
            "eval": needed[f"eval.{declared.eval}"].id,
            "text": declared.text,
            "owner": context.owner,
        }
        return decision.change

    def stamped(self, observed):
        return [Stamped(name, Stamp(owner=note["owner"])) for name, note in observed.of(Notes).stored.items()]

    def owned(self, observed, context):
        ours = {item.name for item in self.stamped(observed) if context.desired.owners.owns(item.stamp)}
        return [Deletable("note", name, name, "It") for name in ours - self.claimed(context.desired, observed)]

    def uses(self, deletable, context):
        stored = context.observed(Notes).stored
        return [Use("eval", None, note["eval"], f"`{name}` is on it", ("note", name)) for name, note in stored.items()]

    def delete(self, name, part, context):
        del self.service[name]


@pytest.fixture
def notes(shop, monkeypatch):
    monkeypatch.setattr(registry, "KINDS", [*registry.KINDS, kind := NoteKind()])
    shop.write(SETTINGS, {"notes": {"tone": {"eval": "gate", "text": "Mind it."}}})
    return kind.service


def test_it_goes_through_plan_saved_plan_apply_drift_and_prune(shop, notes, portal):
    assert shop.json("validate")["notes"] == ["tone"]
    assert set(shop.pending("--target", "note.tone")) == {"dataset.golden", "evaluator.tone", "eval.gate", "note.tone"}
    assert "note.tone will be created" in shop.run("plan", "--out", "plan.json").out
    shop.run("apply", "plan.json")
    assert (notes["tone"]["eval"], shop.pending(), shop.findings()) == (portal.evals("gate")[0]["id"], {}, [])

    shop.rubric["pass_threshold"] = 0.9
    shop.save().run("plan", "--out", "plan.json")
    notes["tone"] = notes["tone"] | {"text": "Edited."}
    assert ("note.tone", "content_changed") in shop.findings()
    assert shop.json("apply", "plan.json", code=1)["error"]["code"] == "plan_remote_changed"
    revision = change_at(shop.apply(), "eval.gate")["after"]
    assert (revision["revision"], notes["tone"]["eval"]) == (2, revision["id"])
    assert change_at(shop.apply("--preview", "pr-1"), "note.tone")["reason"] == "not_in_preview"

    shop.write(SETTINGS, {"notes": {}})
    assert shop.notices("plan") == [("note.tone", "undeclared")]
    assert shop.pending("--prune") == {"note.tone": "delete"}
    shop.apply("--prune")
    assert (notes, len(portal.versions("evaluator", "tone"))) == ({}, 2)


def test_somebody_elses_note_keeps_its_eval(shop, notes, portal):
    shop.apply()
    notes["theirs"] = {"eval": portal.evals("words")[0]["id"], "text": "Keep.", "owner": "other-team"}
    shop.run("destroy", "--auto-approve")
    assert (list(notes), [item["name"] for item in portal.evals()]) == (["theirs"], ["words"])


def test_it_gets_the_id_of_the_eval_that_won_a_race(shop, notes, service, portal):
    service.configure(lag_ms=LAG_MS)
    kill_after(shop, service, "POST", "/evals$", "apply", "--auto-approve", "--target", "eval.gate", wait=0.01)
    assert change_at(shop.apply("--target", "note.tone"), "eval.gate")["action"] == "create"
    service.advance(5)
    assert [item["id"] for item in portal.evals("gate")] == [notes["tone"]["eval"]]
