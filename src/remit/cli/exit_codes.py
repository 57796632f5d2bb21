"""Exit statuses."""

from remit.model.errors import BadInput, RemitError

NOT_SUCCEEDED, BAD_INPUT, REFUSED, INTERRUPTED = 1, 2, 3, 130


def status_of(error: RemitError) -> int:
    return BAD_INPUT if isinstance(error, BadInput) else REFUSED
