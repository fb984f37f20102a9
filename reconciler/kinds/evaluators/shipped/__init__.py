"""Code that azeval publishes to Foundry.

The text of these modules is the content of users' evaluators. Any edit, even to a comment, plans a new version of each.
They keep to Foundry's rules for code, and import nothing of azeval but each other.
"""

import re
from functools import cache
from importlib.resources import files

_OWN_IMPORT = re.compile(r"^from azeval\..*\n", re.MULTILINE)


@cache
def joined(*modules: str) -> str:
    """The modules as one text, since Foundry takes one file."""
    texts = (files(__name__).joinpath(f"{name}.py").read_text(encoding="utf-8") for name in modules)
    return "\n\n".join(_OWN_IMPORT.sub("", text) for text in texts)
