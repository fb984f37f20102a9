"""Writes a `${VAR}` in place of each secret of an imported entry."""

import re
from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any

from azeval.reconciler.authoring.config_file import escaped
from azeval.reconciler.core.wording import listed
from azeval.schemas.secrets import Secret

_SHORTEST_REUSED = 8  # a shorter value may be another variable's by chance


class SecretVariables:
    """A variable that already has the secret's value is used. Any other is named after the entry and the key."""

    def __init__(self, entry_name: str, variables: Mapping[str, str]) -> None:
        self._entry_name = entry_name
        self._taken = set(variables)
        self._names = {value: name for name, value in sorted(variables.items()) if len(value) >= _SHORTEST_REUSED}
        self._unset: list[str] = []

    def written(self, data: Any) -> Any:
        if isinstance(data, dict):
            return {key: self.written(item) for key, item in data.items()}
        if isinstance(data, list):
            return list(map(self.written, data))
        return self._reference(data) if isinstance(data, Secret) else escaped(data)

    def notes(self) -> Iterator[str]:
        if self._unset:
            yield f"Its secrets were not written. Set {listed(self._unset)} in the azd environment, or export them."

    def _reference(self, secret: Secret) -> str:
        scheme = "Bearer " if str(secret.value).startswith("Bearer ") else ""
        value = str(secret.value).removeprefix(scheme)
        if value not in self._names:
            stem = re.sub(r"[^A-Z0-9]+|^(?=[0-9])", "_", f"{self._entry_name}_{secret.keys[-1]}".upper())
            names = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
            self._names[value] = name = next(name for name in names if name not in self._taken)
            self._taken.add(name)
            self._unset.append(name)
        return f"{scheme}${{{self._names[value]}}}"
