"""Errors that a person can act on. Surfaces show the message and never a traceback."""

from typing import Annotated, TypedDict


class RemitError(Exception):
    """The base of all errors that are shown to a person."""

    code = "error"

    def __init__(
        self,
        message: str,
        *,
        code: str | None = None,
        key: str | None = None,
        problem: str | None = None,
        missing_key: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.key = key
        """The manifest key that is at fault, in dotted form, for a form to point at."""
        self.problem = message if problem is None else problem
        """The message without the file, task or key that it starts with, for showing beside the key's field."""
        self.missing_key = missing_key
        """The manifest key that has to be added, if the fault is that one is lacking."""
        if code:
            self.code = code


class BadInput(RemitError):
    """What was typed or written is wrong, whatever state things are in."""

    code = "bad-input"


class NotFound(BadInput):
    """No task, run or other thing has the name or id that was given."""

    code = "not-found"


class Refused(RemitError):
    """The request makes sense, but not in the present state."""

    code = "refused"


class TooLarge(BadInput):
    """The input is over a limit of size."""

    code = "too-large"


class Unauthenticated(Refused):
    """The caller has not shown who they are."""

    code = "unauthenticated"


class Forbidden(Refused):
    """This person or token may not do that, whatever state things are in."""

    code = "forbidden"


class TooMany(Refused):
    """The caller is over a rate or a quota, and may try again in `retry_after` seconds."""

    code = "too-many"

    def __init__(self, message: str, retry_after: float) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class FaultDocument(TypedDict):
    code: Annotated[str, "A fixed word, such as `stale-revision`."]
    message: Annotated[str, "What is wrong and what to do, for a person."]


class ErrorDocument(TypedDict):
    error: FaultDocument


def error_document(code: str, message: str) -> ErrorDocument:
    """Build the JSON form of an error, which is the same from the API, from `--json` and from a model's tools."""
    return {"error": {"code": code, "message": message}}
