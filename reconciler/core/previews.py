"""How a preview is told from main. It has an owner of its own, so main treats its objects as somebody else's."""

import re
from typing import NamedTuple

from azeval.reconciler.core.fingerprints import digest

LONGEST_NAME = 255
_OWNER_SEPARATOR = "@preview:"
_KEPT_OF_NAME = 200  # with the suffix, within the 255 characters of a dataset's name
_SUFFIX = re.compile(r"--pv-[a-z0-9-]{0,25}[0-9a-f]{8}$")


def preview_owner(main_owner: str, preview: str) -> str:
    return f"{main_owner}{_OWNER_SEPARATOR}{preview}"


class OwnerParts(NamedTuple):
    main: str  # main's owner
    preview: str | None  # the preview's name, if it is a preview's


def split_owner(owner: str) -> OwnerParts:
    main_owner, _, preview = owner.partition(_OWNER_SEPARATOR)
    return OwnerParts(main_owner, preview or None)


def preview_name(name: str, owner: str) -> str:
    """The remote name of a preview's own copy. The digest keeps apart what the readable part cannot."""
    words = re.findall("[a-z0-9]+", (split_owner(owner).preview or "").lower())
    readable = "-".join(words)[:24].strip("-")
    return f"{name[:_KEPT_OF_NAME]}--pv-{readable + '-' if readable else ''}{digest([owner, name])[:8]}"


def local_name(remote_name: str) -> str:
    """The name in the files, as far as a preview's name keeps it."""
    return _SUFFIX.sub("", remote_name)


def is_same_object(name: str, other: str) -> bool:
    """Whether two remote names are main's or a preview's for one declared object."""
    return name == other or (
        any(map(_SUFFIX.search, (name, other)))
        and local_name(name)[:_KEPT_OF_NAME] == local_name(other)[:_KEPT_OF_NAME]
    )
