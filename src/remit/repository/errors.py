"""The errors that end an attempt when its repository cannot be fetched or pushed to."""

from remit.model.outcome import AttemptEnded, Reason


class RepositoryUnreachable(AttemptEnded):
    """A lasting failure: trying again is of no use until somebody changes something."""

    def __init__(self, detail: str) -> None:
        super().__init__(Reason.REPOSITORY_UNREACHABLE, detail)


class RepositoryUnavailable(AttemptEnded):
    """A temporary failure. `after` is the seconds to wait before trying again, if they are known."""

    def __init__(self, detail: str, after: float | None = None) -> None:
        super().__init__(Reason.UNAVAILABLE, detail)
        self.after = after
