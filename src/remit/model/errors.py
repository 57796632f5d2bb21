"""Errors that a person can act on. Surfaces show the message and never a traceback."""


class RemitError(Exception):
    code = "error"
    key: str | None = None
    """The manifest key that is at fault, for a form to point at."""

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


class TooLarge(BadInput):
    code = "too-large"


class Unauthenticated(Refused):
    """Whoever is asking has not shown who they are."""

    code = "unauthenticated"


class Forbidden(Refused):
    """Not for this person or token, in any state."""

    code = "forbidden"


class TooMany(Refused):
    code = "too-many"

    def __init__(self, message: str, retry_after: float) -> None:
        super().__init__(message)
        self.retry_after = retry_after
