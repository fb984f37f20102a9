"""Exported runs made to order, a small project, and readers for what azeval writes."""

import json
from html.parser import HTMLParser

from markdown_it import MarkdownIt

from azeval.reconciler.runs.results.classify import Classifier
from azeval.reconciler.runs.results.tally import Tally
from azeval.schemas.remote import Run
from azeval.schemas.results import EvaluatorPin, Pins, Scale
from tests.support.shop import Shop
from tests.support.staged import Stage, crashed, item, result

EVAL = "support-gate"


def judge(name="tone", **changes):
    scale = Scale(minimum=1, maximum=5)
    settings = {"evaluator": name, "version": "1", "fingerprint": "f1", "judge": "gpt", "scale": scale}
    return EvaluatorPin(name=name, **settings | changes)


def scored(scores, *, first=0, ids=True, **others):
    """Rows whose `tone` has these scores, where 3 passes. `None` is an error and "skip" a skip."""
    return [
        (
            ({"id": f"row-{n}"} if ids else {}) | {"query": f"Question {n}", "response": f"Answer worth {score}"},
            {"tone": score} | {name: values[n - first] for name, values in others.items()},
        )
        for n, score in enumerate(scores, first)
    ]


def exported(run_id, rows, evaluators=None, /, status="completed", **pins):
    """What `run output export` writes for these (columns, scores), classified and counted by the product."""
    evaluators = evaluators or [judge(name) for name in rows[0][1]]
    pinned = {"eval": EVAL, "eval_id": "eval_1", "dataset": "golden", "dataset_version": "1.0", "rows": len(rows)}
    pins = Pins(evaluators=evaluators, **pinned | pins)
    lower = {pin.name for pin in evaluators if pin.scale.lower_is_better}
    run = {"id": run_id, "status": status, "created_at": 1790000000}
    classifier = Classifier(pins)
    tally, items = Tally(Run.model_validate(run), pins, classifier), []
    for index, (columns, scores) in enumerate(rows):
        results = [_result(name, score, name in lower) for name, score in scores.items()]
        row = classifier.row(
            {"id": str(index + 1), "datasource_item_id": index, "datasource_item": columns, "results": results}
        )
        tally.add(row)
        items.append(row.model_dump(mode="json"))
    summary = tally.summary().model_dump(mode="json")
    return {"format_version": 1, "run": run, "pins": pins.model_dump(mode="json"), "items": items, "summary": summary}


def _result(name, score, lower_is_better):
    if score is None or score == "skip":
        return {"name": name, "status": "skipped" if score else "errored"}
    passed = score <= 3 if lower_is_better else score >= 3
    return {"name": name, "score": score, "passed": passed, "reason": f"It deserves {score}."}


def write_project(folder, wrong=(), size=12):
    """Stored answers graded by F1, of which the rows in `wrong` fail."""
    rows = [
        {"id": f"row-{n}", "query": f"Question {n}", "ground_truth": "yes", "response": "no" if n in wrong else "yes"}
        for n in range(size)
    ]
    folder.write("evals/rows.jsonl", rows)
    folder.write(
        "evals/azure.eval.yaml",
        {
            "datasets": [{"name": "golden", "file": "./rows.jsonl"}],
            "evals": [{"name": EVAL, "dataset": "golden", "evaluators": [{"evaluator": "builtin.f1_score"}]}],
        },
    )


class GitHubFiles:
    def __init__(self, repository):
        self._summary, self._outputs = repository / "summary.md", repository / "outputs.txt"
        self.clear()
        self.variables = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_WORKSPACE": str(repository),
            "GITHUB_STEP_SUMMARY": str(self._summary),
            "GITHUB_OUTPUT": str(self._outputs),
        }

    def clear(self):
        self._summary.write_bytes(b"")
        self._outputs.write_bytes(b"")

    @property
    def summary(self):
        return self._summary.read_text(encoding="utf-8")

    @property
    def outputs(self):
        return dict(line.split("=", 1) for line in self._outputs.read_text(encoding="utf-8").splitlines())


class Page(HTMLParser):
    """The tags and text of some HTML. `prose` is the text outside code, where GitHub makes links and mentions."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.prose, self._in_code = [], "", "", False
        self.feed(html)

    def handle_starttag(self, tag, _):
        self.tags.append(tag)
        self._in_code |= tag == "code"

    def handle_endtag(self, tag):
        self._in_code &= tag != "code"

    def handle_data(self, data):
        self.text += data
        self.prose += "" if self._in_code else data


def rendered(markdown):
    return Page(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown))


class Staged:
    """The shop's `gate` on 20 rows. The test says what each next run's `tone` gives them."""

    def __init__(self, path, service):
        self.shop, self.stage, self.service = Shop(path).on(service), Stage(service), service
        self.shop.rows = [{"id": f"row-{n}", "query": f"Question {n}"} for n in range(20)]
        self.shop.config["evals"] = [self.shop.gate]
        self.shop.save().apply()
        self.cued = []
        service.middleware.insert(0, self._cue)

    def cue(self, wrong=(), errored=(), **fields):
        """`fields` go over the run's."""
        items = []
        for n, row in enumerate(self.shop.rows):
            tone = crashed("tone") if n in errored else result("tone", n not in wrong, float(n not in wrong))
            items.append(item(tone, result("coherence", True, 5), row=row, answer="No." if n in wrong else "Yes."))
        self.cued.append((items, fields))

    def start(self, *flags, code=0, **cue):
        self.cue(**cue)
        return self.shop.json("run", "start", *flags, code=code)

    def _cue(self, request, forward):
        if request.method == "POST" and request.url.path.endswith("/runs"):
            self.service.advance(60)
            rows = [entry["item"] for entry in json.loads(request.content)["data_source"]["source"].get("content", ())]
            if rows and "azeval_row" in rows[0]:  # a row that is asked again fares as it did
                earlier = [self._last[int(row["azeval_row"])] for row in rows]
                self.stage.items = [
                    each | {"datasource_item": each["datasource_item"] | row}
                    for each, row in zip(earlier, rows, strict=True)
                ]
                self.stage.fields = {}
            else:
                self._last, self.stage.fields = self.cued.pop(0) if self.cued else (self._last, {})
                self.stage.items = self._last
        return forward(request)


HOSTILE = [
    "<script>window.pwned=1</script><img src=x onerror=window.pwned=1></details></svg><!--",
    "[link](https://x.invalid) ![i](https://x.invalid) **b** ``` | @team #1 www.x.invalid \\| `\n# title\n```\n<h1>",
    "::error::boom\n::set-output name=a::b\r\n  ::add-mask::x ##[error]x ##vso[task.complete]\nevil=1",
    "[red]rich[/red] [/nothing] {{ 7*7 }} ]]> &amp;",
    "\x1b[2J\x1b]8;;x\x07 \x00 \x9b \u202e \u2028 \uffff",
    '=HYPERLINK("x")',
]


def write_hostile_project(folder, answer):
    """Every name that may hold such text does, and so does each row's id, question, answer and column name."""
    rows = [
        {"id": text, "query": text, "ground_truth": "right " * 50, "response": f"{text} {answer}", text: text}
        for text in HOSTILE
    ]
    folder.write("evals/rows.jsonl", rows)
    criterion = {"evaluator": "builtin.f1_score", "name": HOSTILE_NAME}
    evals = [{"name": HOSTILE_NAME, "description": HOSTILE[1], "dataset": "golden", "evaluators": [criterion]}]
    folder.write("evals/azure.eval.yaml", {"datasets": [{"name": "golden", "file": "rows.jsonl"}], "evals": evals})


HOSTILE_NAME = "::error::<img src=x onerror=window.pwned=1>|`[/red] @team ##[error]\x1b[2J"
