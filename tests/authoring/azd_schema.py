"""The rules that azd's published schema sets for the parts of azure.yaml that `init` writes.

They are restated from schemas/v1.0/azure.yaml.json in github.com/Azure/azure-dev (MIT licence, Microsoft
Corporation), at commit 00cddf71. Rules for other hosts and for the settings of script hooks are left out.
"""

_TEXT, _SWITCH = {"type": "string"}, {"type": "boolean"}
_HOOK = {"$ref": "#/$defs/hook"}
_COMMANDS = ("provision", "infracreate", "infradelete", "down", "up", "package", "publish", "deploy", "restore")
_NEED_A_SCRIPT = {
    "shell": {"enum": ["sh", "pwsh"]},
    "kind": {"enum": ["sh", "pwsh", "js", "ts", "python", "dotnet"]},
    "dir": _TEXT,
    "interactive": _SWITCH,
    "continueOnError": _SWITCH,
    "secrets": {"type": "object", "additionalProperties": _TEXT},
    "config": {"type": "object"},
}


def _only(properties):
    return {"type": "object", "properties": properties, "additionalProperties": False}


_SERVICE = {
    "type": "object",
    "required": ["host"],
    "properties": {"host": _TEXT, "project": _TEXT, "uses": {"type": "array", "items": _TEXT}},
}
_ONE_OR_MANY = {"anyOf": [_HOOK, {"type": "array", "items": _HOOK}]}

AZURE_YAML = {
    "type": "object",
    "required": ["name"],
    "properties": {
        "services": {"type": "object", "minProperties": 1, "additionalProperties": _SERVICE},
        "hooks": _only({when + command: _ONE_OR_MANY for when in ("pre", "post") for command in _COMMANDS}),
    },
    "$defs": {
        "hook": _only({**_NEED_A_SCRIPT, "run": _TEXT, "posix": _HOOK, "windows": _HOOK})
        | {
            "dependentRequired": {key: ["run"] for key in _NEED_A_SCRIPT},
            "if": {"required": ["posix", "windows"]},
            "then": {"maxProperties": 2},
        }
    },
}
