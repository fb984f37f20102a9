"""Commands that write several files: one that fails changes nothing, and one that was killed can be run again."""

import errno
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from azeval.reconciler.authoring.config_file import EditedFiles
from azeval.reconciler.core.files import write_atomically
from azeval.schemas.errors import AzevalError
from tests.support.projects import CONFIG, MANIFEST, parsed, snapshot
from tests.support.shop import ROWS, RUBRIC

OLDER = (
    "name: live\nagent: {name: clerk, version: 3}\ntrace_days: 2\nevaluators: [fluency]\noptions: {eval_model: chat}\n"
)


@contextmanager
def killed_at(step, folder):
    """Leaves the folder as it was just before that rename or removal, with no cleanup."""
    frozen, steps = folder.path.with_name("frozen"), []

    def counted(original):
        def method(path, *arguments):
            if folder.path in (arguments[0] if arguments else path).parents:
                steps.append(path)
                if len(steps) == step:
                    shutil.copytree(folder.path, frozen)
                    raise KeyboardInterrupt
            return original(path, *arguments)

        return method

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "replace", counted(Path.replace))
        patch.setattr(Path, "unlink", counted(Path.unlink))
        yield
    shutil.rmtree(folder.path)
    frozen.rename(folder.path)
    assert not [path for path in folder.path.rglob("*") if path.suffix in (".tmp", ".lock")]


def temporaries(folder):
    return list(folder.path.rglob("*.tmp"))


@pytest.mark.parametrize(
    ("service_line", "step"),
    [("", step) for step in range(1, 5)]
    + [("    checks: {host: azure.ai.eval, $ref: ./evals/eval.yaml}\n", step) for step in range(1, 6)],
)
def test_a_killed_migrate_finishes(project, service_line, step):
    project.write("azure.yaml", MANIFEST + service_line)
    project.write("evals/eval.yaml", OLDER)
    with killed_at(step, project):
        project.run("migrate", code=130)
    project.run("migrate")
    assert {path.name for path in (project.path / "evals").iterdir()} == {
        "azure.eval.yaml",
        "azeval.yaml",
        "eval.yaml.bak",
    }
    assert parsed(project, "evals/azeval.yaml") == {"evals": {"live": {"agent_version": "3"}}}
    assert (project.pending(), temporaries(project)) == ({"eval.live": "create"}, [])


@pytest.mark.parametrize("step", range(1, 5))
def test_a_killed_generate_finishes_and_pays_once(generating, service, step):
    with killed_at(step, generating):
        generating.run("generate", "--generation-model", "writer", code=130)
    generating.run("generate", "--generation-model", "writer")
    assert len([item for item in service.writes if item.url.path.endswith("_generation_jobs")]) == 2
    assert (set(parsed(generating)), generating.pending(), temporaries(generating)) == (
        {"datasets", "evaluators"},
        {},
        [],
    )


@pytest.mark.parametrize("step", [2, 3])
def test_a_killed_import_finishes(applied, folder, service, step):
    folder.on(service)
    with killed_at(step, folder):
        folder.run("import", code=130)
    folder.run("import")
    assert (len(parsed(folder, CONFIG)["evals"]), temporaries(folder)) == (3, [])


@pytest.mark.parametrize("name", ["golden.jsonl", "tone.json"])
@pytest.mark.parametrize("failing", ["staging", "replacing"])
def test_pull_changes_every_file_or_none(applied, portal, service, monkeypatch, name, failing):
    """As with a read-only folder, or a file that another program holds open on Windows."""
    portal.publish_evaluator("tone", RUBRIC | {"pass_threshold": 0.9})
    portal.publish_rows("golden", "2.0", ROWS[:2])
    before, replace = snapshot(applied), Path.replace

    def refuse(*_, **__):
        raise PermissionError(errno.EACCES, "Permission denied")

    if failing == "replacing":
        monkeypatch.setattr(
            Path, "replace", lambda path, to: refuse() if to == applied.path / "evals" / name else replace(path, to)
        )
    else:
        opened, staged = Path.open, []

        def open_or_refuse(path, *arguments, **options):
            if "edits" in path.parts and arguments == ("w",):
                staged.append(path)
                if len(staged) == (1 if name == "golden.jsonl" else 2):
                    refuse()
            return opened(path, *arguments, **options)

        monkeypatch.setattr(Path, "open", open_or_refuse)
    service.requests.clear()
    assert f"Cannot write {Path('evals', name)}: Permission denied" in applied.run("pull", code=1).err
    assert (snapshot(applied), service.writes) == (before, [])


def test_an_edit_that_was_saved_while_pull_ran_is_kept(applied, portal, service):
    name = "evals/golden.jsonl"
    portal.publish_rows("golden", "2.0", ROWS[:2])
    edited = applied.read(name).replace("{", "{ ", 1)

    def meanwhile(request, forward):
        applied.write(name, edited)
        return forward(request)

    service.middleware.insert(0, meanwhile)
    assert applied.json("pull", code=1)["error"]["code"] == "files_changed"
    assert applied.read(name) == edited


def test_of_two_edits_to_one_config_the_second_is_refused(tmp_path):
    path, first, second = tmp_path / "azeval.yaml", EditedFiles(), EditedFiles()
    first[path].set(("a",), 1)
    second[path].set(("b",), 2)
    first.save()
    with pytest.raises(AzevalError, match="was edited while this command ran"):
        second.save()
    assert path.read_text() == "a: 1\n"


def test_a_file_on_another_disk_is_replaced_whole(tmp_path, monkeypatch):
    replace, target = Path.replace, tmp_path / "disk" / "rows.csv"

    def within_one_folder(path, to):
        if path.parent != to.parent:
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        return replace(path, to)

    monkeypatch.setattr(Path, "replace", within_one_folder)
    write_atomically(target, "old")
    target.chmod(0o640)
    mode = target.stat().st_mode
    write_atomically(target, "new")
    assert (list(target.parent.iterdir()), target.read_text(), target.stat().st_mode) == ([target], "new", mode)
