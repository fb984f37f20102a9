"""`azd install`, and what `doctor` says of the result. Here `azd` is a script that only unpacks a bundle."""

import json
import os
import subprocess
import sys

import pytest

from azeval import __version__
from tests.support.folder import REPOSITORY

UNPACKING_AZD = """\
import io, json, os, pathlib, sys, zipfile
assert sys.argv[1:3] == ["extension", "install"] and "--force" in sys.argv
bundle, home = zipfile.ZipFile(sys.argv[3]), pathlib.Path(os.environ["AZD_CONFIG_DIR"])
(extension,) = json.loads(bundle.read("registry.json"))["extensions"]
artifact = extension["versions"][0]["artifacts"][sys.platform]
zipfile.ZipFile(io.BytesIO(bundle.read(artifact["url"]))).extractall(home / "extensions")
(home / "extensions" / artifact["entryPoint"]).chmod(0o755)
installed = {extension["id"]: {"path": "extensions/" + artifact["entryPoint"]}}
(home / "config.json").write_text(json.dumps({"extension": {"installed": installed}}))
"""


@pytest.fixture
def azd_home(tmp_path, monkeypatch, finds_azd):
    if os.name == "nt":
        pytest.skip("needs a script that can be run")
    (home := tmp_path / "azd").mkdir()
    (home / "azd").write_text(f"#!{sys.executable}\n{UNPACKING_AZD}")
    (home / "azd").chmod(0o755)
    for name, value in {"PATH": home, "AZD_CONFIG_DIR": home, "PYTHONPATH": REPOSITORY}.items():
        monkeypatch.setenv(name, str(value))
    return home


def checked(project, name):
    return next(check for check in project.json("doctor", code=None)["checks"] if check["name"] == name)


def test_installing_again_repairs_a_launcher_whose_python_has_moved(project, azd_home, monkeypatch, tmp_path):
    project.run("init", "--wire", "service")
    assert checked(project, "azd extension")["fix"] == "Run `azeval azd install`."
    with monkeypatch.context() as patch:
        patch.setattr("sys.executable", str(tmp_path / "it's gone" / "python"))
        project.run("azd", "install")
    launcher = azd_home / "extensions" / "azeval-azd"
    assert "azeval azd install" in subprocess.run([launcher, "list"], capture_output=True, text=True).stderr
    assert checked(project, "azd extension")["status"] == "failed"

    manifest = project.read("azure.yaml")
    assert "requiredVersions: {extensions: {azeval: latest}}" in project.run("azd", "install").out
    assert project.read("azure.yaml") == manifest
    project.write("grpc.py", "raise SystemExit('a module of the project')")
    assert f"It starts azeval {__version__}." in checked(project, "azd extension")["detail"]
    project.write("azure.yaml", manifest + "requiredVersions: {extensions: {azure.ai.evaluations: latest}}\n")
    assert checked(project, "azd extension")["status"] == "failed"


def test_it_stops_at_microsofts_extension_and_when_azd_fails_or_is_missing(folder, azd_home):
    config = azd_home / "config.json"
    config.write_text(json.dumps({"extension": {"installed": {"azure.ai.evaluations": {"path": "x"}}}}))
    assert "`azd extension uninstall azure.ai.evaluations`" in folder.run("azd", "install", code=1).err
    assert not (azd_home / "extensions").exists()
    config.unlink()
    (azd_home / "azd").write_text("#!/bin/sh\necho ERROR: no such extension; exit 1\n")
    assert "It said: ERROR: no such extension" in folder.run("azd", "install", code=1).err
    (azd_home / "azd").unlink()
    assert folder.json("azd", "install", code=1)["error"]["code"] == "no_azd"


def test_doctor_checks_that_the_hook_can_run_and_is_seen(project, azd_home):
    project.run("init")
    assert "not on the PATH" in checked(project, "azd hook")["detail"]
    (azd_home / "azeval").symlink_to(azd_home / "azd")
    assert checked(project, "azd hook")["fix"] is None
    project.edit("azure.yaml", "interactive: true", "interactive: false")
    assert "`interactive: true`" in checked(project, "azd hook")["fix"]
