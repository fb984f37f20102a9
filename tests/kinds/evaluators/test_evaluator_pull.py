"""`pull` writes back to the file that holds an evaluator's code or prompt."""

import pytest

from tests.kinds.evaluators.test_evaluator_files import CODE, CONFIG, PROMPT, declare, with_source


@pytest.fixture
def work(folder, service):
    return folder.on(service)


def publish_edited(work, portal, edit):
    """Applies the files, and then publishes an edited version as a colleague in the portal would."""
    work.apply()
    definition = portal.versions("evaluator", "own")[-1]["definition"]
    portal.publish_evaluator("own", definition | edit(definition))


def assert_pulled(work, portal):
    work.run("pull")
    assert "evaluator.own" not in work.pending()
    work.apply()
    assert len(portal.versions("evaluator", "own")) == 2
    work.run("drift")


@pytest.mark.parametrize("ending", ["", "\n", "\r\n\r\n"])
def test_code_keeps_the_files_line_ends(work, portal, ending):
    with_source(work, "a.py", "\ufeff" + CODE.replace("\n", "\r\n"))
    config = work.read(CONFIG)
    publish_edited(work, portal, lambda _: {"code_text": CODE.replace("30", "60").rstrip() + ending})
    assert_pulled(work, portal)
    assert work.read("evals/a.py") == "\ufeff" + CODE.replace("30", "60").replace("\n", "\r\n")
    assert work.read(CONFIG) == config


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "---\nthreshold: 4\n---\n"),
        ("---\n# Ours.\nthreshold: 2\nname: Tone\n---\n\n", "---\n# Ours.\nthreshold: 4\nname: Tone\n---\n\n"),
    ],
)
def test_a_prompt_keeps_its_settings_and_not_the_added_instruction(work, portal, before, after):
    with_source(work, "a.md", before + PROMPT)

    def edit(definition):
        metrics = {"result": definition["metrics"]["result"] | {"threshold": 4}}
        return {"prompt_text": definition["prompt_text"].replace("tone", "warmth").rstrip(), "metrics": metrics}

    publish_edited(work, portal, edit)
    work.run("pull")
    assert work.read("evals/a.md") == after + PROMPT.replace("tone", "warmth")
    work.apply()
    assert len(portal.versions("evaluator", "own")) == 2


def test_included_text_and_its_definition_are_both_written(work, portal):
    work.write("evals/a.py", CODE)
    declare(work, {"definition": {"type": "code", "code_text": {"$ref": "a.py"}}})
    edited = {"code_text": CODE.replace("30", "60"), "metrics": {"result": {"type": "boolean"}}}
    publish_edited(work, portal, lambda _: edited)
    assert_pulled(work, portal)
    assert work.read("evals/a.py") == edited["code_text"]
    assert "$ref" in work.read(CONFIG) and "boolean" in work.read(CONFIG) and "grade" not in work.read(CONFIG)


@pytest.mark.parametrize(
    "edit",
    [
        {"code_text": CODE + "# More.\n", "metrics": {"words": {"type": "ordinal", "min_value": 0, "max_value": 9}}},
        {"type": "prompt", "prompt_text": PROMPT},
    ],
)
def test_what_a_source_file_cannot_hold_is_refused(work, portal, edit):
    with_source(work, "a.py", CODE)
    publish_edited(work, portal, lambda _: edit)
    error = work.json("pull", code=1)["error"]
    assert error["code"] == "cannot_pull" and "evaluator download own" in error["suggestion"]
    assert work.read("evals/a.py") == CODE
