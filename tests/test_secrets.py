"""A secret is planted in each place that can hold one. No command may print it or write it, or get a plan wrong."""

import json

import httpx
import pytest

from azeval.schemas.local import LocalSettings
from azeval.schemas.secrets import secrets_in
from tests.support.commands import every_command
from tests.support.folder import Folder
from tests.support.shop import CONFIG, Shop
from tests.support.unknowns import editing, is_a

MARK = "hunter2"
VARIABLES = {name: f"{MARK}-{name.lower()}-0123456789" for name in ("KEY", "BEARER", "SIG", "DEEP", "TAG")}
PARAMETERS = {
    "api_key": "${KEY}",
    "headers": {"Authorization": "Bearer ${BEARER}", "Accept": "text/plain"},
    "store": "https://files.invalid/rows?sv=1&sig=${SIG}",
    "accounts": [{"name": "first", "access_key": "${DEEP}"}],
}
CODE = {
    "type": "code",
    "code_text": "def grade(sample, item):\n    return 1.0\n",
    "init_parameters": {"type": "object", "properties": {name: {} for name in PARAMETERS}},
    "metrics": {"result": {"type": "continuous", "min_value": 0, "max_value": 1}},
}
SCORER = {
    "type": "endpoint",
    "connection_name": "scorer",
    "headers": {"X-Tenant": f"{MARK}-header"},
    "init_parameters": {"type": "object", "properties": {"api_key": {"type": "string", "default": f"{MARK}-default"}}},
}


@pytest.fixture
def vault(tmp_path, service, agent, monkeypatch):
    """The eval `gate` takes secrets from variables, and calls an agent."""
    for name, value in VARIABLES.items():
        monkeypatch.setenv(name, value)
    service.configure(settings=LocalSettings(agent=agent.url))
    shop = Shop(tmp_path / "vault").on(service)
    shop.rubric = CODE
    shop.dataset["tags"] |= {"sas_url": "${TAG}"}
    shop.gate["evaluators"] = [{"evaluator": "tone", "initializationParameters": {"pass_threshold": 1, **PARAMETERS}}]
    shop.config["evals"] = [shop.gate]
    return shop.save()


def stored_parameters(portal):
    return [criterion["initialization_parameters"] for each in portal.evals() for criterion in each["testing_criteria"]]


def leaks(folder):
    return [path for path in folder.rglob("*") if path.is_file() and MARK.encode() in path.read_bytes()]


def test_no_command_prints_or_writes_a_secret(vault, service, portal, agent, tmp_path, github, monkeypatch):
    monkeypatch.setenv("PATH", "")  # so that no command starts a real azd
    laptop = {"url": agent.url, "headers": {"Authorization": "Bearer ${BEARER}"}}
    nightly = {"eval": "gate", "cron": "0 2 * * *"}
    vault.write("evals/azeval.yaml", {"agents": {"laptop": laptop}, "monitors": {"nightly": nightly}})
    printed = [vault.run("plan", "--out", "first.json").text, vault.run("apply", "first.json").text]
    portal.publish_evaluator("scorer", SCORER, metadata={"token": f"{MARK}-metadata"})
    # As a run, a rule, an agent or a job that somebody made in the portal may have.
    added = {"connection": {"credentials": {"key": f"{MARK}-service"}}}
    service.middleware.append(editing("/(runs|evaluationrules|agents)(/[^/]+)?$", lambda each: each.update(added)))
    printed.append(vault.run("run", "start", "--agent", "laptop", "--debug").text)
    run = vault.json("run", "start")["id"]
    vault.rubric = CODE | {"code_text": "def grade(sample, item):\n    return 1\n"}
    vault.save()
    monkeypatch.setenv("KEY", f"{MARK}-rotated")
    monkeypatch.setenv("TAG", f"{MARK}-rotated")

    arguments = {
        "plan": ["--out", "second.json"],
        "apply": ["--auto-approve"],
        "show": ["gate"],
        "delete": ["gate"],
        "run regrade": [run],
        "run report": ["--output-file", "report.html"],
        "run output show": ["1"],
        "run output export": ["--format", "json", "--output-file", "run.json", "--force"],
        "run start": ["--junit", "junit.xml"],
        "dataset add": ["golden", "--from-run", run],
        "evaluator try": ["tone", "--response", "Yes."],
        **{f"dataset {verb}": ["golden"] for verb in ("show", "download", "versions list")},
        **{f"evaluator {verb}": ["scorer"] for verb in ("show", "download", "versions list")},
    }
    commands, worked = dict(every_command()), set()
    del commands["local", "serve"]
    for words in sorted(commands, key=lambda words: words != ("drift",)):
        for output in commands[words].formats:
            result = vault.run(*words, *arguments.get(name := " ".join(words), ()), "-o", output, "--debug", code=None)
            assert MARK not in result.text, name
            worked |= {name} if result.code != 1 else set()
            printed.append(result.text)

    assert arguments.keys() - worked == {"delete"}  # which shows the eval, and has nobody to ask
    assert MARK not in "".join(printed) and "(hidden)" in "".join(printed)
    assert [path for path in leaks(tmp_path) if "service" not in path.relative_to(tmp_path).parts] == []
    assert len(stored_parameters(portal)) > 2  # the regrade made a copy
    for parameters in stored_parameters(portal):
        assert parameters["headers"]["Authorization"] == f"Bearer {VARIABLES['BEARER']}"
    assert not [request for request in service.writes if b"(hidden)" in request.content]


def test_a_secret_plans_no_change_until_it_is_rotated(vault, portal, monkeypatch):
    vault.apply()
    assert (vault.pending(), vault.findings("--deep")) == ({}, [])
    monkeypatch.setenv("DEEP", "another")
    monkeypatch.setenv("TAG", "another")
    assert vault.pending() == {"dataset.golden": "update", "eval.gate": "new_version"}
    shown = vault.run("plan", "--out", "saved.json").text
    assert "access_key" in shown and "another" not in shown + vault.read("saved.json")
    vault.run("apply", "saved.json")
    assert vault.pending() == {}
    assert {each["accounts"][0]["access_key"] for each in stored_parameters(portal)} == {VARIABLES["DEEP"], "another"}
    assert portal.versions("dataset", "golden")[0]["tags"]["sas_url"] == "another"


def test_an_eval_is_adopted_only_with_the_same_secrets(vault, portal, monkeypatch):
    vault.apply()
    (made,) = portal.evals()[0]["testing_criteria"]
    portal.azd_eval("theirs", {key: value for key, value in made.items() if key != "id"})
    vault.config["evals"].append(vault.gate | {"name": "theirs"})
    with monkeypatch.context() as rotated:
        rotated.setenv("KEY", "another")
        assert vault.save().pending()["eval.theirs"] == "create"
    assert vault.pending() == {"eval.theirs": "adopt"}
    vault.apply()
    assert (vault.pending(), vault.findings("--target", "eval.theirs")) == ({}, [])
    assert all(parameters["api_key"] == VARIABLES["KEY"] for parameters in stored_parameters(portal))


def test_a_saved_plan_is_refused_after_a_rotation(vault, monkeypatch):
    vault.run("plan", "--out", "saved.json")
    monkeypatch.setenv("KEY", "another")
    assert vault.json("apply", "saved.json", code=1)["error"]["code"] == "plan_files_changed"


def test_a_tag_that_somebody_else_set_keeps_its_secret(vault, portal):
    portal.publish_rows("golden", "1.0", vault.rows, {"upload_token": MARK})
    vault.apply()
    vault.rows.pop()
    vault.save().apply()
    assert [each["tags"]["upload_token"] for each in portal.versions("dataset", "golden")] == [MARK, MARK]


def test_import_writes_variables_and_then_plans_nothing(vault, portal, service, tmp_path, monkeypatch):
    vault.apply()
    portal.publish_evaluator("scorer", SCORER)
    monkeypatch.delenv("KEY")
    clone = Folder(tmp_path / "clone").on(service)
    clone.write("azure.yaml", "name: shop\n")
    said = clone.run("import").text
    assert leaks(clone.path) == [] and "(hidden)" not in clone.read(CONFIG)
    assert "Bearer ${BEARER}" in clone.read(CONFIG) and "`GATE_API_KEY`" in said
    assert "`GATE_API_KEY` is not set" in clone.run("plan", code=1).text
    monkeypatch.setenv("GATE_API_KEY", VARIABLES["KEY"])
    monkeypatch.setenv("GATE_STORE", stored_parameters(portal)[0]["store"])
    assert clone.pending() == {}


def test_pull_keeps_a_secret_that_the_file_has_and_writes_no_other(shop, portal):
    shop.rubric = SCORER
    shop.config = {"evaluators": [shop.evaluator]}
    shop.save().apply()
    assert (shop.pending(), shop.findings("--deep")) == ({}, [])
    portal.publish_evaluator("tone", SCORER | {"connection_name": "moved"}, display_name="Tone")
    assert MARK not in shop.run("drift", code=2).text
    shop.run("pull")
    assert json.loads(shop.read("evals/tone.json"))["headers"] == SCORER["headers"] and shop.pending() == {}
    portal.publish_evaluator("tone", SCORER | {"headers": {"X-Tenant": "rotated"}})
    assert "X-Tenant" in (said := shop.run("drift", code=2).text) and "rotated" not in said
    assert "X-Tenant" in shop.run("pull", code=1).err and "rotated" not in shop.read("evals/tone.json")


def test_a_placeholder_is_never_published(shop, portal):
    portal.publish_evaluator("scorer", SCORER)
    shop.run("evaluator", "download", "scorer", "--output-file", "scorer.json")
    error = shop.json("evaluator", "update", "scorer", "--from-file", "scorer.json", code=1)["error"]
    assert (error["code"], len(portal.versions("evaluator", "scorer"))) == ("hidden_secret", 1)


def test_an_error_that_quotes_a_secret_is_redacted(vault, service):
    def refuse(request, forward):
        if is_a(request, "POST", "/evals$"):
            return httpx.Response(400, json={"error": {"message": f"Bad request: {request.content.decode()}"[-900:]}})
        return forward(request)

    service.middleware.append(refuse)
    said = vault.run("create", code=1).text
    assert "REDACTED" in said and MARK not in said


@pytest.mark.parametrize(
    ("data", "is_secret"),
    [
        ({"Ocp-Apim-Subscription-Key": "x"}, True),
        ({"password": 1234}, True),
        ({"judge_key": "0123456789abcdef" * 2}, True),
        ({"with": "sk-" + "a" * 30}, True),
        ({"with": "Bearer " + "a" * 30}, True),
        ({"db": "Server=a;AccountKey=b;Suffix=c"}, True),
        ({"db": "Data Source=a; Password=b"}, True),
        ({"bus": "Endpoint=sb://a/;SharedAccessKey=b"}, True),
        ({"client_secret_2": "x"}, True),
        ({"passwd": "x"}, True),
        ({"with": "ghp_" + "a" * 36}, True),
        ({"with": "-----BEGIN RSA PRIVATE KEY-----\nabc"}, True),
        ({"options": '{"api_key": "x"}'}, True),
        ({"azeval_gates": '{"fail_on": ["pass-rate=0.9"]}', "path": "a", "secret_word_count": 3}, False),
        ({"url": "https://me:pw@host/path"}, True),
        ({"url": "https://host/api?code=x"}, True),
        ({"initialization_parameters": {"content": {"token": "x"}}}, True),
        ({"url": "https://host:443/api?api-version=v1"}, False),
        ({"max_tokens": 5, "key": "answer", "use_token": True, "author": "x"}, False),
        ({"data_mapping": {"token": "{{item.token}}"}}, False),
        ({"metrics": {"leaks-secret": {"max_value": 1}}}, False),
        ({"init_parameters": {"properties": {"api_key": {"type": "string"}}}}, False),
        ({"source": {"content": [{"item": {"password": "a row"}}]}}, False),
    ],
)
def test_what_counts_as_a_secret(data, is_secret):
    assert bool(secrets_in(data)) is is_secret
