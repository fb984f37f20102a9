"""The errors that the service returns, and those that end a row, a run or a job."""

from azeval.providers.local.store import Json


class ApiError(Exception):
    def __init__(self, status: int, code: str, message: str, **extra: object) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.body: Json = {"error": {"code": code, "message": message, **extra}}


class NotAvailableLocally(ApiError):
    """Foundry would accept the request, and the local project cannot. `fix` is one line that says what to do."""

    def __init__(self, message: str, fix: str) -> None:
        super().__init__(400, "NotAvailableLocally", message, fix=fix)
        self.fix = fix


def invalid(message: str) -> ApiError:
    return ApiError(400, "UserError", message)


def not_found(what: str) -> ApiError:
    return ApiError(404, "NotFound", f"{what} was not found.")


def invalid_eval(code: str, message: str) -> ApiError:
    """The specific code appears only in the text, as it does on Foundry."""
    return ApiError(400, "UserError", f"{code}: {message}", innerError={"code": "EvalValidationFailed"})


def unbindable(detail: str) -> ApiError:
    """Foundry blames a field named `request` for any body that it cannot bind."""
    return ApiError(
        400, "UserError", "The request field is required.", details=[{"code": "InvalidBody", "message": detail}]
    )


class WorkError(Exception):
    """Why a row, a run or a job has no result, in words for the user."""


class ModelOutputError(WorkError):
    """The model responded, but with nothing usable. Another request may do better."""
