"""The values of an azd environment, as a config's variables."""

import pytest

from tests.support.projects import CONFIG

REFERENCE = "akvs://00000000-0000-0000-0000-000000000000/vault/key"


@pytest.fixture
def named(folder):
    """A config whose only eval is named by the variable `V`."""
    entry = {"name": "${V:-unset}", "source": {"type": "traces", "agentName": "clerk"}}
    folder.write(CONFIG, {"evals": [entry | {"evaluators": [{"evaluator": "builtin.f1_score"}]}]})
    folder.write("azure.yaml", "name: shop\n")
    folder.write(".azure/config.json", {"defaultEnvironment": "dev"})
    return folder


@pytest.mark.parametrize(
    ("written", "value"),
    [
        (r'"a \`b\` \$C \! \"d\" e\\f \\\$g"', r'a `b` $C ! "d" e\f \$g'),
        ('"${FIRST}-$FIRST"', "one-one"),
        (r"'$FIRST \!'", r"$FIRST \!"),
    ],
)
def test_a_value_is_what_azd_reads_back(named, written, value):
    named.write(".azure/dev/.env", f'FIRST="one"\nV={written}\n')
    assert named.json("validate")["evals"] == [value]


@pytest.mark.parametrize("reference", [REFERENCE, "@Microsoft.KeyVault(SecretUri=https://vault.example/secrets/key)"])
def test_a_key_vault_reference_is_never_taken_for_the_secret(named, monkeypatch, reference):
    named.write(".azure/dev/.env", f'V="{reference}"\n')
    assert "`V` refers to a secret" in named.run("validate", code=1).err
    for unresolved in (reference, ""):  # as in a hook, and in an extension when azd could not read the secret
        monkeypatch.setenv("V", unresolved)
        assert "`V` refers to a secret" in named.run("validate", code=1).err
    monkeypatch.setenv("V", "resolved")
    assert named.json("validate")["evals"] == ["resolved"]
