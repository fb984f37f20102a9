"""The example, and the projects in ../shared/cases where that folder is present, from a first plan to no drift."""

import shutil
from collections import Counter

import pytest

from tests.support.folder import EXAMPLE, REPOSITORY
from tests.support.habits import adding_keys

CASES = REPOSITORY.parent / "shared" / "cases"
needs_cases = pytest.mark.skipif(not CASES.is_dir(), reason="needs ../shared/cases")
CREATED = {
    "library-howto": (1, 0, 2),
    "ferry-includes": (1, 3, 2),
    "garden-three-stages": (2, 1, 3),
    "museum-catalog-only": (1, 1, 0),
    "recycling-local-code": (0, 1, 1),
    "choir-registered": (0, 0, 1),
    "bakery-older-format": (1, 0, 1),
}


def copy(source, folder):
    shutil.copytree(
        source, folder.path, dirs_exist_ok=True, copy_function=shutil.copyfile, ignore=shutil.ignore_patterns(".azeval")
    )
    for path in (folder.path, *folder.path.rglob("*")):
        path.chmod(0o700)


def converge(folder):
    created = Counter(change["kind"] for change in folder.apply()["changes"] if change["action"] == "create")
    assert folder.pending() == {}
    assert folder.json("drift", "--deep")["drift"] == []
    return created["dataset"], created["evaluator"], created["eval"]


def test_the_example_converges_with_no_warning(folder, service):
    copy(EXAMPLE, folder.on(service))
    service.middleware.append(adding_keys(0, differently_each_time=False))
    assert all(converge(folder))
    assert folder.json("plan")["warnings"] == []


@needs_cases
@pytest.mark.parametrize("name", CREATED)
def test_a_case_converges(folder, service, monkeypatch, name):
    copy(CASES / name, folder.on(service))
    monkeypatch.setenv("JUDGE_DEPLOYMENT", "judge")
    monkeypatch.setenv("SORTER_AGENT", "sorter")
    if name == "choir-registered":
        folder.run("dataset", "create", "singer-requests", "--from-file", "published-elsewhere")
    if name == "bakery-older-format":
        folder.run("migrate")
    assert converge(folder) == CREATED[name]


@needs_cases
def test_the_case_with_mistakes_gets_them_all_and_sends_nothing(folder, service):
    copy(CASES / "observatory-mistakes", folder.on(service))
    assert folder.run("plan", code=1).err.count(": error: ") == 7
    assert service.requests == []
