"""The exit statuses of `remit`, and the one that each kind of error gives."""

from remit.model.errors import BadInput, RemitError

NOT_SUCCEEDED, BAD_INPUT, REFUSED, INTERRUPTED = 1, 2, 3, 130


def to_exit_status(error: RemitError) -> int:
    return BAD_INPUT if isinstance(error, BadInput) else REFUSED
