"""Checking a request's body. What is stored is the JSON as it was sent."""

from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from azeval.providers.local.errors import invalid, unbindable
from azeval.providers.local.store import Json

_MAX_PAIRS, _MAX_KEY, _MAX_VALUE = 16, 64, 512


class RequestModel(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True)


ModelT = TypeVar("ModelT", bound=RequestModel)


def bind(model: type[ModelT], document: Any) -> ModelT:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise unbindable(first_error(error)) from None


def first_error(error: ValidationError) -> str:
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc'])) or 'body'}: {first['msg']}"


def string_map(field: str, pairs: Json | None) -> dict[str, str]:
    """Tags or metadata, without the keys set to null and within the service's limits."""
    kept = {key: value for key, value in (pairs or {}).items() if value is not None}
    if len(kept) > _MAX_PAIRS:
        raise invalid(f"'{field}' has {len(kept)} pairs; the limit is {_MAX_PAIRS}.")
    for key, value in kept.items():
        if len(key) > _MAX_KEY or len(value) > _MAX_VALUE:
            raise invalid(f"'{field}.{key}' is too long: keys may have {_MAX_KEY} characters, values {_MAX_VALUE}.")
    return kept
