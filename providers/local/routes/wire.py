"""Reading requests and writing responses."""

import json
from typing import Any, TypeVar, cast

from flask import Response, request
from pydantic import BaseModel, ConfigDict, ValidationError

from providers.local.errors import ApiError, invalid, unbindable
from providers.local.project import Project
from providers.local.store import Json, encode, finite_number

PROJECT_KEY = "azeval.project"
_MAX_PAIRS, _MAX_KEY, _MAX_VALUE = 16, 64, 512


class Shape(BaseModel):
    """Checks part of a request. What is stored is the JSON as it was sent."""

    model_config = ConfigDict(strict=True, defer_build=True)


ShapeT = TypeVar("ShapeT", bound=Shape)


def project() -> Project:
    return cast(Project, request.environ[PROJECT_KEY])


def reply(document: Json | str, status: int = 200) -> Response:
    """Text is taken to be JSON already."""
    return Response(document if isinstance(document, str) else encode(document), status, mimetype="application/json")


def no_content() -> Response:
    return Response(status=204)


def require_json() -> None:
    if not request.is_json:
        raise ApiError(415, "UnsupportedMediaType", "The request needs a JSON content type.")


def body(shape: type[Shape] = Shape) -> Json:
    require_json()
    try:
        document: Json = json.loads(request.get_data(), parse_constant=finite_number, parse_float=finite_number)
    except (ValueError, RecursionError) as error:
        raise unbindable(f"The body is not JSON: {error}") from None
    bind(shape, document)
    return document


def bind(shape: type[ShapeT], document: Any) -> ShapeT:
    try:
        return shape.model_validate(document)
    except ValidationError as error:
        fault = error.errors()[0]
        raise unbindable(f"{'.'.join(map(str, fault['loc'])) or 'body'}: {fault['msg']}") from None


def string_map(field: str, pairs: Json | None) -> dict[str, str]:
    """Tags or metadata, without the keys set to null and within the service's limits."""
    kept = {key: value for key, value in (pairs or {}).items() if value is not None}
    if len(kept) > _MAX_PAIRS:
        raise invalid(f"'{field}' has {len(kept)} pairs; the limit is {_MAX_PAIRS}.")
    for key, value in kept.items():
        if len(key) > _MAX_KEY or len(value) > _MAX_VALUE:
            raise invalid(f"'{field}.{key}' is too long: keys may have {_MAX_KEY} characters, values {_MAX_VALUE}.")
    return kept
