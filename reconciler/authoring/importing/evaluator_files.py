"""The files for an imported evaluator. Code and prompts get a file of their own, where that reads back the same."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from azeval.reconciler.authoring.downloads import evaluator_text
from azeval.reconciler.authoring.publishing import evaluator_in
from azeval.reconciler.config.includes import REF
from azeval.reconciler.core.files import write_atomically
from azeval.reconciler.kinds.evaluators.cleaning import clean_definition
from azeval.reconciler.kinds.evaluators.stored import holds
from azeval.reconciler.kinds.evaluators.texts import TEXT_KEYS
from azeval.reconciler.kinds.evaluators.write_back import write_back
from azeval.schemas.errors import AzevalError
from azeval.schemas.remote import EvaluatorVersion

# A suffix, and any valid content for `write_back` to start from.
_TEXT_FILES = {
    "code_text": (".py", "def grade(sample, item):\n    return 1\n"),
    "prompt_text": (".md", "{{response}}\n"),
}


def evaluator_files(remote: EvaluatorVersion, path: Path) -> dict[Path, str]:
    """Each file's text. `path` is for the JSON file, and the first is the entry's `source`."""
    with tempfile.TemporaryDirectory(prefix="azeval-") as folder:
        for files in _candidates(remote, Path(folder) / path.name):
            for candidate, text in files.items():
                write_atomically(candidate, text)
            with suppress(AzevalError):
                if holds(remote, evaluator_in(next(iter(files)), remote.name)):
                    return {path.with_name(candidate.name): text for candidate, text in files.items()}
    return {path: evaluator_text(remote, with_catalog=True)}


def _candidates(remote: EvaluatorVersion, path: Path) -> Iterator[dict[Path, str]]:
    """The text alone, then the text beside a JSON file for what it cannot hold."""
    key = TEXT_KEYS.get(str(remote.definition.get("type")))
    if key is None or not isinstance(text := remote.definition.get(key), str):
        return
    suffix, start = _TEXT_FILES[key]
    write_atomically(text_path := path.with_suffix(suffix), start)
    with suppress(AzevalError):
        yield {text_path: write_back(evaluator_in(text_path, remote.name), clean_definition(remote)).content}
    document = json.loads(evaluator_text(remote, with_catalog=True))
    document["definition"][key] = {REF: f"./{text_path.name}"}
    yield {path: json.dumps(document, indent=2, ensure_ascii=False) + "\n", text_path: text.replace("\r\n", "\n")}
