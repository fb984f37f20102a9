"""/datasets"""

import json
import sqlite3
from typing import Literal

from flask import Blueprint, Response, request
from pydantic import Field

from azeval.providers.local import datasets
from azeval.providers.local.blobs import Blobs
from azeval.providers.local.errors import ApiError, invalid, not_found, unbindable
from azeval.providers.local.routes import paging, sas
from azeval.providers.local.routes.wire import body, json_response, no_content, project
from azeval.providers.local.store import Json, encode
from azeval.providers.local.validation import RequestModel, string_map

routes = Blueprint("datasets", __name__, url_prefix="/datasets")

_LARGEST_PAGE = 50


class _Version(RequestModel):
    type: Literal["uri_file", "uri_folder"]
    data_uri: str | None = Field(default=None, alias="dataUri", pattern=r"^https?://[^/\[\]]+/")
    description: str | None = None
    tags: dict[str, str | None] | None = None


@routes.url_value_preprocessor
def check_path(_endpoint: str | None, values: Json | None) -> None:
    if values and request.method != "DELETE":
        datasets.check_name(values["name"])
        if "version" in values:
            datasets.check_version(values["version"])


@routes.get("")
def list_latest() -> Response:
    """The latest version is the one registered last, which need not be the highest."""
    size = min(project().options.page_size, _LARGEST_PAGE)
    rows = project().store.all(
        "SELECT name, doc, max(seq) FROM datasets WHERE name < ? AND written <= ? "
        "GROUP BY name ORDER BY name DESC LIMIT ?",
        *(paging.link_token(), project().listed_until(), size + 1),
    )
    return _page(rows, size)


@routes.get("/<name>/versions")
def list_versions(name: str) -> Response:
    size = min(project().options.page_size, _LARGEST_PAGE)
    rows = project().store.all(
        "SELECT version, doc FROM datasets WHERE name = ? AND version < ? AND written <= ? "
        "ORDER BY version DESC LIMIT ?",
        *(name, paging.link_token(), project().listed_until(), size + 1),
    )
    return _page(rows, size)


@routes.get("/<name>/versions/<version>")
def get_version(name: str, version: str) -> Response:
    return json_response(_with_root(_existing(name, version), sas.storage_root()))


@routes.post("/<name>/versions/<version>/startPendingUpload")
def start_upload(name: str, version: str) -> Response:
    body()
    store = project().store
    with store.writing():
        if datasets.find(store, name, version):
            message = f"Version '{version}' of dataset '{name}' is already registered."
            raise ApiError(409, "UserError", message, innerError={"code": "TemporaryDataReferencesForExistingAsset"})
        container = Blobs(store).container_for(name, version)
    references = _references(sas.address(container, with_port=True), sas.signed_address(container, "", "rcwl"))
    return json_response(
        references | {"pendingUploadId": None, "pendingUploadType": "BlobReference", "version": version}
    )


@routes.route("/<name>/versions/<version>", methods=["PATCH", "PUT"])
def finalize(name: str, version: str) -> Response:
    """An upsert that looks at no content. On an existing version, another `dataUri` is silently ignored."""
    sent, store = body(_Version), project().store
    with store.writing():
        existing = datasets.find(store, name, version)
        dataset = existing or _new_dataset(name, version, sent)
        if request.method == "PUT":
            sent = {"description": None, "tags": None} | sent
            dataset["tags"] = {}
        if "description" in sent:
            dataset["description"] = sent["description"]
        if "tags" in sent:
            dataset["tags"] = {} if sent["tags"] is None else string_map("tags", dataset["tags"] | sent["tags"])
        datasets.save(store, dataset, project().now())
    return json_response(_with_root(dataset, sas.storage_root()), 200 if existing else 201)


@routes.post("/<name>/versions/<version>/credentials")
def credentials(name: str, version: str) -> Response:
    container, blob = datasets.location(_existing(name, version))
    if blob and project().options.sas_names_blob:
        signed = sas.signed_address(container, blob, "r")
    else:
        signed = sas.signed_address(container, "", "rl")
    return json_response(_references(sas.address(container, blob), signed))


@routes.delete("/<name>/versions/<version>")
def delete_version(name: str, version: str) -> Response:
    datasets.delete(project().store, name, version)
    return no_content()


def _new_dataset(name: str, version: str, sent: Json) -> Json:
    if not sent.get("dataUri"):
        raise unbindable("dataUri: Field required")
    if "?" in sent["dataUri"]:
        raise invalid("'dataUri' must not hold a SAS or any other query.")
    return datasets.new_document(name, version, sent["type"], sas.without_root(sent["dataUri"]), project().now())


def _existing(name: str, version: str) -> Json:
    dataset = datasets.find(project().store, name, version)
    if dataset is None:
        raise not_found(f"Version '{version}' of dataset '{name}'")
    return dataset


def _with_root(dataset: Json, root: str) -> Json:
    return dataset if dataset["isReference"] else dataset | {"dataUri": root + dataset["dataUri"]}


def _page(rows: list[sqlite3.Row], size: int) -> Response:
    root = sas.storage_root()
    return paging.link_page([(row[0], encode(_with_root(json.loads(row[1]), root))) for row in rows], size)


def _references(address: str, signed: str) -> Json:
    reference = {"blobUri": address, "credential": {"type": "SAS", "credentialType": "SAS", "sasUri": signed}}
    return {"blobReference": reference, "blobReferenceForConsumption": reference}
