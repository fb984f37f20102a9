"""The folder and the server: restarts, moves, concurrent processes and who may call."""

import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from pydantic import ValidationError

from azeval.providers.local.options import Options
from azeval.providers.local.store import Store, StoreError
from azeval.schemas.local import LocalSettings
from tests.providers.local.api import EVALS, Api, served

_OPEN_ON_CUE = """
import sys
from pathlib import Path
from azeval.providers.local.store import Store
for line in sys.stdin:
    print(Store(Path(line.strip())).signing_key.hex(), flush=True)
"""


def test_a_new_folder_hides_itself_but_not_other_files(tmp_path):
    Store(tmp_path / "new")
    assert (tmp_path / "new/.gitignore").read_text() == "*\n"
    Store(tmp_path)
    assert (tmp_path / ".gitignore").read_text().split() == ["/project.db*", "/blobs/", "/work/"]


@pytest.mark.parametrize(("pragma", "message"), [("user_version = 99", "Upgrade"), ("application_id = 1", "another")])
def test_a_database_that_is_not_ours_to_read_is_refused(api, open_project, folder, pragma, message):
    with closing(sqlite3.connect(folder / "project.db")) as database:
        database.execute(f"PRAGMA {pragma}")
    with pytest.raises(StoreError, match=message):
        open_project()


def test_an_unusable_folder_is_refused_and_left_alone(tmp_path):
    (tmp_path / "project.db").write_text("notes " * 100)
    with pytest.raises(StoreError, match="not a database"):
        Store(tmp_path)
    with pytest.raises(StoreError, match="Cannot open"):
        Store(tmp_path / "project.db" / "inside")
    assert (tmp_path / "project.db").read_text() == "notes " * 100


def test_processes_that_create_one_folder_at_once_agree(tmp_path):
    command, pipes = [sys.executable, "-c", _OPEN_ON_CUE], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with ExitStack() as stack:
        processes = [
            stack.enter_context(subprocess.Popen(command, text=True, cwd=Path(__file__).parents[3], **pipes))
            for _ in range(3)
        ]
        for attempt in range(15):
            for process in processes:
                print(tmp_path / str(attempt), file=process.stdin, flush=True)
            assert {process.stdout.readline() for process in processes} == {
                Store(tmp_path / str(attempt)).signing_key.hex() + "\n"
            }
            assert (tmp_path / str(attempt) / ".gitignore").read_text() == "*\n"


def test_one_folder_works_embedded_served_killed_and_moved(api, folder, tmp_path):
    api.upload(b"rows")
    with served(folder) as (process, endpoint):
        remote = Api(endpoint)
        blob_origin = endpoint.replace("127.0.0.1", "localhost").partition("/api/")[0]
        assert remote.linked("/datasets")[0]["dataUri"].startswith(blob_origin)
        assert remote.http.get(remote.read_address()).content == b"rows"
        with ThreadPoolExecutor(8) as pool:
            versions = list(pool.map(lambda writer: int(writer.publish()["version"]), [api, remote] * 20))
        assert sorted(versions) == list(range(1, 41))
        remote.upload(b"more", version="2.0")
        process.kill()
    moved = Api.embedded(Path(shutil.copytree(folder, tmp_path / "elsewhere")), Options())
    assert moved.http.get(moved.read_address(version="2.0")).content == b"more"
    assert moved.linked("/datasets")[0]["dataUri"].startswith("http://blobs.azeval.invalid/")
    assert len(moved.linked("/evaluators/tone/versions")) == 40


def test_the_served_endpoint_holds_a_secret_that_stays_private(folder, shop):
    with served(folder) as (_, endpoint):
        base, _, secret = endpoint.rpartition("-")
        for other in (base, f"{base}-{'0' * 32}", f"{endpoint}x"):
            assert Api(other)("GET", EVALS).status_code == 403
        shop.endpoint, shop.wiring = base, None
        assert "the whole endpoint" in shop.run("plan", code=1).err
        shop.endpoint = endpoint
        document = shop.run("plan", "--out", "saved.json", "--debug", "-o", "json")
        assert secret not in shop.read("saved.json") + document.json["project"]
        assert not [line for line in document.err.splitlines() if secret in line and "azeval " not in line]
        shop.run("apply", "saved.json")
    assert Store(folder).endpoint_secret() == secret
    if os.name != "nt":
        assert {file.stat().st_mode & 0o077 for file in folder.glob("project.db*")} == {0}
        (folder / "project.db.secret").chmod(0o644)
        assert Store(folder).endpoint_secret() != secret


def test_the_server_refuses_web_pages_and_stops_cleanly(folder):
    with served(folder) as (process, endpoint):
        api = Api(endpoint)
        assert api("GET", EVALS, headers={"Sec-Fetch-Site": "none"}).status_code == 200
        for headers in (
            {"Host": "site.invalid"},
            {"Host": "localhost.site.invalid"},
            {"Origin": "null"},
            {"Sec-Fetch-Site": "cross-site"},
        ):
            assert api("GET", EVALS, headers=headers).status_code == 403
        process.terminate()
        assert process.wait() == 0 or os.name == "nt"


@pytest.mark.parametrize(
    "settings",
    [
        {"agent": "localhost:8088/responses"},
        {"agents": {"bot": "http://me:secret@localhost/responses"}},
        {"model": {"endpoint": "http://localhost:port/v1"}},
        {"model": {"endpoint": "http://localhost/v1", "api_key_env": "sk-the-key-itself"}},
        {"model": {"endpoint": "http://localhost/v1", "api_key": "x"}},
        {"code_timeout_seconds": 0},
        {"agents": {"bot:latest": "http://localhost/responses"}},
    ],
)
def test_mistaken_settings_are_refused(settings):
    with pytest.raises(ValidationError):
        LocalSettings.model_validate(settings)
