"""`${VAR}` and `${VAR:-default}` in the config's own values."""

import re
from collections.abc import Mapping
from typing import Any

from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.core.locations import Location, Map, Seq

_VARIABLE = re.compile(r"\$\$(?=\{)|\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}")


def has_variable(value: Any) -> bool:
    return isinstance(value, str) and _VARIABLE.search(value) is not None


def is_secret_reference(value: str) -> bool:
    """Whether this is the address of a secret in Key Vault, as `azd env set-secret` stores it, and not the secret."""
    return value.lower().startswith(("akvs://", "@microsoft.keyvault("))


def expand_text(text: str, location: Location, variables: Mapping[str, str], diagnostics: Diagnostics) -> str:
    """An unset variable is reported and left as written."""

    def value_of(match: re.Match[str]) -> str:
        name, default = match.groups()
        if name is None:
            return "$"
        if (value := variables.get(name) or default) is None:
            fix = f"Export it, run `azd env set {name} VALUE`, or write `${{{name}:-default}}`."
            diagnostics.error(location, f"The variable `{name}` is not set.", fix)
            return match[0]
        if is_secret_reference(value):
            message = f"The variable `{name}` refers to a secret in Key Vault, which azd has not read for this command."
            fix = f"Export `{name}` with the secret, list it in the hook's `secrets`, or run this as `azd ai eval ...`."
            diagnostics.error(location, message, fix)
            return match[0]
        return value

    return type(text)(_VARIABLE.sub(value_of, text)) if "${" in text else text


def expand(data: Map | Seq, variables: Mapping[str, str], diagnostics: Diagnostics, *, skip: str | None = None) -> None:
    """Expands in place, everywhere but under the top-level key `skip`."""
    keys: list[Any] = [key for key in data if key != skip] if isinstance(data, Map) else list(range(len(data)))
    for key in keys:
        if isinstance(data[key], str):
            data[key] = expand_text(data[key], data.locations[key], variables, diagnostics)
        elif isinstance(data[key], Map | Seq):
            expand(data[key], variables, diagnostics)


def expand_keys(data: Map, variables: Mapping[str, str], diagnostics: Diagnostics) -> None:
    """For a map whose keys are names from the config, where they may hold variables too."""
    for key in [key for key in data if has_variable(key)]:
        location = data.locations.pop(key)
        name = expand_text(key, location, variables, diagnostics)
        if name != key and name in data:
            diagnostics.error(location, f"`{key}` is `{name}`, which is given already.", "Keep one.")
        data.put(name, data.pop(key), location)
