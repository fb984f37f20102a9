import base64
import hashlib
from xml.etree import ElementTree

import pytest

from tests.providers.local.api import BLOCK_BLOB, EVALS, ok, refusal

VERSION = "/datasets/golden/versions/1.0"


def md5(content):
    return base64.b64encode(hashlib.md5(content).digest()).decode()


def test_project_routes_want_a_token_and_the_right_api_version(api):
    token = {"Authorization": "Bearer x"}
    assert api("GET", "/datasets", headers={"Authorization": "Bearer"}).status_code == 401
    assert api.http.get(f"{api.endpoint}/datasets", headers=token).status_code == 400
    assert api.http.get(f"{api.endpoint}{EVALS}?api-version=v1", headers=token).status_code == 400


def test_any_project_name_reaches_the_same_data(api):
    dataset = api.upload()
    api.endpoint = api.endpoint.removesuffix("local") + "other"
    assert api.get(VERSION) == dataset


def test_lists_lag_behind_point_reads(open_project, clock):
    api = open_project(lag_ms=1500)
    dataset = api.upload(tags={"k": "v"})
    assert api.get(VERSION) == dataset
    assert api.linked("/datasets") == api.linked("/datasets/golden/versions") == []
    clock.now += 1.5
    assert api.linked("/datasets") == api.linked("/datasets/golden/versions") == [dataset]


def test_pages_cover_everything_and_latest_means_last_registered(open_project):
    api = open_project(page_size=2)
    for name, version in [("a", "1"), ("b", "9"), ("b", "10"), ("b", "2"), ("c", "1"), ("d", "1")]:
        api.upload(name=name, version=version)
    assert len(api.get("/datasets")["value"]) == 2
    assert [each["name"] + each["version"] for each in api.linked("/datasets")] == ["d1", "c1", "b2", "a1"]
    assert [each["version"] for each in api.linked("/datasets/b/versions")] == ["9", "2", "10"]


def test_an_upload_is_handed_out_again_until_it_is_registered(api):
    assert api.container() == api.container()
    api.upload()
    response = api("POST", f"{VERSION}/startPendingUpload", {})
    assert response.status_code == 409
    assert "TemporaryDataReferencesForExistingAsset" in response.text


def test_patch_merges_tags_put_replaces_them_and_both_ignore_a_new_uri(api):
    uri = api.upload(tags={"a": "1", "b": "2"}, description="Rows")["dataUri"]
    body = {"type": "uri_file", "dataUri": uri + "x"}
    patched = ok(api("PATCH", VERSION, body | {"tags": {"a": None, "c": "3"}}))
    assert (patched["tags"], patched["description"], patched["dataUri"]) == ({"b": "2", "c": "3"}, "Rows", uri)
    assert ok(api("PUT", VERSION, body | {"tags": {"d": "4"}}))["tags"] == {"d": "4"}
    assert "16" in refusal(api("PATCH", VERSION, body | {"tags": {str(n): "" for n in range(16)}}))


@pytest.mark.parametrize("path", ["a b/versions/1", "é/versions/1", "日本/versions/1", f"a/versions/{'1' * 51}"])
def test_bad_names_and_versions_are_refused(api, path):
    assert "letters" in refusal(api("POST", f"/datasets/{path}/startPendingUpload", {}))


def test_delete_takes_the_bytes_and_returns_204_for_anything(api, folder):
    api.upload()
    address = api.read_address()
    assert [api("DELETE", VERSION).status_code for _ in range(2)] == [204, 204]
    assert api("GET", VERSION).status_code == api.http.get(address).status_code == 404
    assert list((folder / "blobs").iterdir()) == []


def test_a_blob_is_read_only_with_its_own_unexpired_sas(open_project, clock):
    api = open_project(sas_names_blob=True)
    uri = api.upload(b"not even JSON")["dataUri"]
    other = api.upload(name="other")["dataUri"]
    address = api.read_address()
    sas = address.partition("?")[2]
    assert address.startswith("http://blobs.azeval.invalid/")
    assert api.http.get(address).content == b"not even JSON"
    assert api.http.get(uri).status_code == 401
    assert api.http.get(address, headers={"Authorization": "Bearer x"}).status_code == 403
    assert api.http.get(f"{other}?{sas}").status_code == 403
    assert api.http.put(address, content=b"x", headers=BLOCK_BLOB).status_code == 403
    assert api.http.get(f"{address}&restype=container&comp=list").status_code == 409
    clock.now += 3601
    assert ElementTree.fromstring(api.http.get(address).content).findtext("Code") == "AuthenticationFailed"


def test_head_ranges_and_conditions(api):
    container, sas = api.container()
    address = f"{container}/a%2F..%2F..%2Fé 日.jsonl?{sas}"
    only_new = BLOCK_BLOB | {"If-None-Match": "*"}
    assert api.http.put(address, content=b"first", headers=BLOCK_BLOB | {"Content-MD5": md5(b"x")}).status_code == 400
    assert api.http.put(address, content=b"first", headers=only_new).status_code == 201
    assert api.http.put(address, content=b"second", headers=only_new).status_code == 409
    head = api.http.head(address).headers
    assert (head["Content-Length"], head["Content-MD5"]) == ("5", md5(b"first"))
    assert api.http.get(address, headers={"If-None-Match": head["ETag"]}).status_code == 304
    assert api.http.get(address, headers={"x-ms-range": "bytes=1-2"}).content == b"ir"


@pytest.mark.parametrize("declared", [{}, {"x-ms-blob-content-md5": md5(b"twoone")}])
def test_blocks_join_in_listed_order_and_have_an_md5_only_if_given(api, folder, declared):
    container, sas = api.container()
    address = f"{container}/big.jsonl?{sas}"
    for block, content in {"YQ==": b"one", "Yg==": b"two", "Yw==": b"unused"}.items():
        assert api.http.put(f"{address}&comp=block&blockid={block}", content=content).status_code == 201
    commit = f"{address}&comp=blocklist"
    assert api.http.put(commit, content="<BlockList><Latest>ZA==</Latest></BlockList>").status_code == 400
    listed = "<BlockList><Latest>Yg==</Latest><Latest>YQ==</Latest></BlockList>"
    assert api.http.put(commit, content=listed, headers=declared).status_code == 201
    response = api.http.get(address)
    assert (response.content, response.headers.get("Content-MD5")) == (b"twoone", declared.get("x-ms-blob-content-md5"))
    assert len(list((folder / "blobs").iterdir())) == 1


def test_a_container_is_listed_by_marker_and_cannot_be_downloaded(open_project):
    api = open_project(page_size=2)
    container, sas = api.container()
    for name in "cab":
        api.http.put(f"{container}/{name}?{sas}", content=b"x", headers=BLOCK_BLOB)
    assert api.http.get(f"{container}?{sas}").status_code == 409
    pages, marker = [], ""
    for _ in range(2):
        page = ElementTree.fromstring(
            api.http.get(f"{container}?{sas}&restype=container&comp=list&marker={marker}").content
        )
        pages.append([name.text for name in page.iterfind("Blobs/Blob/Name")])
        marker = page.findtext("NextMarker")
    assert (pages, marker) == ([["a", "b"], ["c"]], "")
