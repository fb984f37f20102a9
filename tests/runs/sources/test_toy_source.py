"""A source of answers that exists only in this file: a phrase book. Nothing else knows of it."""

from dataclasses import replace

from azeval.reconciler.kinds.evals import sources
from azeval.reconciler.runs.sources import registry
from azeval.reconciler.runs.sources.base import AnswerSource

PHRASES = {"hello": "bonjour", "thanks": "merci", "goodbye": "bonjour"}


class PhraseBook(AnswerSource):
    @classmethod
    def for_eval(cls, context):
        rows = list(context.declared.rows.rows())
        return cls({"rows": rows}, {"rows": len(rows)})

    def data_source(self):
        answered = (row | {"response": PHRASES[row["query"]]} for row in self.body["rows"])
        return {"type": "jsonl", "source": sources.inline(answered)}

    def only(self, rows, run_id):
        return replace(self, body={"rows": list(rows)})


def test_its_answers_are_graded_gated_and_listed(folder, monkeypatch):
    monkeypatch.setattr(registry, "SOURCES", [PhraseBook, *registry.SOURCES])
    folder.write(
        "evals/rows.csv", "query,ground_truth,response\nhello,bonjour,-\nthanks,merci,-\ngoodbye,au revoir,-\n"
    )
    folder.write(
        "evals/azure.eval.yaml",
        "datasets: [{name: words, file: rows.csv}]\n"
        "evals: [{name: french, dataset: words, evaluators: [{evaluator: builtin.f1_score}]}]\n",
    )
    folder.apply()

    run = folder.run("run", "start", "--fail-on", "any-failure", "-o", "json", code=2).json

    assert (run["summary"]["counts"]["passed"], run["gate"]) == (2, "breached")
    failed = folder.run("run", "output", "list", "--failed-only", "-o", "json").json["items"]
    assert [(row["input"]["query"], row["answer"]) for row in failed] == [("goodbye", "bonjour")]
