"""`dataset add`: appends graded conversations to a dataset's file. It publishes nothing."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from azeval.reconciler.authoring.config_file import ConfigFile
from azeval.reconciler.core.files import FileSet, checksum
from azeval.reconciler.core.fingerprints import digest
from azeval.reconciler.core.lenient_json import as_map, as_maps, as_text, last_said
from azeval.reconciler.core.wording import count, did_you_mean, listed
from azeval.reconciler.kinds.evals.templates import column_for
from azeval.reconciler.rows.columns import ORIGIN_COLUMN
from azeval.reconciler.rows.json_files import as_line
from azeval.reconciler.rows.reading import SEED_COLUMN, is_jsonl, is_table
from azeval.reconciler.rows.summary import USUAL_ID_COLUMNS, RowFile, scan_rows
from azeval.reconciler.rows.writing import append_rows, why_unwritable
from azeval.schemas.authoring import AddedRow, AddResult, SkipReason
from azeval.schemas.errors import AzevalError
from azeval.schemas.settings import DatasetSettings

Data = dict[str, Any]
Message = dict[str, Any]

_NO_INPUTS = ("response", "ground_truth", ORIGIN_COLUMN)


@dataclass(frozen=True)
class Conversation:
    """One graded item of a run."""

    question: str  # the user's last message
    answer: str | None
    messages: list[Message]  # the whole exchange, without the system prompt
    origin: str
    reason: str | None  # why a judge failed it
    from_production: bool
    columns: Data = field(default_factory=dict)  # its own, when it came from a dataset

    @property
    def asked(self) -> list[Message]:
        return _up_to_last_question(self.messages)


def after_last_question(messages: Any) -> Any:
    """The messages that follow the user's last one. Text is itself."""
    if not isinstance(messages, list):
        return messages
    return list(takewhile(lambda message: as_map(message).get("role") != "user", reversed(messages)))[::-1]


def _up_to_last_question(messages: list[Message]) -> list[Message]:
    return messages[: len(messages) - len(after_last_question(messages))]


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
        self._messages, self._turns = self._column("messages"), self._column("turns")
        example = next(self._file.rows()).get(self._messages) if self._file else None
        self._ends_with_user = _roles(example)[-1:] == ["user"]  # rows for an agent to answer, and not a record
        by_header = {header: column for column, header in settings.columns.items()}
        self._values = {self._column(by_header.get(key, key)): value for key, value in sorted(values)}
        if len(self._values) < len(values):
            raise AzevalError("--set gives one column two values.", "Keep one.", code="usage")
        if own := self._values.keys() & {self._id_column, self._query, self._messages, self._turns}:
            raise AzevalError(f"--set cannot give every row the same {listed(sorted(own), 'or')}.", code="usage")

    def add(self, conversations: Iterable[Conversation], skipped: Counter[SkipReason], *, dry_run: bool) -> AddResult:
        conversations = list(conversations)  # every request comes before the lock
        with FileSet() as files:
            files.lock(self._path)
            self._file = self._read()  # it may have been edited, or made, while the runs were read
            self._columns = self._file.summary.ordered_columns if self._file else []
            added, left_out = self._new_rows(conversations, skipped)
            rows = [row for _, row in added]
            if rows and self._file:
                files.write(self._path, append_rows(self._file, rows), was=self._file.checksum)
            elif rows:
                files.write(self._path, "".join(f"{as_line(row)}\n" for row in rows), was=checksum(b""))
            if not dry_run:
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
            notes=[*left_out, *self._notes(added)],
        )

    def _new_rows(
        self, conversations: list[Conversation], skipped: Counter[SkipReason]
    ) -> tuple[list[tuple[Conversation, Data]], list[str]]:
        """Those that the file lacks, and a note for each that it cannot hold.

        A row that was reworded since is still recognised, by its origin or by the id that its question gave it.
        """
        labels: set[str] = set()
        inputs_by_question: dict[int, list[set[int]]] = defaultdict(list)

        def remember(row: Data) -> None:
            labels.update(str(row.get(column)) for column in (self._id_column, self._column(ORIGIN_COLUMN)))
            question, inputs = self._identity(row)
            inputs_by_question[question].append(inputs)

        for row in self._file.rows() if self._file else ():
            remember(row)
        added, left_out = [], []
        for conversation in conversations:
            row = self._row(conversation)
            question, inputs = self._identity(row)
            is_asked = any(inputs <= others for others in inputs_by_question[question])
            if is_asked or conversation.origin in labels or self._id_of(row) in labels:
                skipped["already_there"] += 1
            elif reason := why_unwritable(row, self._path):
                left_out.append(f"The row from {conversation.origin} was left out: {reason}.")
            else:
                remember(row)
                added.append((conversation, row))
        return added, left_out

    def _read(self) -> RowFile | None:
        """None for a file that these rows will start."""
        path, settings = self._path, self._config.dataset_settings(self._name)
        is_new = is_jsonl(path) and not (path.exists() and path.stat().st_size) and settings == DatasetSettings()
        return None if is_new else scan_rows(path, settings=settings, name=self._name)

    def _column(self, name: str) -> str:
        return column_for(name, self._columns)

    def _row(self, conversation: Conversation) -> Data:
        """The answer goes only where recorded answers go. What was expected is for a person to write."""
        row = self._asking(conversation)
        if conversation.answer and (response := self._column("response")) in self._columns:
            row[response] = conversation.answer
        for key, value in conversation.columns.items():
            column = self._column(key)
            is_failed_answer = conversation.reason is not None and value == conversation.answer
            is_failed_answer &= column.lower() != "context"
            if (column in self._columns or not self._file) and not is_failed_answer:
                row.setdefault(column, value)
        row |= {self._column(ORIGIN_COLUMN): conversation.origin, **self._values}
        if self._column(self._id_column).lower() not in (
            self._query.lower(),
            "messages",
            "turns",
        ):  # or the question is the id
            row[self._id_column] = self._id_of(row)
        order = [self._id_column, *self._columns]
        return {key: row[key] for key in (*order, *row) if key in row}

    def _asking(self, conversation: Conversation) -> Data:
        """The columns that hold the question, and the turns before it, without which nobody could answer it."""
        row: Data = {}
        turns = [text for message in conversation.asked if (text := last_said([message], "user"))]
        columns = self._columns if self._file else conversation.columns
        if self._messages in self._columns:
            row[self._messages] = conversation.asked if self._ends_with_user else conversation.messages
        if self._turns in columns and (len(turns) > 1 or self._query not in columns):
            row[self._turns] = turns
        if self._query in columns or not row:
            row[self._query] = conversation.question if row else _transcript(conversation.asked)
        return row

    def _question(self, row: Data) -> str:
        """All that was asked, from whichever column has the most of it."""
        if isinstance(turns := row.get(self._turns), list) and turns:
            return _transcript([{"role": "user", "content": turn} for turn in turns])
        value = row.get(self._messages) or row.get(self._query) or ""
        if messages := as_maps(value):
            return _transcript(_up_to_last_question(messages), with_files=True)
        return as_text(value) or ""

    def _inputs(self, row: Data) -> dict[str, str]:
        """The other columns that can make the same words another question, such as `context` or a customer's tier."""
        others = (self._id_column, self._query, self._messages, self._turns, *self._values)
        texts = {key: as_text(row[key]) for key in sorted(row) if key not in others and key.lower() not in _NO_INPUTS}
        return {key: text for key, text in texts.items() if text}

    def _identity(self, row: Data) -> tuple[int, set[int]]:
        """Hashes of the question and of each input, whatever their case and spacing."""
        inputs = {hash((column, *_words(text))) for column, text in self._inputs(row).items()}
        return hash(tuple(_words(self._question(row)))), inputs

    def _id_of(self, row: Data) -> str:
        return f"q-{digest(_words(' '.join([self._question(row), *self._inputs(row).values()])))}"

    def _to_fill(self, rows: list[Data]) -> list[str]:
        """The columns that every other row has. An eval maps a column only while every row has it."""
        if self._file is None:
            return []
        shared = [column for column in self._columns if not self._file.summary.lacking(column)[0]]
        missing = [column for column in shared if any(row.get(column) in (None, "") for row in rows)]
        return [self._file.settings.columns.get(column, column) for column in missing]

    def _notes(self, added: list[tuple[Conversation, Data]]) -> Iterator[str]:
        if any(item.from_production for item, _ in added):
            yield "These are customers' own words, and nothing is redacted. Remove personal data before you commit."
        if follow_ups := sum(row.get(self._query, item.question) != item.question for item, row in added):
            yield f"In {count(follow_ups, 'row')}, `{self._query}` holds the whole conversation up to the question."
        new = dict.fromkeys(column for _, row in added for column in row if column not in self._columns)
        if new and is_table(self._path):
            yield f"The other rows get an empty {listed(new)} cell, so the next plan shows them as changed."


def _transcript(messages: list[Message], *, with_files: bool = False) -> str:
    """`User: ...` and `Assistant: ...` in turn. A question with nothing before it is itself."""
    lines = []
    for message in messages:
        if (role := message.get("role")) in ("user", "assistant"):
            parts = as_maps(message.get("content")) if with_files and role == "user" else []
            files = [as_line(part) for part in parts if "text" not in part]
            if text := " ".join(filter(None, [last_said([message], role), *files])):
                lines.append((role.capitalize(), text))
    if sum(role == "User" for role, _ in lines) == 1:
        return lines[-1][1]
    return "\n".join(f"{role}: {text}" for role, text in lines)


def _words(text: str) -> list[str]:
    return unicodedata.normalize("NFKC", text).casefold().split()


def _roles(messages: Any) -> list[Any]:
    return [item.get("role") for item in messages if isinstance(item, dict)] if isinstance(messages, list) else []
