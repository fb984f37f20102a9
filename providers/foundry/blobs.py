"""Blob Storage through a SAS: upload in one request or in blocks, download, and list."""

import base64
import hashlib
import secrets
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

import httpx

from azeval.providers.foundry.errors import INTERCEPTED_ADVICE, ServiceError, describe
from azeval.providers.foundry.paging import PageGuard
from azeval.providers.foundry.transport import Transport

BLOCK_BYTES = 4 * 1024 * 1024
_HEADERS = {"x-ms-version": "2023-11-03"}
_CONTENT_TYPE = {"x-ms-blob-content-type": "application/jsonl"}


def in_container(container: httpx.URL, name: str) -> httpx.URL:
    path = container.raw_path.partition(b"?")[0].decode().rstrip("/")
    return container.copy_with(path=f"{path}/{quote(name)}")


def _with_query(url: httpx.URL, **params: str) -> httpx.URL:
    """Adds to the query without re-encoding the SAS that is already in it."""
    return url.copy_with(query=url.query + b"&" + urlencode(params).encode())


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _md5(data: bytes) -> dict[str, str]:
    return {"Content-MD5": _base64(hashlib.md5(data, usedforsecurity=False).digest())}


def _blocks(pieces: Iterable[bytes]) -> Iterator[bytes]:
    block = bytearray()
    for piece in pieces:
        block += piece
        if len(block) >= BLOCK_BYTES:
            yield bytes(block)
            block.clear()
    if block:
        yield bytes(block)


class Blobs:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def upload(self, url: httpx.URL, pieces: Iterable[bytes]) -> None:
        """The blob appears only once `pieces` is exhausted, so an error raised from it publishes nothing."""
        blocks = _blocks(pieces)
        first, second = next(blocks, b""), next(blocks, None)
        if second is None:
            headers = {**_HEADERS, **_CONTENT_TYPE, **_md5(first), "x-ms-blob-type": "BlockBlob"}
            self._put(url, headers, content=first)
            return
        # Another writer may hold the same container, so block ids are this upload's own.
        upload, ids, whole = secrets.token_hex(6), [], hashlib.md5(usedforsecurity=False)
        for number, block in enumerate(chain((first, second), blocks)):
            ids.append(_base64(f"{upload}{number:06}".encode()))
            whole.update(block)
            self._put(_with_query(url, comp="block", blockid=ids[-1]), _HEADERS, content=block)
        listing = "".join(f"<Latest>{block_id}</Latest>" for block_id in ids)
        self._put(
            _with_query(url, comp="blocklist"),
            {**_HEADERS, **_CONTENT_TYPE, "x-ms-blob-content-md5": _base64(whole.digest())},
            content=f'<?xml version="1.0" encoding="utf-8"?><BlockList>{listing}</BlockList>'.encode(),
        )

    def download(self, url: httpx.URL, sink: IO[bytes]) -> None:
        self._read("GET", url, sink)

    def headers(self, url: httpx.URL) -> httpx.Headers:
        return self._read("HEAD", url).headers

    def names(self, container: httpx.URL) -> list[str]:
        names: list[str] = []
        marker: dict[str, str] = {}
        progress = PageGuard("Storage's list of the dataset's files")
        while True:
            url = _with_query(container, restype="container", comp="list", **marker)
            response = self._transport.blob("GET", url, _HEADERS)
            try:
                page = ElementTree.fromstring(response.content)
            except ElementTree.ParseError as error:
                raise _not_from_storage(response) from error
            if page.tag != "EnumerationResults":
                raise _not_from_storage(response)
            found = [element.text or "" for element in page.iterfind("Blobs/Blob/Name")]
            names += found
            if not (following := page.findtext("NextMarker")):
                return names
            progress.advance(found, following)
            marker = {"marker": following}

    def _put(self, url: httpx.URL, headers: dict[str, str], *, content: bytes) -> None:
        response = self._transport.blob("PUT", url, headers, content=content)
        if response.status_code != 201 or response.content:
            raise _not_from_storage(response)

    def _read(self, method: str, url: httpx.URL, sink: IO[bytes] | None = None) -> httpx.Response:
        response = self._transport.blob(method, url, _HEADERS, sink=sink)
        if response.status_code != 200 or "x-ms-blob-type" not in response.headers:
            raise _not_from_storage(response)
        return response


def _not_from_storage(response: httpx.Response) -> ServiceError:
    """Blob Storage answers each write with an empty 201, and each read with the blob's type."""
    request, content_type = response.request, response.headers.get("content-type", "no content type")
    message = (
        f"{describe(request)} answered {response.status_code} ({content_type}), "
        f"but the response is not from Blob Storage at {request.url.host}."
    )
    return ServiceError(message, INTERCEPTED_ADVICE, code="storage", status=response.status_code)
