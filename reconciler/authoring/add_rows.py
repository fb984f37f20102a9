"""`dataset add`: appends graded conversations to a dataset's file. It publishes nothing."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from azeval.reconciler.authoring.config_file import ConfigFile
from azeval.reconciler.core.files import FileSet, checksum
from azeval.reconciler.core.fingerprints import digest
from azeval.reconciler.core.wording import count, did_you_mean, listed
from azeval.reconciler.kinds.evals.templates import column_for
from azeval.reconciler.rows.json_files import as_line
from azeval.reconciler.rows.reading import SEED_COLUMN, is_jsonl, is_table
from azeval.reconciler.rows.summary import ORIGIN_COLUMN, USUAL_ID_COLUMNS, RowFile, scan_rows
from azeval.reconciler.rows.writing import FORMULA_WARNING, append_rows, has_formulas
from azeval.schemas.authoring import AddedRow, AddResult, SkipReason
from azeval.schemas.errors import AzevalError
from azeval.schemas.settings import DatasetSettings

Data = dict[str, Any]


@dataclass(frozen=True)
class Conversation:
    """One graded item of a run."""

    question: str  # the user's last message
    answer: str | None
    messages: list[Data]  # the whole exchange, without the system prompt
    origin: str
    reason: str | None  # why a judge failed it
    from_production: bool
    columns: Data = field(default_factory=dict)  # its own, when it came from a dataset


class RowAppender:
    """It reads and checks the file when it is made, so that a mistake there costs no request."""

    def __init__(self, config: ConfigFile, name: str, values: Collection[tuple[str, str]]) -> None:
        self._config, self._name = config, name
        if (entry := config.entry("datasets", name)) is None:
            fix = did_you_mean(name, config.names("datasets"), "Declare it under `datasets`, with a new .jsonl file.")
            raise AzevalError(f"The config declares no dataset `{name}`.", fix, code="not_found")
        if (path := config.file_of(entry)) is None:
            fix = f"Save it with `azeval dataset download {name}`, and name that file in its entry."
            raise AzevalError(f"The dataset `{name}` has no file to add rows to.", fix, code="no_such_file")
        self._path, settings = path, config.dataset_settings(name)
        self._file = self._read()
        self._columns = self._file.summary.ordered_columns if self._file else []
        if SEED_COLUMN in self._columns:
            message = f"`{name}` holds scenarios for a simulation, and a question is not a scenario."
            raise AzevalError(message, "Add the rows to a dataset of questions.", code="cannot_write")
        if self._file:
            append_rows(self._file, [])  # refuses a format that cannot be written
        id_columns = (config.settings.id_column, *USUAL_ID_COLUMNS)
        self._id_column = next((key for key in id_columns if key and key in self._columns), id_columns[0] or "id")
        self._query = self._column("query")
        self._context = self._column("context")
        self._holds_conversations = "messages" in self._columns and self._query not in self._columns
        example = next(self._file.rows()).get("messages") if self._file else None
        self._ends_with_user = _roles(example)[-1:] == ["user"]  # rows for an agent to answer, and not a record
        by_header = {header: column for column, header in settings.columns.items()}
        self._values = {self._column(by_header.get(key, key)): value for key, value in sorted(values)}
        if len(self._values) < len(values):
            raise AzevalError("--set gives one column two values.", "Keep one.", code="usage")
        if own := self._values.keys() & {self._id_column, self._query, "messages"}:
            raise AzevalError(f"--set cannot give every row the same {listed(sorted(own), 'or')}.", code="usage")

    def add(self, conversations: Iterable[Conversation], skipped: Counter[SkipReason], *, dry_run: bool) -> AddResult:
        """A row that was reworded since is still recognised, by its origin or by the id that its question gave it."""
        conversations = list(conversations)
        with FileSet() as files:
            files.lock(self._path)
            return self._add(files, conversations, skipped, dry_run=dry_run)

    def _add(
        self, files: FileSet, conversations: list[Conversation], skipped: Counter[SkipReason], *, dry_run: bool
    ) -> AddResult:
        self._file = self._read()  # it may have been edited, or made, while the runs were read
        known: set[str] = set()
        for row in self._file.rows() if self._file else ():
            known |= {str(row.get(self._id_column)), str(row.get(ORIGIN_COLUMN)), self._id_of(row)}
            known.add(self._id_of(row | {self._context: None}))
        added: list[tuple[Conversation, Data]] = []
        for conversation in conversations:
            row = self._row(conversation)
            if self._id_of(row) in known or conversation.origin in known:
                skipped["already_there"] += 1
            else:
                known.add(self._id_of(row))
                added.append((conversation, row))
        rows = [row for _, row in added]
        if rows:
            text = append_rows(self._file, rows) if self._file else "".join(f"{as_line(row)}\n" for row in rows)
            if not dry_run:
                files.write(self._path, text, was=self._file.checksum if self._file else checksum(b""))
                files.commit()
        return AddResult(
            dataset=self._name,
            file=self._config.workspace.shown(self._path),
            written=bool(rows) and not dry_run,
            added=[
                AddedRow(id=self._id_of(row), question=item.question, reason=item.reason, row=row)
                for item, row in added
            ],
            skipped=dict(skipped),
            to_fill=self._to_fill(rows),
            notes=list(self._notes([item for item, _ in added], rows)),
        )

    def _read(self) -> RowFile | None:
        """None for a file that these rows will start."""
        path, settings = self._path, self._config.dataset_settings(self._name)
        is_new = is_jsonl(path) and not (path.exists() and path.stat().st_size) and settings == DatasetSettings()
        return None if is_new else scan_rows(path, settings=settings, name=self._name)

    def _column(self, name: str) -> str:
        return column_for(name, self._columns)

    def _row(self, conversation: Conversation) -> Data:
        """The answer goes only where recorded answers go. What was expected is for a person to write."""
        row: Data = {self._query: conversation.question} if not self._holds_conversations else {}
        if "messages" in self._columns:
            row["messages"] = messages = list(conversation.messages)
            while self._ends_with_user and messages[-1].get("role") != "user":
                messages.pop()
        if conversation.answer and (response := self._column("response")) in self._columns:
            row[response] = conversation.answer
        for key, value in conversation.columns.items():
            column = self._column(key)
            is_failed_answer = conversation.reason is not None and value == conversation.answer
            is_failed_answer &= column != self._context
            if (column in self._columns or not self._file) and not is_failed_answer:
                row.setdefault(column, value)
        row |= {self._column(ORIGIN_COLUMN): conversation.origin, **self._values}
        if self._column(self._id_column).lower() not in (self._query.lower(), "messages"):  # or the question is the id
            row[self._id_column] = self._id_of(row)
        order = [self._id_column, *self._columns]
        return {key: row[key] for key in (*order, *row) if key in row}

    def _id_of(self, row: Data) -> str:
        """The same words about another context are another question."""
        asked = row.get("messages" if self._holds_conversations else self._query)
        context = None if self._context in self._values else row.get(self._context)
        words = unicodedata.normalize("NFKC", f"{_user_text(asked)} {context or ''}").casefold().split()
        return f"q-{digest(words)}"

    def _to_fill(self, rows: list[Data]) -> list[str]:
        """The columns that every other row has. An eval maps a column only while every row has it."""
        if self._file is None:
            return []
        shared = [column for column in self._columns if not self._file.summary.lacking(column)[0]]
        missing = [column for column in shared if any(row.get(column) in (None, "") for row in rows)]
        return [self._file.settings.columns.get(column, column) for column in missing]

    def _notes(self, conversations: list[Conversation], rows: list[Data]) -> Iterator[str]:
        if any(item.from_production for item in conversations):
            yield "These are customers' own words, and nothing is redacted. Remove personal data before you commit."
        follow_ups = sum(_roles(item.messages).count("user") > 1 for item in conversations)
        if follow_ups and "messages" not in self._columns:
            yield f"Earlier turns of the conversation were left out of {count(follow_ups, 'row')}, so reword if needed."
        if rows and is_table(self._path):
            if new := [
                column for column in dict.fromkeys(key for row in rows for key in row) if column not in self._columns
            ]:
                yield f"The other rows get an empty {listed(new)} cell, so the next plan shows them as changed."
            if has_formulas(rows):
                yield FORMULA_WARNING


def _user_text(value: Any) -> str:
    """Of text, of messages, or of a message's parts."""
    if isinstance(value, list):
        return " ".join(map(_user_text, value))
    if isinstance(value, dict):
        return (
            _user_text(value.get("content") or value.get("text") or "") if value.get("role", "user") == "user" else ""
        )
    return str(value)


def _roles(messages: Any) -> list[Any]:
    return [item.get("role") for item in messages if isinstance(item, dict)] if isinstance(messages, list) else []
