"""What Foundry has been seen to do on some days, as middleware for `tests.support.service.Service`."""

import httpx


def score_and_verdict_apart(request, forward):
    """Each criterion gives two results: a score with no verdict, and a verdict with no score."""
    response = forward(request)
    if not (response.is_success and "/output_items" in request.url.path):
        return response
    body = response.json()
    for item in body.get("data", [body]):
        item["results"] = [half for result in item["results"] for half in _halves(result)]
    return httpx.Response(response.status_code, json=body)


def _halves(result):
    if result["passed"] is None:
        return [result]
    return [result | {"metric": "custom_score", "passed": None, "label": None}, result | {"score": None}]
