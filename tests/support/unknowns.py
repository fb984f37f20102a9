"""Where Foundry's behaviour is not known, the answer that the local project does not give. Each is a middleware."""

import json
import re
from datetime import UTC, datetime

import httpx


def editing_answers(edit):
    """`edit(request, body)` changes each successful JSON answer in place."""

    def middleware(request, forward):
        response = forward(request)
        if not (response.is_success and response.content and "json" in response.headers.get("content-type", "")):
            return response
        edit(request, body := response.json())
        return httpx.Response(response.status_code, json=body)

    return middleware


def editing(pattern, edit):
    """`edit` changes each object that a matching route returns, alone or in a list."""

    def edit_each(request, body):
        if re.search(pattern, request.url.path):
            for each in body.get("value", body.get("data", [body])):
                edit(each)

    return editing_answers(edit_each)


def resent(request, body, method=None, url=None):
    headers = {**request.headers, "content-type": "application/json"}
    headers.pop("content-length", None)
    return httpx.Request(method or request.method, url or request.url, headers=headers, json=body)


def stored(request, forward):
    response = forward(resent(request, None, "GET"))
    return response.json() if response.is_success else {}


def is_a(request, method, pattern):
    return request.method == method and re.search(pattern, request.url.path)


def entries(body):
    return body.get("value") or body.get("data") or []


def strip(item):
    item.pop("tags", None)
    item.pop("metadata", None)


@editing_answers
def stamps_missing_from_lists(request, body):
    for item in () if request.url.path.endswith("/runs") else entries(body):  # a recorded list of runs has metadata
        strip(item)


@editing_answers
def stamps_missing_from_every_read(_, body):
    for item in (body, *entries(body)):
        strip(item)


def eval_metadata_replaced(request, forward):
    if is_a(request, "POST", "/evals/[^/]+$"):
        body = json.loads(request.content)
        removed = dict.fromkeys(stored(request, forward).get("metadata") or {})
        request = resent(request, body | {"metadata": removed | body["metadata"]})
    return forward(request)


def evaluator_metadata_merged(request, forward):
    if is_a(request, "PATCH", "/evaluators/") and b'"metadata"' in request.content:
        body = json.loads(request.content)
        request = resent(request, body | {"metadata": (stored(request, forward)["metadata"] or {}) | body["metadata"]})
    return forward(request)


def dataset_tags_replaced(request, forward):
    if is_a(request, "PATCH", "/datasets/"):
        body = json.loads(request.content)
        tags = {key: value for key, value in body["tags"].items() if value is not None}
        request = resent(request, body | {"tags": tags}, "PUT")
    return forward(request)


def _moves_data(request, forward):
    if not is_a(request, "PATCH", "/datasets/"):
        return False
    return stored(request, forward).get("dataUri") not in (None, json.loads(request.content)["dataUri"])


def changed_data_uri_refused(request, forward):
    return httpx.Response(409) if _moves_data(request, forward) else forward(request)


def changed_data_uri_applied():
    moved = {}

    @editing_answers
    def with_moves(_, body):
        for item in (body, *entries(body)):
            if "dataUri" in item:
                item["dataUri"] = moved.get(item["dataUri"], item["dataUri"])

    def middleware(request, forward):
        if _moves_data(request, forward):
            moved[stored(request, forward)["dataUri"]] = json.loads(request.content)["dataUri"]
        return with_moves(request, forward)

    return middleware


@editing_answers
def sas_under_the_other_key(_, body):
    if "blobReference" in body:
        body["blobReferenceForConsumption"] = body.pop("blobReference")


def absent_names_answer_the_other_way(request, forward):
    response = forward(request)
    if is_a(request, "GET", "/(datasets|evaluators)/[^/]+/versions$") and response.json().get("value") == []:
        return httpx.Response(404)
    return response


@editing_answers
def pages_reversed_with_relative_links(_, body):
    entries(body).reverse()
    if body.get("nextLink"):
        body["nextLink"] = httpx.URL(body["nextLink"]).raw_path.decode()


@editing_answers
def other_spellings_and_extra_fields(_, body):
    for item in (body, *entries(body)):
        item["undocumented"] = {"score": "NaN"}
        if isinstance(item.get("created_at"), int):
            item["created_at"] = datetime.fromtimestamp(item["created_at"], UTC).isoformat()
        if (item.get("definition") or {}).get("type") == "rubric":
            item["definition"]["added_by_the_service"] = True
        for criterion in item.get("testing_criteria") or ():
            criterion["evaluator_version"] = {"": "latest", "latest": ""}.get(*[criterion["evaluator_version"]] * 2)


def evaluators_need_the_opt_in(request, forward):
    if "/evaluators" in request.url.path and "Evaluations=V1Preview" not in request.headers.get("foundry-features", ""):
        return httpx.Response(403, json={"error": {"code": "preview_feature_required"}})
    return forward(request)


SWITCHES = {
    "stamps_missing_from_lists": stamps_missing_from_lists,
    "eval_metadata_replaced": eval_metadata_replaced,
    "evaluator_metadata_merged": evaluator_metadata_merged,
    "dataset_tags_replaced": dataset_tags_replaced,
    "changed_data_uri_refused": changed_data_uri_refused,
    "changed_data_uri_applied": changed_data_uri_applied(),
    "sas_under_the_other_key": sas_under_the_other_key,
    "absent_names_answer_the_other_way": absent_names_answer_the_other_way,
    "pages_reversed_with_relative_links": pages_reversed_with_relative_links,
    "other_spellings_and_extra_fields": other_spellings_and_extra_fields,
    "evaluators_need_the_opt_in": evaluators_need_the_opt_in,
}
