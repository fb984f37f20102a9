"""Blob requests against Microsoft's storage emulator, which shares no code with the local project."""

import base64
import hashlib
import io
import os
import re
import shutil
import subprocess
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from azeval.providers.connect import Wiring, connect
from azeval.providers.endpoint import parse_endpoint
from azeval.providers.foundry.blobs import BLOCK_BYTES, Blobs, in_container
from azeval.providers.foundry.errors import ServiceError
from azeval.schemas.local import LocalSettings

AZURITE = shutil.which("azurite-blob")
KEY = base64.b64encode(b"only for this test").decode()

pytestmark = pytest.mark.skipif(
    not AZURITE and not os.environ.get("AZEVAL_REQUIRE_AZURITE"), reason="needs Azurite: npm install -g azurite"
)


@pytest.fixture
def container(tmp_path):
    """The SDK's client for a new container, and a SAS for it."""
    from azure.storage.blob import ContainerClient, generate_container_sas

    flags = "--blobHost 127.0.0.1 --blobPort 0 --inMemoryPersistence --silent --disableTelemetry --skipApiVersionCheck"
    environment = {**os.environ, "AZURITE_ACCOUNTS": f"account:{KEY}"}
    with subprocess.Popen(
        [AZURITE, *flags.split()], cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            origin = next(match[1] for line in server.stdout if (match := re.search(r"listens on (\S+)", line)))
            client = ContainerClient(f"{origin}/account", "rows", {"account_name": "account", "account_key": KEY})
            client.create_container()
            expiry = datetime.now(UTC) + timedelta(hours=1)
            sas = generate_container_sas("account", "rows", KEY, permission="rwl", expiry=expiry)
            yield client, httpx.URL(f"{client.url}?{sas}")
        finally:
            server.kill()


def test_upload_download_and_list(container, tmp_path):
    sdk, sas = container
    endpoint = parse_endpoint("http://127.0.0.1:9/api/projects/unused", "the test", tmp_path)
    blobs = Blobs(connect(endpoint, {}, LocalSettings(), Wiring()).transport)
    line = '{"query": "Größe?"}'.encode().ljust(1023) + b"\n"
    for name, lines, blocks in (("one piece é.jsonl", 3, 0), ("blocks.jsonl", 2 * BLOCK_BYTES // 1024 + 1, 3)):
        blobs.upload(in_container(sas, name), [line] * lines)
        stored = sdk.get_blob_client(name)
        assert stored.download_blob().readall() == line * lines
        assert len(stored.get_block_list()[0]) == blocks
        assert stored.get_blob_properties().content_settings.content_md5 == hashlib.md5(line * lines).digest()
        blobs.download(in_container(sas, name), sink := io.BytesIO())
        assert sink.getvalue() == line * lines
    assert blobs.names(sas.copy_add_param("maxresults", "1")) == ["blocks.jsonl", "one piece é.jsonl"]

    with pytest.raises(ServiceError) as refused:
        blobs.download(in_container(sas.copy_set_param("sig", "forged"), "blocks.jsonl"), io.BytesIO())
    assert (refused.value.status, "forged" in refused.value.message) == (403, False)
