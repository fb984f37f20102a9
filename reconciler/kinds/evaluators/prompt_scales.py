"""Finds the scale that a prompt's own words ask for, so that it is not published on another."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from azeval.reconciler.core.diagnostics import Diagnostics
from azeval.reconciler.kinds.evaluators.contracts import score_range
from azeval.reconciler.kinds.evaluators.texts import EvaluatorText

_SCORING = re.compile(
    r"(?i)\b(?:scale|scor(?:e|es|ing)|rat(?:e|ing)|grade|mark|stars?|integer|number|float|result|return|output)\b"
)
_ASK = r"\b(?:return|answer|respond|reply|output|say|give|score|result|assign)\b[^.\n]{0,40}?"
_NUMBER = r"(?<![\w.])(-?\d{1,3})(?:\.0+)?(?!\w|\.\d)"
_NOT_A_COUNT = r"(?!%|\s+(?:\w+\s+)?(?:sentence|word|line|paragraph|bullet|example|reason|typo|error|day|step)s?\b)"
# "1 to 5", "0-10", "between 0 and 1", "1 (rude) to 5 (warm)"
_RANGE = re.compile(rf"(?i){_NUMBER}(?:\s?\([^()\n]{{0,60}}\))?\s?(?:to|-|\u2013|and)\s?{_NUMBER}{_NOT_A_COUNT}")
_OUT_OF = re.compile(rf"(?i)(?<!\d )\bout of {_NUMBER}{_NOT_A_COUNT}")
# "0, 1 or 2"
_CHOICES = re.compile(rf"(?i){_NUMBER}(?:\W{{1,4}}\d{{1,2}}){{0,9}}\W{{1,3}}or\W{{1,3}}{_NUMBER}{_NOT_A_COUNT}")
# "1 if it is right, and 0 if not", or a line such as "0: wrong"
_MEANING = re.compile(
    r"(?im)(?<![\w.])(\d{1,3})(?:\.0)?[^\w.)]{1,3}(?:if|when|for|otherwise)\b"
    r"|\b(?:otherwise|else)\W+(?:\w+\W+)?(\d{1,3})\b|^[-* \t]*(?:score\W+)?(\d{1,3})\W{0,3}(?:[:=]|- )"
)
_EITHER = re.compile(
    rf"(?i){_ASK}\b(?:true|yes|pass|correct)\b(?:\W{{0,3}}(?:or|/)\W{{0,3}}|\W{{1,3}}if\b[^\n]{{0,200}}?\b)"
    r"(?:false|no|fail|incorrect)\b(?! question)(?=\W{0,3}(?:$|[.,\n]|if|otherwise|only|and|with))"
)


@dataclass(frozen=True)
class _Stated:
    low: int
    high: int
    offset: int
    written: str  # as the value of `scale`
    is_partial: bool = False  # some of its scores, which a wider scale may hold too


def check_scale(prompt: EvaluatorText, definition: Mapping[str, Any], diagnostics: Diagnostics) -> None:
    """One statement that agrees is enough, since a prompt may have other numbers in it."""
    if (scale := score_range(definition)) is None:
        return
    low, high = scale
    published = f"from {low:g} to {high:g}"
    stated = [each for each in _stated(prompt.text) if each.low < each.high]
    if any(each.high == high and (each.low == low or (each.low, low) == (1, 0)) for each in stated):  # 1-5 fits 0-5
        return
    for each in stated:
        if each.low > 1 or (each.is_partial and low <= each.low and each.high <= high):
            continue
        message = f"The prompt asks for the scale {each.written}, and would be scored {published}."
        setting = f"Put `scale: {each.written}` between two `---` lines at the top of the file"
        if prompt.form != "source":
            setting = "Correct the definition's `metrics`"
        prompt.error(diagnostics, prompt.line_of(each.offset), message, f"{setting}, or have it score {published}.")
        return


def _stated(text: str) -> Iterator[_Stated]:
    """The plainest statements first."""

    def about_scores(pattern: re.Pattern[str]) -> list[re.Match[str]]:
        found = pattern.finditer(text)
        return [match for match in found if _SCORING.search(text, max(match.start() - 100, 0), match.end() + 15)]

    for pattern in (_RANGE, _CHOICES):
        for match in about_scores(pattern):
            low, high = int(match[1]), int(match[2])
            yield _Stated(low, high, match.start(), f"{low}-{high}", (low, high) == (1, 2))  # "1 or 2 if it is rude"
    for match in about_scores(_OUT_OF):
        for low in (0, 1):
            yield _Stated(low, int(match[1]), match.start(), f"{low}-{match[1]}")
    if meanings := list(_MEANING.finditer(text)):
        scores = [int(match[1] or match[2] or match[3]) for match in meanings]
        low, high = min(scores), max(scores)
        if _SCORING.search(text) and high <= 10:
            yield _Stated(low, high, meanings[0].start(), f"{low}-{high}", is_partial=(low, high) != (0, 1))
    for match in _EITHER.finditer(text):
        yield _Stated(0, 1, match.end() - 1, "boolean")
