"""The part of Azure Blob Storage that datasets use."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from xml.etree import ElementTree

from flask import Blueprint, Response, request
from werkzeug.http import http_date
from werkzeug.wsgi import FileWrapper

from azeval.providers.local.blobs import CHUNK_BYTES, Blob, Blobs, chunks
from azeval.providers.local.errors import ApiError
from azeval.providers.local.routes import sas
from azeval.providers.local.routes.wire import project

routes = Blueprint("blobs", __name__, url_prefix=sas.ACCOUNT_PATH)


@routes.errorhandler(ApiError)
def xml_error(error: ApiError) -> Response:
    response = _xml(_element("Error", {"Code": error.code, "Message": str(error)}), error.status)
    response.headers["x-ms-error-code"] = error.code
    return response


@routes.get("/<container>")
def list_blobs(container: str) -> Response:
    sas.authorize(container, "", "l")
    if (request.args.get("restype"), request.args.get("comp")) != ("container", "list"):
        raise ApiError(409, "InvalidOperation", "This address names a container, not a blob.")
    blobs, page_size = Blobs(project().store), project().options.page_size
    blobs.require_container(container)
    size = max(1, min(request.args.get("maxresults", page_size, type=int), page_size))
    found = blobs.listing(container, request.args.get("prefix", ""), request.args.get("marker", ""), size + 1)
    names = list(found)
    root = _element("EnumerationResults", {"NextMarker": names[size] if len(names) > size else None})
    root.attrib = {"ServiceEndpoint": sas.storage_root(), "ContainerName": container}
    entries = ElementTree.SubElement(root, "Blobs")
    for name in names[:size]:
        entry = _element("Blob", {"Name": name})
        entry.append(_element("Properties", _properties(found[name]) | {"Content-Length": str(found[name].size)}))
        entries.append(entry)
    return _xml(root)


@routes.get("/<container>/<path:name>")
def get_blob(container: str, name: str) -> Response:
    sas.authorize(container, name, "r")
    if request.args.get("comp") == "list":
        raise ApiError(409, "InvalidOperation", "This address names a blob, not a container.")
    blobs = Blobs(project().store)
    blob = blobs.find(container, name)
    try:
        content = blobs.open(blob.file) if blob else None
    except FileNotFoundError:
        content = None
    if blob is None or content is None:
        raise ApiError(404, "BlobNotFound", "The specified blob does not exist.")
    headers = _properties(blob) | {"x-ms-blob-type": "BlockBlob", "Content-Length": str(blob.size)}
    response = Response(FileWrapper(content, CHUNK_BYTES), headers=headers, mimetype="application/octet-stream")
    if "x-ms-range" in request.headers:
        request.environ["HTTP_RANGE"] = request.headers["x-ms-range"]
    response.make_conditional(request, accept_ranges=True, complete_length=blob.size)
    if response.status_code == 206:
        del response.headers["Content-MD5"]
    return response


@routes.put("/<container>/<path:name>")
def put_blob(container: str, name: str) -> Response:
    sas.authorize(container, name, "w")
    if request.content_length is None:
        raise ApiError(411, "MissingContentLengthHeader", "The Content-Length header was not specified.")
    blobs, operation = Blobs(project().store), request.args.get("comp")
    if operation == "block":
        return _put_block(blobs, container, name)
    if operation == "blocklist":
        return _put_block_list(blobs, container, name)
    if request.headers.get("x-ms-blob-type") != "BlockBlob":
        raise ApiError(400, "MissingRequiredHeader", "The x-ms-blob-type header must be BlockBlob.")
    with _receive_body(blobs) as blob:
        return _commit(blobs, container, name, replace(blob, md5=_declared_md5() or blob.md5))


def _put_block(blobs: Blobs, container: str, name: str) -> Response:
    if not request.args.get("blockid"):
        raise ApiError(400, "InvalidQueryParameterValue", "The blockid parameter is required.")
    with _receive_body(blobs) as block:
        blobs.stage_block(container, name, request.args["blockid"], block.file)
    return Response(status=201)


def _put_block_list(blobs: Blobs, container: str, name: str) -> Response:
    try:
        block_ids = [entry.text or "" for entry in ElementTree.fromstring(request.get_data())]
    except ElementTree.ParseError:
        raise ApiError(400, "InvalidXmlDocument", "The block list is not valid XML.") from None
    with blobs.receive(blobs.read_blocks(container, name, block_ids), project().now()) as blob:
        # Blob Storage neither computes nor checks the MD5 of a blob made from blocks.
        return _commit(blobs, container, name, replace(blob, md5=_declared_md5()))


@contextmanager
def _receive_body(blobs: Blobs) -> Iterator[Blob]:
    with blobs.receive(chunks(request.stream), project().now()) as blob:
        if request.headers.get("Content-MD5", blob.md5) != blob.md5:
            raise ApiError(400, "Md5Mismatch", "The Content-MD5 header does not match the content.")
        yield blob


def _declared_md5() -> str | None:
    return request.headers.get("x-ms-blob-content-md5")


def _commit(blobs: Blobs, container: str, name: str, blob: Blob) -> Response:
    blobs.commit(container, name, blob, overwrite=request.headers.get("If-None-Match") != "*")
    return Response(status=201, headers=_properties(blob))


def _properties(blob: Blob) -> dict[str, str]:
    properties = {"Etag": f'"0x{blob.file[:15].upper()}"', "Last-Modified": http_date(blob.written)}
    return properties | ({"Content-MD5": blob.md5} if blob.md5 else {})


def _element(tag: str, children: dict[str, str] | dict[str, str | None]) -> ElementTree.Element:
    element = ElementTree.Element(tag)
    for child, text in children.items():
        ElementTree.SubElement(element, child).text = text
    return element


def _xml(root: ElementTree.Element, status: int = 200) -> Response:
    return Response(ElementTree.tostring(root, "utf-8", xml_declaration=True), status, mimetype="application/xml")
