"""Errors that a person can act on. Surfaces show the message and never a traceback."""


class RemitError(Exception):
    code = "error"

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        if code:
            self.code = code


class BadInput(RemitError):
    """What was typed or written is wrong, whatever state things are in."""

    code = "bad-input"


class NotFound(BadInput):
    code = "not-found"


class Refused(RemitError):
    """The request makes sense, but not in the present state."""

    code = "refused"
