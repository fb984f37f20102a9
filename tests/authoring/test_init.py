import io

import openpyxl
import pytest

from tests.support.projects import CONFIG, MANIFEST, ROWS, only_gained_lines, parsed, snapshot

JUDGED = {"evaluator": "builtin.task_adherence", "initializationParameters": {"model": "chat"}}
SECOND_AGENT = "    back:\n        host: azure.ai.agent\n"


def test_a_dataset_eval_has_the_howtos_shape_and_calls_no_service(project, service):
    project.on(service).write("data/Shop questions.jsonl", ROWS)
    result = project.json("init", "--dataset", "data/Shop questions.jsonl")
    assert parsed(project) == {
        "datasets": [{"name": "Shop-questions", "file": "../data/Shop questions.jsonl"}],
        "evals": [
            {
                "name": "clerk-eval",
                "description": "Basic quality evaluation for clerk",
                "dataset": "Shop-questions",
                "evaluationLevel": "turn",
                "evaluators": [JUDGED],
                "target": {"type": "agent", "name": "clerk"},
            }
        ],
    }
    assert service.requests == []
    azd_keys = "eval evalConfig service datasetsDir evaluatorsDir rootConfig target source judgeModel evaluators"
    assert set(azd_keys.split()) <= result.keys()
    assert result["next"][0].startswith("azeval generate --target clerk --evaluator --evaluator-name clerk-quality")
    assert project.pending() == {"dataset.Shop-questions": "create", "eval.clerk-eval": "create"}


def test_traces_are_the_default_with_application_insights(project):
    project.write(".azure/config.json", {"defaultEnvironment": "dev"})
    project.write(".azure/dev/.env", 'APPLICATIONINSIGHTS_CONNECTION_STRING="x"\n')
    project.run("init")
    (entry,) = parsed(project)["evals"]
    assert entry["source"] == {"type": "traces", "agentName": "clerk", "maxTraces": 20}
    assert (entry["name"], "target" in entry) == ("clerk-trace-eval", False)


@pytest.mark.parametrize("flags", [[], ["--conversation-mode", "simulation"]])
def test_an_eval_whose_rows_are_still_to_be_generated_deploys_but_does_not_run(project, flags):
    project.run("init", *flags)
    assert parsed(project).keys() == {"evals"}
    assert "has no rows, so it cannot run" in project.run("apply", "--auto-approve").out
    assert "has no rows" in project.run("run", "start", code=1).err


def test_it_says_how_to_generate_what_is_missing(project):
    result = project.run("init")
    assert "azeval generate --target clerk --dataset-name clerk-dataset --evaluator-name clerk-quality" in result.out


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--source", "traces", "--trace-days", "7", "--judge-model", "4.10", "--wire", "service"],
        ["--dataset", "rows.jsonl", "--evaluator", "builtin.coherence, tone", "--evaluator", "builtin.fluency"],
        ["--conversation-mode", "simulation", "--max-turns", "4", "--path", "other checks"],
        ["--dataset", "rows.jsonl", "--evaluation-level", "conversation", "--name", "a: #b"],
    ],
)
def test_running_it_twice_changes_nothing(project, flags):
    project.write("rows.jsonl", ROWS)
    first = project.json("init", *flags)
    files = snapshot(project)
    assert (first["status"], first["wire"] == "none") == ("added", False)
    assert project.json("init", *flags)["status"] == project.json("init", *flags, "--force")["status"] == "unchanged"
    assert snapshot(project) == files


def test_an_edited_eval_is_kept_and_only_force_replaces_it(project):
    project.run("init", "--source", "traces")
    project.edit(CONFIG, "maxTraces: 20", "maxTraces: 99  # a busy shop")
    assert project.json("init", "--source", "traces")["written"] == []
    assert project.json("init", "--max-traces", "5", code=1)["error"]["code"] == "eval_exists"
    project.run("init", "--max-traces", "5", "--force")
    assert "maxTraces: 5  # a busy shop" in project.read(CONFIG)


def test_files_saved_on_windows_only_gain_lines_in_their_own_dialect(project):
    config = "\ufeff# Ours.\nevals:\n- name: old   # first\n  evaluationLevel: turn\n"
    config += "  evaluators:\n  - evaluator: builtin.fluency\n# End.\n"
    before = {"azure.yaml": "\ufeff" + MANIFEST.replace("\n", "\r\n"), CONFIG: config.replace("\n", "\r\n")}
    for name, text in before.items():
        project.write(name, text)
    project.write("rows.jsonl", ROWS)
    project.run("init", "--dataset", "rows.jsonl")
    for name, text in before.items():
        after = project.read(name)
        assert only_gained_lines(text, after)
        assert after.count("\n") == after.count("\r\n") > text.count("\n")
    assert "datasets:\r\n- name: rows\r\n  file: ../rows.jsonl\r\nevals:" in project.read(CONFIG)
    assert "initializationParameters" in parsed(project)["evals"][1]["evaluators"][0]


def test_a_list_that_is_included_or_inline_grows_where_it_is(project):
    project.write(CONFIG, "$ref: ../shared/all.yaml\n")
    project.write("shared/all.yaml", "evals: []\n")
    project.write("shared/rows.jsonl", ROWS)
    project.run("init", "--dataset", "shared/rows.jsonl", "--wire", "none")
    assert parsed(project, "shared/all.yaml")["datasets"] == [{"name": "rows", "file": "./rows.jsonl"}]
    assert (project.json("validate")["evals"], project.read(CONFIG)) == (["clerk-eval"], "$ref: ../shared/all.yaml\n")

    project.write("azure.yaml", MANIFEST + "    checks:\n        host: azure.ai.eval\n        evals: []\n")
    project.run("init", "--source", "traces")
    assert parsed(project, "azure.yaml")["services"]["checks"]["evals"][0]["name"] == "clerk-trace-eval"


@pytest.mark.parametrize(
    ("manifest", "flags", "said"),
    [
        ("name: shop\n", [], "--target"),
        (MANIFEST + SECOND_AGENT, [], "`clerk` or `back`"),
        ("name: shop\n", ["--target", "x"], "--judge-model"),
        (MANIFEST.replace("text-embedding-3-small", "gpt-5"), [], "`chat` or `search`"),
        (MANIFEST, ["--source", "traces", "--dataset", "x"], "--dataset cannot be used"),
        (MANIFEST, ["--source", "dataset", "--max-traces", "0"], "--max-traces is for"),
        (MANIFEST, ["--max-turns", "3"], "needs --conversation-mode simulation"),
        (MANIFEST, ["--conversation-mode", "static", "--target", "clerk"], "call no agent"),
        (MANIFEST, ["--dataset", "missing.jsonl"], "no file `missing.jsonl`"),
        (MANIFEST, ["--dataset", "bad.jsonl"], "bad.jsonl:2"),
        (MANIFEST, ["--judge-model", "a\tb"], "1 to 255"),
        (MANIFEST, ["--evaluator", "a b"], "cannot name"),
        (MANIFEST, ["--evaluator", "../x"], "no file `../x`"),
        (MANIFEST, ["--evaluator", "./bad.jsonl"], "bad.jsonl"),
        (MANIFEST + "hooks: nonsense\n", [], "cannot edit `hooks.postdeploy`"),
        ("name: [\n", [], "azure.yaml:"),
    ],
)
def test_a_refusal_says_why_and_writes_nothing(folder, manifest, flags, said):
    folder.write("azure.yaml", manifest)
    folder.write("bad.jsonl", '{"query": "a"}\n{oops}\n')
    files = snapshot(folder)
    assert said in folder.run("init", *flags, code=1).err
    assert snapshot(folder) == files


def test_it_works_without_an_azd_project_and_points_out_typos(folder, monkeypatch):
    monkeypatch.setenv("AZURE_AI_MODEL_DEPLOYMENT_NAME", "from-env")
    folder.write("rows.jsonl", [{"question": "Open?"}])
    result = folder.run(
        "init", "--target", "bot", "--dataset", "rows.jsonl", "--evaluator", "builtin.coherance,fluency"
    )
    for said in ("nothing was wired", "`builtin.coherence`?", "`builtin.fluency`", "No row has a `query`", "from-env"):
        assert said in result.out


@pytest.mark.parametrize("reference", ["facts", "evals/evaluators/facts.json"])
def test_a_code_evaluator_needs_no_judge(folder, reference):
    code = {
        "type": "code",
        "code_text": "def grade(sample, item):\n    return 1\n",
        "metrics": {"m": {"type": "boolean"}},
    }
    folder.write("evals/evaluators/facts.json", code)
    words = ("init", "--target", "bot", "--evaluator", reference)
    assert (folder.json(*words)["judgeModel"], folder.json(*words)["status"]) == (None, "unchanged")
    assert parsed(folder)["evaluators"] == [{"name": "facts", "source": "./evaluators/facts.json"}]
    folder.run(*words, "--evaluator", "builtin.task_adherence", "--judge-model", "chat", "--force")
    assert parsed(folder)["evals"][0]["evaluators"] == [JUDGED | {"evaluator": "facts"}, JUDGED]


def test_a_code_evaluator_gets_the_deployment_that_foundry_requires(project):
    project.write("rows.jsonl", ROWS)
    project.write("facts.py", "def grade(sample, item):\n    return 1\n")
    assert project.json("init", "--dataset", "rows.jsonl", "--evaluator", "facts.py")["judgeModel"] is None
    assert project.json("plan")["warnings"] == []


def test_rows_inside_item_are_unwrapped_without_asking(project):
    project.write("rows.jsonl", [{"item": row} for row in ROWS])
    result = project.json(*OWN_ROWS, "rows.jsonl")
    assert (result["diagnostics"], "`unwrap`" in result["notes"][0]) == ([], True)
    assert project.pending() == {"dataset.rows": "create", "eval.clerk-eval": "create"}


def test_an_eval_of_rows_is_gated_unless_it_has_gates(project):
    project.run("init", "--source", "traces")
    project.run("init", "--source", "dataset")
    assert parsed(project, "evals/azeval.yaml")["evals"] == {"clerk-eval": {"fail_on": ["regression"]}}
    project.edit("evals/azeval.yaml", "regression", "any-failure")
    project.run("init", "--source", "dataset", "--force")
    assert parsed(project, "evals/azeval.yaml")["evals"] == {"clerk-eval": {"fail_on": ["any-failure"]}}


def test_an_item_that_is_text_is_not_unwrapped(project):
    project.write("rows.jsonl", [{"item": "helmet"}])
    assert "Fix the errors above." in project.run(*OWN_ROWS, "rows.jsonl").out
    assert "datasets" not in parsed(project, "evals/azeval.yaml")


def test_a_prompt_on_a_sheet_is_led_to_one_setting_and_to_the_new_names(folder):
    folder.write("evals/sheet.csv", "Question,Answer\nOpen?,Yes\n")
    folder.write("evals/tone.md", "Rate this.\n{{query}}\n{{response}}\n")
    criterion = {"evaluator": "tone", "initializationParameters": {"model": "chat"}}
    config = {
        "datasets": [{"name": "sheet", "file": "sheet.csv"}],
        "evaluators": [{"name": "tone", "source": "tone.md"}],
        "evals": [{"name": "check", "dataset": "sheet", "evaluators": [criterion]}],
    }
    folder.write(CONFIG, config)
    (fix,) = {item["fix"] for item in folder.json("validate", code=1)["error"]["diagnostics"]}
    folder.write("evals/azeval.yaml", fix.partition("azeval.yaml: ")[2])
    assert "+ prompt_text:\n          + Rate this.\n          + {{query}}\n" in folder.run("plan").out
    assert "Did you mean `tone`?" in folder.run("evaluator", "try", "evals/tone.md", code=1).err
    folder.edit("evals/tone.md", "{{query}}", "{{Question}}")
    assert "renames that column. Write `query`." in folder.run("validate", code=1).err


def answering(monkeypatch, *answers):
    """Acts as a terminal on which these are typed. An empty one is Enter."""
    monkeypatch.setattr("azeval.reconciler.cli.session.CliSession.interactive", True)
    monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{answer}\n" for answer in answers)))


SHEET = "No.,Question,Expected Answer\r\n1,When do you open?,At nine.\r\n"
OWN_ROWS = ("init", "--evaluator", "builtin.similarity", "--dataset")


def test_missing_columns_are_offered_on_a_terminal(project, monkeypatch):
    project.write("sheet.csv", SHEET)
    answering(monkeypatch, "", "")
    assert "Error" not in project.run(*OWN_ROWS, "sheet.csv").out
    columns = {"query": "Question", "ground_truth": "Expected Answer"}
    assert parsed(project, "evals/azeval.yaml")["datasets"] == {"sheet": {"columns": columns}}
    assert project.pending() == {"dataset.sheet": "create", "eval.clerk-eval": "create"}


def test_without_a_terminal_the_setting_is_printed_and_not_guessed(project):
    project.write("sheet.csv", SHEET)
    note = project.json(*OWN_ROWS, "sheet.csv")["notes"][0]
    assert "datasets" not in parsed(project, "evals/azeval.yaml")
    project.write("evals/azeval.yaml", note.partition("azeval.yaml: ")[2])
    assert project.json(*OWN_ROWS, "sheet.csv")["diagnostics"] == []
    assert project.pending() == {"dataset.sheet": "create", "eval.clerk-eval": "create"}


@pytest.mark.parametrize(
    ("name", "content", "answers"),
    [
        ("rows.yaml", "- query: When do you open?\n  ground_truth: At nine.\n", []),
        ("rows.json", {"rows": ROWS}, []),
        ("rows.jsonl", [{"item": {"input": "When do you open?", "ground_truth": "At nine."}}], [""]),
        ("rows.xlsx", None, ["2"]),
    ],
)
def test_every_format_of_rows_is_taken(project, service, portal, monkeypatch, name, content, answers):
    if content:
        project.write(name, content)
    else:
        workbook = openpyxl.Workbook()
        workbook.active.append(["Read me"])
        workbook.active.append(["Ask the front desk."])
        sheet = workbook.create_sheet("Cases")
        sheet.append(list(ROWS[0]))
        sheet.append(list(ROWS[0].values()))
        workbook.save(project.path / name)
    answering(monkeypatch, *answers)
    project.on(service).run(*OWN_ROWS, name)
    project.apply()
    assert portal.rows("rows", "1.0") == ROWS
    assert project.json("dataset", "update", "rows", "--from-file", name)["status"] == "unchanged"


def test_with_no_azure_yaml_it_names_an_owner_so_that_previews_work(folder):
    folder.write("rows.csv", "query,response,ground_truth\nOpen?,Yes,Yes\n")
    folder.run("init", "--target", "clerk", "--dataset", "rows.csv", "--evaluator", "builtin.f1_score")
    assert folder.json("plan", "--preview", "pr-1")["owner"].startswith("work-")
