"""A service that never stores or returns quite what it was sent."""

import json
import random
import re

from tests.support.unknowns import editing_answers, resent

_FILLERS = (None, "", {}, [], False, 0, "auto", {"mode": "default"})
_STRING_MAPS = ("tags", "metadata")


def adding_keys(seed, *, differently_each_time):
    """Adds keys, nulls and defaults at every depth of every response, reorders lists and reformats numbers."""
    shared = random.Random(seed)

    def dress(value, path):
        rng = shared if differently_each_time else random.Random(f"{seed}{path}")
        if isinstance(value, list):
            items = [dress(item, path) for item in value]
            return items[::-1] if path[-1] in ("required", "categories") and rng.random() < 0.5 else items
        if not isinstance(value, dict):
            return float(value) if type(value) is int and "definition" in path and rng.random() < 0.5 else value
        dressed = {key: dress(item, (*path, key)) for key, item in value.items()}
        if path[-1] in _STRING_MAPS:
            return dressed | {"service_region": "north"}
        return dressed | {f"x_{rng.randrange(9)}": rng.choice(_FILLERS) for _ in range(rng.randrange(3))}

    @editing_answers
    def middleware(_, body):
        for key in ("value", "data"):
            if isinstance(body.get(key), list):
                body[key] = [dress(item, ("",)) for item in body[key]]
                return
        body.update(dress(body, ("",)))

    return middleware


def rewriting_values(request, forward):
    """Stores text trimmed and with single spaces, a tag's value in capitals, and a judge's threshold one lower."""
    if request.method in ("GET", "DELETE") or not request.content or "/api/projects/" not in request.url.path:
        return forward(request)

    def rewrite(value, path):
        if isinstance(value, dict):
            return {key: rewrite(item, (*path, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [rewrite(item, path) for item in value]
        if path[-2:] == ("initialization_parameters", "threshold") and value > 1:
            return value - 1
        if not isinstance(value, str) or path[-1].startswith("azeval_") or path[-1] == "code_text":
            return value
        return value.upper() if path[0] == "tags" else re.sub(" +", " ", value.strip())

    return forward(resent(request, rewrite(json.loads(request.content), ())))
