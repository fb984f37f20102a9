"""Reads the config, and the entries of each of its sections."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from azeval.reconciler.config.includes import REF, Includes
from azeval.reconciler.config.variables import expand_text
from azeval.reconciler.config.workspace import CONFIG_NAME, CONFIG_SECTIONS, Workspace, declarations_of
from azeval.reconciler.core.declared import Declared
from azeval.reconciler.core.diagnostics import Diagnostics, FileError
from azeval.reconciler.core.documents import load_document, parse_yaml
from azeval.reconciler.core.locations import Location, Map, Seq
from azeval.reconciler.core.suggestions import command
from azeval.reconciler.core.wording import did_you_mean, listed

_OLDER_FORMAT_KEYS = frozenset(("agent", "options", "dataset", "dataset_reference", "dataset_file", "trace_days"))


def is_older_format(document: Map) -> bool:
    """Whether this is the eval.yaml of `azd ai agent eval`: one eval, at the top level."""
    return "evals" not in document and "datasets" not in document and bool(_OLDER_FORMAT_KEYS & document.keys())


def read_config(workspace: Workspace, diagnostics: Diagnostics) -> Map:
    empty = Map(Location(workspace.config_path))
    inline = declarations_of(workspace.service) if workspace.service else empty
    try:
        document = inline if inline.keys() - {REF} else load_document(workspace.config_path, diagnostics)
        if document is None:
            return empty
        if not isinstance(document, Map):
            raise FileError(
                Location(workspace.config_path, 1), "The file does not hold a map.", f"Use {listed(CONFIG_SECTIONS)}."
            )
        if is_older_format(document):
            message = "This is the older eval.yaml format, of the removed `azd ai agent eval` command."
            raise FileError(document.location, message, f"Run `{command('migrate')}` to convert it to {CONFIG_NAME}.")
        resolved: Map = Includes(workspace.variables, diagnostics).resolve(document)
    except FileError as error:
        diagnostics.add(error)
        return empty
    for key in resolved.keys() - {*CONFIG_SECTIONS, REF}:
        diagnostics.error(
            resolved.at(key),
            f"`{key}` is not a key here.",
            did_you_mean(key, CONFIG_SECTIONS, f"Use {listed(CONFIG_SECTIONS, 'or')}."),
        )
    return resolved


def declared_by_neighbours(workspace: Workspace, config: Map) -> set[tuple[str, str]]:
    """The section and name of what only the other eval services declare whose configs share this one's azeval.yaml."""
    services = workspace.manifest.all_services if workspace.manifest else {}
    found: set[tuple[str, str]] = set()
    for key, path in workspace.neighbours.items():
        if path.parent == workspace.config_path.parent and path.is_file():
            neighbour = replace(workspace, config_path=path, service=services[key])
            found |= _declared_in(read_config(neighbour, Diagnostics(workspace.root)), workspace)
    return found - _declared_in(config, workspace) if found else found


def _declared_in(config: Map, workspace: Workspace) -> set[tuple[str, str]]:
    unreported = Diagnostics(workspace.root)  # a config's errors are reported when it is read for its own sake
    return {
        (section, expand_text(str(entry.get("name")), entry.location, workspace.variables, unreported))
        for section in CONFIG_SECTIONS
        for entry in entries_of(config, section, unreported)
        if isinstance(entry, Map)
    }


def entries_of(document: Map, key: str, diagnostics: Diagnostics) -> Seq:
    entries = document.get(key)
    if isinstance(entries, Seq):
        return entries
    if entries is not None:
        diagnostics.error(document.at(key), f"`{key}` must be a list.", "Start each entry with `- name: NAME`.")
    return Seq(document.location)


D = TypeVar("D", bound=Declared)


def read_section(
    document: Map, key: str, read: Callable[[Map], D | None], diagnostics: Diagnostics
) -> dict[str, D | None]:
    """Each declared name, with None where the entry was too invalid to use."""
    entries = entries_of(document, key, diagnostics)
    found: dict[str, D | None] = {}
    first_at: dict[str, Location] = {}
    for entry, location in zip(entries, entries.locations, strict=True):
        if not isinstance(entry, Map):
            name = entry if isinstance(entry, str) else "NAME"
            diagnostics.error(location, f"Each entry of `{key}` must be a map.", f"Write `- name: {name}`.")
            found.setdefault(name, None)
            continue
        written, name_at = str(entry.get("name")), entry.at("name")
        declared = read(entry)
        name = declared.name if declared else written
        if declared and name in first_at:
            diagnostics.error(
                name_at, f"`{name}` is already declared, at {diagnostics.cite(first_at[name])}.", "Rename one."
            )
        found.setdefault(name, declared)
        first_at.setdefault(name, name_at)
    return found


def warn_of_case_clashes(section: Mapping[str, Declared | None], diagnostics: Diagnostics) -> None:
    seen: dict[str, str] = {}
    for name, item in section.items():
        if item and (other := seen.setdefault(name.casefold(), name)) != name:
            message = f"`{name}` and `{other}` differ only in case, so the service may take them for one {item.kind}."
            diagnostics.warning(item.entry.at("name"), message, "Rename one.")


def earlier_value(text: str, path: Path, key: str) -> object:
    """From an earlier text of this file. None if that cannot be read."""
    try:
        document = parse_yaml(text, path, Diagnostics(path.parent))
    except FileError:
        return None
    return document.get(key) if isinstance(document, Map) else None


def names_in(text: str, path: Path, section: str) -> list[str]:
    """What an earlier text of this file declared in that section."""
    entries = earlier_value(text, path, section)
    if isinstance(entries, list):
        return [str(entry.get("name")) for entry in entries if isinstance(entry, Map)]
    return list(entries) if isinstance(entries, Map) else []
