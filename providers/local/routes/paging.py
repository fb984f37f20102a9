"""Link and cursor paging. Entries are JSON text, so a page of stored documents is sent without parsing them."""

import re
from collections.abc import Sequence
from urllib.parse import quote, urlencode

from flask import Response, request

from azeval.providers.local.errors import invalid
from azeval.providers.local.routes.wire import json_response, project
from azeval.providers.local.store import encode

Entry = tuple[str, str]
"""A key to continue after, and the JSON to send."""

DEFAULT_LIMIT = 20
MAX_LIMIT = 100
_TOKEN = "continuationToken"


def limit(default: int = DEFAULT_LIMIT) -> int:
    asked = request.args.get("limit", str(default))
    if not re.fullmatch(r"[0-9]{1,3}", asked) or not 1 <= int(asked) <= MAX_LIMIT:
        raise invalid(f"'limit' must be a whole number from 1 to {MAX_LIMIT}.")
    return min(int(asked), project().options.page_size)


def choice(parameter: str, *allowed: str) -> str:
    """A query parameter with fixed values, the first of which is the default."""
    value = request.args.get(parameter, allowed[0]).lower()
    if value not in allowed:
        raise invalid(f"'{parameter}' must be one of: {', '.join(allowed)}.")
    return value


def link_token() -> str:
    """Link pages run in descending order of key, so the first one starts below a key that sorts last."""
    return request.args.get(_TOKEN, "\U0010ffff")


def link_page(entries: Sequence[Entry], size: int, last_link: str | None = None) -> Response:
    """`entries` needs only the keys below `link_token`, and one more than fits if there is a next page.

    The last page has `last_link`, or no link at all.
    """
    token = link_token()
    entries = sorted((entry for entry in entries if entry[0] < token), reverse=True)
    link = last_link
    if len(entries) > size:
        query = urlencode(request.args.to_dict() | {_TOKEN: entries[size - 1][0]})
        link = f"{request.scheme}://{request.host}{quote(request.script_root + request.path)}?{query}"
    link_field = "" if link is None else f',"nextLink":{encode(link)}'
    return json_response(f'{{"value":[{",".join(text for _, text in entries[:size])}]{link_field}}}')


def cursor_page(entries: Sequence[Entry], size: int) -> Response:
    """`entries` holds one more than fits if there is a next page."""
    page = entries[:size]
    first, last = (page[0][0], page[-1][0]) if page else (None, None)
    return json_response(
        f'{{"object":"list","data":[{",".join(text for _, text in page)}],'
        f'"first_id":{encode(first)},"last_id":{encode(last)},"has_more":{encode(len(entries) > size)}}}'
    )


def cursor_clause(table: str, columns: Sequence[str] = ("seq",)) -> tuple[str, list[object]]:
    """SQL to follow a WHERE clause, and its values: what is listed by now, after the cursor, in the order asked."""
    descending = choice("order", "asc", "desc") == "desc"
    sql, key = "AND written <= ?", ", ".join(columns)
    values: list[object] = [project().listed_until()]
    if after := request.args.get("after"):
        position = project().store.one(f"SELECT {key} FROM {table} WHERE id = ?", after)
        if position is None:
            raise invalid(f"'after' names '{after}', which does not exist.")
        sql += f" AND ({key}) {'<' if descending else '>'} ({', '.join('?' * len(columns))})"
        values += position
    order = ", ".join(f"{column} {'DESC' if descending else 'ASC'}" for column in columns)
    return f"{sql} ORDER BY {order} LIMIT ?", [*values, limit() + 1]
