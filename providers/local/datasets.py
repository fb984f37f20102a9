"""Dataset versions. A `dataUri` in this project's storage is kept as a bare path, so the folder can move."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from azeval.providers.local import timestamps
from azeval.providers.local.blobs import Blobs
from azeval.providers.local.errors import ApiError, invalid
from azeval.providers.local.store import Json, Store, encode

ASSET_ROOT = "azureai://accounts/local/projects/local"
_ID = re.compile(r"azureai://accounts/[^/]+/projects/[^/]+/data/([\w-]+)/versions/([\w.-]+)", re.ASCII)


def check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,255}", name):
        # Foundry passes on the error of the service behind it, as JSON text.
        cause = {"error": {"code": "ValidationError", "message": "A name is 1 to 255 letters, digits, '_' or '-'."}}
        raise ApiError(400, "UserError", encode(cause))


def check_version(version: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,49}", version):
        raise invalid("A version is 1 to 50 letters, digits, '_', '-' or '.', and starts with a letter or digit.")


def find(store: Store, name: str, version: str) -> Json | None:
    return store.document("SELECT doc FROM datasets WHERE name = ? AND version = ?", name, version)


def find_by_id(store: Store, dataset_id: str) -> Json | None:
    match = _ID.fullmatch(dataset_id)
    return find(store, match[1], match[2]) if match else None


def new_document(name: str, version: str, kind: str, data_uri: str, now: float) -> Json:
    created = timestamps.dotnet(now)
    return {
        "id": f"{ASSET_ROOT}/data/{name}/versions/{version}",
        "name": name,
        "version": version,
        "displayName": name,
        "description": None,
        "tags": {},
        "type": kind,
        "isReference": not data_uri.startswith("/"),
        "dataUri": data_uri,
        "isSingleFile": False,  # Whatever the type says.
        "connectionName": None,
        "systemData": {"createdAt": created, "createdBy": "local", "createdByType": None, "lastModifiedAt": created},
    }


def publish(store: Store, name: str, version: str, files: dict[str, Iterable[Json]], fields: Json, now: float) -> Json:
    """Registers rows that the service itself wrote. Its `dataUri` names their container, and no file."""
    blobs = Blobs(store)
    container = blobs.container_for(name, version)
    for file_name, lines in files.items():
        with blobs.receive((f"{encode(line)}\n".encode() for line in lines), now) as blob:
            blobs.commit(container, file_name, blob)
    dataset = new_document(name, version, "uri_folder", f"/{container}", now) | fields
    save(store, dataset, now)
    return dataset


def save(store: Store, dataset: Json, now: float) -> None:
    store.execute(
        "INSERT INTO datasets (name, version, written, doc) VALUES (?, ?, ?, ?) "
        "ON CONFLICT (name, version) DO UPDATE SET doc = excluded.doc",
        *(dataset["name"], dataset["version"], now, encode(dataset)),
    )


def delete(store: Store, name: str, version: str) -> None:
    blobs = Blobs(store)
    with store.writing():
        store.execute("DELETE FROM datasets WHERE name = ? AND version = ?", name, version)
        files = blobs.drop_container(name, version)
    blobs.discard(files)


def location(dataset: Json) -> tuple[str, str]:
    """The container and the blob's name, which is empty when the dataset is the whole container."""
    if dataset["isReference"]:
        raise invalid(f"The data of dataset '{dataset['name']}' is not in the local project's storage.")
    container, _, name = unquote(dataset["dataUri"]).removeprefix("/").partition("/")
    return container, name if dataset["type"] == "uri_file" else ""
