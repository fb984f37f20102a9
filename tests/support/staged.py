"""Runs whose items a test writes itself, to show Foundry's quirks and the sources that the local project refuses."""

import json

import httpx


def result(name, passed, score=None, **fields):
    return {"name": name, "metric": name, "status": "completed", "passed": passed, "score": score, **fields}


def crashed(name, message="The judge timed out."):
    return result(name, None, status="errored", sample={"error": {"message": message}})


def item(*results, error=None, answer="Yes.", row=None, **fields):
    data = {"query": "Open?"} if row is None else row
    data = data | ({"sample.output_text": answer, "response_id": "resp_1"} if answer else {})
    sample = {"error": {"code": None, "message": error}}
    return {"status": "completed", "datasource_item": data, "sample": sample, "results": list(results), **fields}


def graded(passed=True):
    """An item of the shop's `gate`."""
    return item(result("tone", passed, float(passed)), result("coherence", True, 5))


class Stage:
    """Middleware that serves every runs route. Its attributes describe the next run to be started."""

    def __init__(self, service):
        self.service, self.runs, self.posts = service, {}, []
        self.items = [graded()] * 3
        self.fields = {}  # over the finished run's
        self.seconds = 0  # until it finishes
        self.page_size = 100
        self.obeys_order = False  # Foundry does not promise to
        service.middleware.append(self)

    def __call__(self, request, forward):
        before, found, rest = request.url.path.partition("/runs")
        if not found:
            return forward(request)
        eval_id, parts = before.rpartition("/")[2], rest.strip("/").split("/")
        if parts == [""] and request.method == "POST":
            self.posts.append(body := json.loads(request.content))
            return httpx.Response(201, json=self.add(eval_id, body) | {"metadata": None, "status": "queued"})
        if parts == [""]:
            runs = [self._now(run) for run in self.runs.values() if run["eval_id"] == eval_id]
            if self.obeys_order and request.url.params.get("order") == "desc":
                runs = sorted(runs, key=lambda run: run["created_at"])[::-1]
            return self._page(runs, request)
        if (run := self.runs.get(parts[0])) is None or run["eval_id"] != eval_id:
            return httpx.Response(404)
        if parts[1:] == ["output_items"]:
            return self._page(run["_items"], request)
        if parts[1:]:
            one = next((each for each in run["_items"] if each["id"] == parts[2]), None)
            return httpx.Response(200, content=json.dumps(one | {"id": "azureai://x"})) if one else httpx.Response(404)
        if request.method == "POST":
            assert not request.content, "a body would overwrite the run"
            run |= {"status": "Cancelled", "_ends": 0}
        return httpx.Response(200, json=self._now(run))  # a deleted run stays readable

    def add(self, eval_id, body):
        size = len(self.items)
        run = {
            "id": f"evalrun_{len(self.runs) + 1}",
            "eval_id": eval_id,
            "status": "completed",
            "created_at": int(self.service.time),
            "error": {"code": None, "message": None},
            "report_url": "https://ai.azure.com/run",
            "result_counts": {"total": size, "passed": size, "failed": 0, "errored": 0},
            "_items": [{"id": str(n + 1), "datasource_item_id": n} | each for n, each in enumerate(self.items)],
            "_ends": self.service.time + self.seconds,
        }
        self.runs[run["id"]] = run | body | self.fields
        return self._now(self.runs[run["id"]])

    def _now(self, run):
        shown = {key: value for key, value in run.items() if not key.startswith("_")}
        return shown | (
            {"status": "in_progress", "result_counts": {"passed": 1}} if self.service.time < run["_ends"] else {}
        )

    def _page(self, entries, request):
        after = request.url.params.get("after")
        start = [each["id"] for each in entries].index(after) + 1 if after else 0
        end = start + self.page_size
        return httpx.Response(200, content=json.dumps({"data": entries[start:end], "has_more": end < len(entries)}))
