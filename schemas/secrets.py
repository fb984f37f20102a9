"""Secrets in what the service stores, such as an `api_key` among an evaluator's parameters.

Each is replaced by a `Secret` when a response is read. It prints and is saved as `(hidden)`, so no command has to
remember to hide it. It still compares as its real value, and a request that sends it back sends that value.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Self

HIDDEN = "(hidden)"

Keys = tuple[str, ...]

_SECRET_NAME = re.compile(
    r"""(?ix) (
      (api|access|account|admin|app|auth|client|functions?|licen[sc]e|master|openai|private|secret|shared|signing
        |storage|subscription) [_-]? key
    | secret | passw(or)?d | passphrase | token | conn(ection)? [_-]? str(ing)? | authorization | cookie | credential
    | (?<![a-z]) (sas | pwd | auth | bearer | jwt | pat) | (sas|webhook) [_-]? ur[il]
    ) ([_-]? (value | [0-9]) | [_-] (backup | primary | secondary))? $ | (secret|credential|header|api[_-]?key) s $"""
)
_PUBLIC_HEADERS = ("accept", "content-type")
_SECRET_TEXT = re.compile(
    r"""(?x) \(hidden\) $
    | (?i: bearer | basic ) \  [\w.~+/=-]{16,} $
    | (?i: [\w ]+ = .* ; \s* (\w*key | password | pwd) = | (\w*key | password | pwd) = [^;]+ ; )  # connections
    | (?is: \s* \{ .* "( [\w-]* (api.?key | secret | password | token) | authorization )" \s* : \s* "[^"] )  # JSON
    | \s* -----BEGIN [A-Z ]* PRIVATE | (gh[opsu]|github_pat)_\w{30,} $ | https://hooks\.slack\.com/
    | sk-[\w-]{20,} $ | eyJ[\w-]+ \. [\w-]+ \. [\w-]+ $           # OpenAI's keys, and JSON web tokens"""
)
_RANDOM_TEXT = re.compile(r"(?=.*([0-9]|[A-Z]{2}))[\w+/=-]{24,}")  # a `key` can also name a column
_ADDRESS = re.compile(r"\w+://\S+")
_SECRET_IN_ADDRESS = re.compile(
    r"(?i)(?<=://)[^/@:]*:[^/@]*(?=@)|\(hidden\)|(?<=\?)(.*&)?(sig|signature|code|[\w-]*(key|token|secret))=.*"
)
# Under these, keys are the names of columns, inputs and metrics, and values are counts or the author's text.
_CONTENT = {"content", "data_mapping", "data_schema", "data_source_config", "dimensions", "metrics"}
_CONTENT |= {"code_text", "prompt_text", "per_model_usage", "per_testing_criteria_results", "result_counts"}
_PARAMETERS = "initialization_parameters"
_PARAMETER_SCHEMA = "init_parameters"


class Secret(str):
    """Its text is what may be shown. `keys` say where it was found."""

    value: str | float
    keys: Keys

    @classmethod
    def of(cls, value: str | float, keys: Keys, shown: str = HIDDEN) -> Self:
        secret = cls(shown)
        secret.value, secret.keys = value, keys
        return secret

    def __eq__(self, other: object) -> bool:
        return self.value == (other.value if isinstance(other, Secret) else other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.value)


def hidden(data: Any, keys: Keys = ()) -> Any:
    """JSON data, with a `Secret` for each value that is named like a secret, or looks like one."""
    if not data:
        return data
    if isinstance(data, str):
        return data if isinstance(data, Secret) else _hidden_text(data, keys)
    if isinstance(data, dict):
        skipped = () if _PARAMETERS in keys else _CONTENT
        return {key: item if key in skipped else hidden(item, (*keys, str(key))) for key, item in data.items()}
    if isinstance(data, list | tuple):
        return [hidden(item, keys) for item in data]
    return Secret.of(data, keys) if type(data) in (int, float) and _is_secret_place(keys) else data


def hidden_parameters(parameters: Any) -> Any:
    return hidden(parameters, (_PARAMETERS,))


def replace_secrets(data: Any, replacement: Callable[[Secret], Any]) -> Any:
    if isinstance(data, dict):
        return {key: replace_secrets(item, replacement) for key, item in data.items()}
    if isinstance(data, list | tuple):
        return [replace_secrets(item, replacement) for item in data]
    return replacement(data) if isinstance(data, Secret) else data


def secrets_in(data: Any) -> list[Secret]:
    found: list[Secret] = []
    replace_secrets(hidden(data), found.append)
    return found


def revealed(data: Any) -> Any:
    """For comparing and sending, and never for showing."""
    return replace_secrets(data, lambda secret: secret.value)


def _hidden_text(text: str, keys: Keys) -> str:
    if _is_secret_place(keys) or _SECRET_TEXT.match(text):
        return Secret.of(text, keys)
    if keys and keys[-1].lower().endswith("key") and _RANDOM_TEXT.fullmatch(text):
        return Secret.of(text, keys)
    if "://" in text and _ADDRESS.fullmatch(text) and _SECRET_IN_ADDRESS.search(text):
        return Secret.of(text, keys, _SECRET_IN_ADDRESS.sub(HIDDEN, text))
    return text


@lru_cache(maxsize=4096)
def _is_secret_place(keys: Keys) -> bool:
    if _PARAMETER_SCHEMA in keys and "default" not in keys:  # the schema of an `api_key` is no secret
        return False
    return any(map(_SECRET_NAME.search, keys)) and keys[-1].lower() not in _PUBLIC_HEADERS
