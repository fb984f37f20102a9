"""An evaluator's code or prompt, with where it is written."""

from dataclasses import dataclass
from typing import Literal

from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.core.locations import Location
from azeval.schemas.evaluator import TextKey

TEXT_KEYS: dict[str, TextKey] = {"code": "code_text", "prompt": "prompt_text"}


@dataclass(frozen=True)
class EvaluatorText:
    key: TextKey
    text: str
    start: Location  # its first line in its own file, or the key that holds it inline
    form: Literal["inline", "include", "source"]
    reference: str = ""  # the path of an include, as written

    def warn(self, diagnostics: Diagnostics, line: int | None, message: str, fix: str) -> None:
        diagnostics.warning(*self._placed(line, message), fix)

    def error(self, diagnostics: Diagnostics, line: int | None, message: str, fix: str) -> None:
        diagnostics.error(*self._placed(line, message), fix)

    def refuse(self, diagnostics: Diagnostics, line: int | None, message: str, fix: str) -> None:
        """Inline text only draws a warning: it may be published already, and must not stop the rest of a config."""
        (self.warn if self.form == "inline" else self.error)(diagnostics, line, message, fix)

    def line_of(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def _placed(self, line: int | None, message: str) -> tuple[Location, str]:
        if self.form == "inline":
            return self.start, f"{message} (line {line} of `{self.key}`)" if line else message
        return Location(self.start.file, (self.start.line or 1) + (line or 1) - 1), message
