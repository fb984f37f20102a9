"""Reading requests and writing responses."""

import json
from typing import cast

from flask import Response, request

from azeval.providers.local.errors import ApiError, unbindable
from azeval.providers.local.project import Project
from azeval.providers.local.store import Json, encode, finite_number
from azeval.providers.local.validation import RequestModel, bind

PROJECT_KEY = "azeval.project"


def project() -> Project:
    return cast(Project, request.environ[PROJECT_KEY])


def json_response(document: Json | str, status: int = 200) -> Response:
    """Text is taken to be JSON already."""
    return Response(document if isinstance(document, str) else encode(document), status, mimetype="application/json")


def no_content() -> Response:
    return Response(status=204)


def require_json() -> None:
    if not request.is_json:
        raise ApiError(415, "UnsupportedMediaType", "The request needs a JSON content type.")


def require_feature(feature: str) -> None:
    if feature not in [each.strip() for each in request.headers.get("Foundry-Features", "").split(",")]:
        message = f"This route is in preview. Send the header Foundry-Features: {feature}."
        raise ApiError(403, "preview_feature_required", message, param="Foundry-Features", type="invalid_request_error")


def body(model: type[RequestModel] = RequestModel) -> Json:
    require_json()
    try:
        document: Json = json.loads(request.get_data(), parse_constant=finite_number, parse_float=finite_number)
    except (ValueError, RecursionError) as error:
        raise unbindable(f"The body is not JSON: {error}") from None
    bind(model, document)
    return document
