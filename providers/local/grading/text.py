"""The graders that compare text and need no model."""

import re
import string
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from azeval.providers.local.errors import WorkError
from azeval.providers.local.grading.cases import Case, Criterion, Grader, Verdict, as_text
from azeval.providers.local.grading.code import CodeProcess

OPERATIONS: dict[str, Callable[[str, str], bool]] = {
    "eq": lambda text, reference: text == reference,
    "ne": lambda text, reference: text != reference,
    "like": lambda text, reference: reference in text,
    "ilike": lambda text, reference: reference.casefold() in text.casefold(),
}
GROUND_TRUTH = "{{ground_truth}}"

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")
_SEARCH = """
import re
def grade(sample, item):
    return float(any(re.search(pattern, item["text"]) for pattern in item["patterns"]))
"""


def f1_score(response: str, ground_truth: str) -> float:
    """Word overlap as SQuAD defines it: without case, punctuation or English articles."""
    said, expected = (
        Counter(_ARTICLES.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split())
        for text in (response, ground_truth)
    )
    shared = (said & expected).total()
    if not shared:
        return 0.0
    precision, recall = shared / said.total(), shared / expected.total()
    return 2 * precision * recall / (precision + recall)


def f1_grader(criterion: Criterion) -> Grader:
    return lambda case: criterion.verdict(f1_score(_text(case, "response"), _text(case, "ground_truth")), 0.5)


def patterns_of(criterion: Criterion) -> list[str]:
    patterns = criterion.parameters["patterns"]
    return patterns if isinstance(patterns, list) else [patterns]


def regex_grader(criterion: Criterion, seconds: float, folder: Path) -> Grader:
    # A pattern can backtrack for ever, so it gets the same time limit as code.
    process = CodeProcess(_SEARCH, seconds, folder)

    def grade(case: Case) -> Verdict:
        patterns = [
            pattern.replace(GROUND_TRUTH, re.escape(_text(case, "ground_truth")))
            if GROUND_TRUTH in pattern
            else pattern
            for pattern in patterns_of(criterion)
        ]
        text = _text(case, "response")
        found = bool(text and process.grade({}, {"text": text, "patterns": patterns}))
        return _yes_or_no(found, f"The response matches none of: {', '.join(patterns)}")

    return grade


def string_grader(criterion: Criterion) -> Grader:
    operation = criterion.parameters["operation"]

    def grade(case: Case) -> Verdict:
        text, reference = (case.render(criterion.parameters[side]) for side in ("input", "reference"))
        return _yes_or_no(OPERATIONS[operation](text, reference), f"The check '{operation}' failed for: {reference}")

    return grade


def _yes_or_no(passed: bool, why_not: str) -> Verdict:
    return Verdict(float(passed), passed, 1.0, None if passed else why_not)


def _text(case: Case, name: str) -> str:
    value = case.require(name)
    if isinstance(value, list | dict):
        raise WorkError(f"'{name}' must be text, and here it is structured. Map it to text, as in sample.output_text.")
    return as_text(value)
