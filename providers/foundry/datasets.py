"""Dataset versions and their blobs."""

from collections.abc import Iterable, Mapping
from typing import IO, Any

import httpx

from azeval.providers.foundry.blobs import Blobs, in_container
from azeval.providers.foundry.errors import ServiceError
from azeval.providers.foundry.transport import Transport, parse
from azeval.providers.foundry.versioned import VersionedClient
from azeval.schemas.remote import DatasetVersion

_MERGE_PATCH = {"Content-Type": "application/merge-patch+json"}
_ROW_SUFFIXES = (".jsonl", ".csv", ".tsv", ".json")


class VersionTaken(ServiceError):
    """That version of the dataset is already registered."""


class Datasets(VersionedClient[DatasetVersion]):
    _model = DatasetVersion
    _resource = "datasets"
    _version_format = "{}.0"

    def __init__(self, transport: Transport) -> None:
        super().__init__(transport)
        self._blobs = Blobs(transport)

    def latest(self) -> list[DatasetVersion]:
        return list(self.each_latest())

    def upload(self, name: str, version: str, file_name: str, content: Iterable[bytes]) -> str:
        """Stores the bytes of a version that is not yet registered, and returns their `dataUri`."""
        path = self._path(name, version, "startPendingUpload")
        try:
            pending = self._transport.call("POST", path, {"pendingUploadType": "BlobReference"}, repeatable=True)
        except ServiceError as error:
            if error.status == 409 or "TemporaryDataReferencesForExistingAsset" in error.message:
                raise _taken(name, version) from error
            raise
        blob = in_container(_sas_url(pending), file_name)
        self._blobs.upload(blob, content)
        # Registering is an upsert, so look once more for a writer that got there during the upload.
        if self.get(name, version):
            raise _taken(name, version)
        return str(blob.copy_with(query=None))

    def register(self, name: str, version: str, data_uri: str, tags: Mapping[str, str]) -> DatasetVersion:
        return self._patch(name, version, {"type": "uri_file", "dataUri": data_uri, "tags": dict(tags)})

    def set_tags(self, dataset: DatasetVersion, tags: Mapping[str, str]) -> DatasetVersion:
        """Leaves exactly `tags`, whether the service merges the map or replaces it."""
        removed = dict.fromkeys(dataset.tags.keys() - tags.keys())
        body = {"type": dataset.type, "dataUri": dataset.data_uri, "tags": {**removed, **tags}}
        return self._patch(dataset.name, dataset.version, body)

    def download(self, dataset: DatasetVersion, sink: IO[bytes]) -> str:
        """Writes the rows to `sink`, and returns the name of the blob that they came from."""
        url = self._rows_url(dataset)
        self._blobs.download(url, sink)
        return url.path.rpartition("/")[2]

    def blob_headers(self, dataset: DatasetVersion) -> httpx.Headers:
        return self._blobs.headers(self._rows_url(dataset))

    def _patch(self, name: str, version: str, body: dict[str, Any]) -> DatasetVersion:
        response = self._transport.call("PATCH", self._path(name, version), body, headers=_MERGE_PATCH)
        return parse(DatasetVersion, response)

    def _rows_url(self, dataset: DatasetVersion) -> httpx.URL:
        """The read SAS names either the blob or its container, and `dataUri` either a file or a folder."""
        path = self._path(dataset.name, dataset.version, "credentials")
        sas = _sas_url(self._transport.call("POST", path, repeatable=True))
        if sas.params.get("sr") == "b" or sas.path.endswith(_ROW_SUFFIXES):
            return sas
        inside = httpx.URL(dataset.data_uri).path.removeprefix(sas.path.rstrip("/"))
        if inside.endswith(_ROW_SUFFIXES) and httpx.URL(dataset.data_uri).path.startswith(sas.path):
            return in_container(sas, inside.lstrip("/"))
        names = [name for name in self._blobs.names(sas) if not name.endswith("_meta.json")]
        candidates = [name for name in names if name.endswith(".jsonl")] or names
        if len(candidates) != 1:
            message = f"Version {dataset.version} of `{dataset.name}` holds {len(candidates)} files of rows, not one."
            raise ServiceError(message, code="storage", status=409)
        return in_container(sas, candidates[0])


def _taken(name: str, version: str) -> VersionTaken:
    return VersionTaken(f"Version {version} of dataset `{name}` already exists.", code="version_taken", status=409)


def _sas_url(response: Any) -> httpx.URL:
    try:
        reference = response.get("blobReference") or response["blobReferenceForConsumption"]
        return httpx.URL(reference["credential"]["sasUri"])
    except (AttributeError, KeyError, TypeError, httpx.InvalidURL) as error:
        raise ServiceError("The service gave no SAS for the dataset's storage.", code="storage") from error
