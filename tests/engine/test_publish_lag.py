"""Foundry answers 404 to a new eval whose evaluator it does not know, or does not know yet."""

import httpx

from tests.support.folder import change_at
from tests.support.unknowns import is_a


def unknown_for(service, seconds):
    until = service.time + seconds

    def middleware(request, forward):
        if is_a(request, "POST", "/evals$") and b'"tone"' in request.content and service.time < until:
            return httpx.Response(404, json={"error": {"code": "NotFound", "message": "Not found."}})
        return forward(request)

    service.middleware.append(middleware)


def test_apply_waits_for_an_evaluator_that_it_published_and_says_so(shop, service):
    unknown_for(service, 170)
    said = shop.run("apply", "--auto-approve", "--target", "eval.gate").err
    assert said.count("Waiting up to 3 minutes for the service to find version 1 of the evaluator `tone`") == 1


def test_it_gives_up_after_three_minutes(shop, service):
    unknown_for(service, 3600)
    started = service.time
    outcome = change_at(shop.apply("--target", "eval.gate", code=1), "eval.gate")["outcome"]
    assert (outcome["code"], "`tone`" in outcome["error"]) == ("unknown_evaluator", True)
    assert 180 <= service.time - started < 200


def test_without_a_publish_it_names_the_evaluator_at_once(shop, service, portal):
    def deleting(request, forward):
        if is_a(request, "POST", "/evals$"):
            portal.call("DELETE", "/evaluators/tone/versions/1")
        return forward(request)

    shop.apply("--target", "evaluator.tone")
    service.advance(3600)
    service.middleware.append(deleting)
    started = service.time
    outcome = change_at(shop.apply("--target", "eval.gate", code=1), "eval.gate")["outcome"]
    assert outcome["error"].startswith("The service does not find version 1 of the evaluator `tone`. ")
    assert service.time - started < 5
