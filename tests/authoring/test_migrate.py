import pytest

from tests.support.projects import CONFIG, MANIFEST, ROWS, parsed, snapshot
from tests.support.shop import RUBRIC

HOWTO = """\
\ufeff# max_samples stays in a comment.
datasets:
  - {name: rows, source: rows.jsonl, tags: {evaluation_level: x}}   # source here is a path
evaluators:
  - name: tone
    source: tone.json
    "display_name": Tone
evals:
  - &first
    name: first
    dataset: rows
    max_samples: 1
    target: {name: clerk}
    evaluators:
      - &judged
        evaluator: tone
        initialization_parameters: {deployment_name: chat}
        data_mapping: {tool_definitions: "{{sample.tool_definitions}}"}
  - <<: *first
    name: second
    max_samples: 2
    evaluators: [*judged]
  - $ref: parts/live.yaml
    evaluation_level: turn
""".replace("\n", "\r\n")
LIVE = """\
name: live
evaluation_level: conversation
source: {type: traces, agent_name: clerk}
evaluators: [{evaluator: builtin.coherence, initialization_parameters: {model: chat}}]
"""
OLDER = """\
# Run before each release.
name: smoke
agent: {name: clerk, kind: hosted, version: 3, config: baseline}
dataset_reference: {name: rows, version: "2", local_uri: 'data\\rows'}
evaluators:
  - task_adherence   # the main one
  - {name: tone, local_uri: tone.json}
  - {name: theirs, version: 4, initialization_parameters: {threshold: 2, model: "#1"}}
options: {eval_model: chat, pass_threshold: 0.85, max_iterations: 5}
max_samples: 2
"""


def test_a_rewrite_keeps_everything_but_keys_and_plans_no_change(project):
    for name, content in {
        "azure.eval.yaml": HOWTO,
        "parts/live.yaml": LIVE,
        "rows.jsonl": ROWS,
        "tone.json": RUBRIC,
    }.items():
        project.write(f"evals/{name}", content)
    project.apply()
    files = snapshot(project)
    assert "+    maxSamples: 1" in project.run("migrate", "--dry-run").out
    assert snapshot(project) == files

    project.run("migrate")
    expected = HOWTO
    for old, new in {
        "source: rows": "file: rows",
        "display_name": "displayName",
        "max_samples:": "maxSamples:",
        "initialization_parameters": "initializationParameters",
        "data_mapping": "dataMapping",
        "evaluation_level: turn": "evaluationLevel: turn",
    }.items():
        expected = expected.replace(old, new)
    assert project.read(CONFIG) == expected
    assert "_" not in project.read("evals/parts/live.yaml")
    assert (project.pending(), project.json("migrate")["changed"]) == ({}, False)
    project.run("migrate", "--to", "howto")
    assert snapshot(project) == files


def test_a_spliced_rubric_becomes_a_source_and_keeps_its_keys(project):
    project.write(CONFIG, "evaluators:\n  - $ref: tone.json\n    name: tone\n")
    project.write("evals/tone.json", {"display_name": "Tone", "definition": RUBRIC})
    project.apply()
    assert [file["path"] for file in project.json("migrate")["files"]] == [CONFIG]
    assert (parsed(project)["evaluators"], project.pending()) == ([{"source": "tone.json", "name": "tone"}], {})


def test_the_older_format_is_converted_from_the_agents_folder(project):
    project.write("src/front/eval.yaml", OLDER)
    project.write("src/front/data/rows/all.jsonl", ROWS)
    project.write("src/front/tone.json", RUBRIC)
    notes = " ".join(project.json("migrate")["notes"])
    judged = {"initializationParameters": {"model": "chat"}}
    assert parsed(project) == {
        "datasets": [{"name": "rows", "file": "../src/front/data/rows/all.jsonl"}],
        "evaluators": [{"name": "tone", "source": "../src/front/tone.json"}, {"name": "theirs", "version": "4"}],
        "evals": [
            {
                "name": "smoke",
                "dataset": "rows",
                "maxSamples": 2,
                "evaluators": [
                    {"evaluator": "builtin.task_adherence", **judged},
                    {"evaluator": "tone", **judged},
                    {"evaluator": "theirs", "initializationParameters": {"threshold": 2, "model": "#1"}},
                ],
                "target": {"type": "agent", "name": "clerk"},
            }
        ],
    }
    assert project.read(CONFIG).startswith("# Run before each release.\n# the main one\ndatasets:")
    assert parsed(project, "evals/azeval.yaml") == {"evals": {"smoke": {"agent_version": "3"}}}
    assert all(said in notes for said in ("--fail-on pass-rate=0.85", "`options.max_iterations`", "`agent.config`"))
    assert (project.json("validate")["warnings"], project.read("src/front/eval.yaml")) == ([], OLDER)
    assert not project.json("migrate", "--path", "src/front/eval.yaml")["changed"]


def test_an_older_file_beside_the_new_one_is_set_aside_and_its_service_follows(project):
    older = (
        "name: live\nagent: {name: clerk}\ntrace_days: 2\nevaluators: [builtin.fluency]\noptions: {eval_model: chat}\n"
    )
    project.write("azure.yaml", MANIFEST + "    checks: {host: azure.ai.eval, $ref: ./evals/eval.yaml}\n")
    project.write("evals/eval.yaml", older)
    assert "azeval migrate" in project.run("init", code=1).err
    project.run("migrate", "--to", "howto")
    assert parsed(project)["evals"][0]["source"] == {"type": "traces", "agent_name": "clerk", "lookback_hours": 48}
    assert (project.read("evals/eval.yaml.bak"), project.pending()) == (older, {"eval.live": "create"})


def test_the_cap_on_rows_is_kept_from_options_too(project):
    project.write("evals/eval.yaml", "agent: clerk\ndataset: rows\nevaluators: [f1_score]\noptions: {max_samples: 7}\n")
    assert "Left out" not in project.run("migrate").out
    assert parsed(project)["evals"][0]["maxSamples"] == 7


def test_one_key_in_two_formats_is_refused(project):
    project.write(CONFIG, text := "evals: [{name: a, max_samples: 1, maxSamples: 2}]\n")
    assert "two formats" in project.run("migrate", code=1).err
    assert project.read(CONFIG) == text


@pytest.mark.parametrize(("agent_folder", "written"), [(".", "evals/rows/shop.jsonl"), ("src", "../evals/rows")])
def test_a_path_is_relative_to_the_agents_project_folder(project, agent_folder, written):
    project.edit("azure.yaml", "src/front", agent_folder)
    project.write("evals/rows/shop.jsonl", ROWS)
    older = f"name: shop\nagent: {{name: clerk}}\ndataset: {{name: shop, local_uri: {written}, split: test}}\n"
    project.write("evals/eval.yaml", older + "evaluators: [relevance]\noptions: {eval_model: chat}\n")
    assert "`dataset.split`" in " ".join(project.json("migrate")["notes"])
    assert parsed(project)["datasets"] == [{"name": "shop", "file": "./rows/shop.jsonl"}]
    assert project.pending() == {"dataset.shop": "create", "eval.shop": "create"}


def test_a_missing_file_that_nothing_replaces_keeps_its_path(project):
    project.write("src/front/eval.yaml", "agent: clerk\ndataset_file: rows.jsonl\nevaluators: [relevance]\n")
    assert "does not exist" in project.run("migrate").out
    assert parsed(project)["datasets"] == [{"name": "rows", "file": "../src/front/rows.jsonl"}]
