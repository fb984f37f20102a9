"""What `pull` and `import` wrote."""

from collections.abc import Iterator, Sequence

from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import count
from azeval.reconciler.views.terminal import Line, Part, Styled, advice, table
from azeval.schemas.authoring import Imported, Pulled

_STATUS = {
    "imported": Styled("imported", "good"),
    "named": Styled("read-only", "warn"),
    "skipped": Styled("skipped", "bad"),
    "already_declared": Styled("already declared", "dim"),
}


def pull_lines(pulled: Sequence[Pulled], *, named: bool) -> Iterator[Line]:
    if not pulled:
        yield "Nothing to pull: " + ("the project has nothing newer." if named else "there is no conflict.")
        return
    for item in pulled:
        yield [Styled(item.address, "bold"), f": version {item.version} is now in {item.file}"]
        yield from (f"    {note}" for note in item.notes)
    yield ""
    yield advice(f"Review and commit the change, then run `{command('plan')}`.")


def import_lines(imported: Sequence[Imported], config: str) -> Iterator[Line]:
    rows: list[list[Part]] = [[item.address, _STATUS[item.status], item.source, item.file or ""] for item in imported]
    yield from ["", *table((), rows, indent="  "), ""] if rows else ()
    notes: list[Line] = [
        [Styled("Note: ", "info"), f"{item.address}: {note}"] for item in imported for note in item.notes
    ]
    yield from [*notes, ""] if notes else ()
    if added := sum(item.status in ("imported", "named") for item in imported):
        has_monitors = any(item.file and item.address.startswith("monitor.") for item in imported)
        yield Styled(f"Added {count(added, 'object')} to {config}{' and azeval.yaml' if has_monitors else ''}.", "good")
        yield advice(f"Next, `{command('apply')}` stamps those that have no owner as yours. It publishes no version.")
    else:
        yield "Nothing to import."
