"""The two usual ways in which a repository cannot be had."""

from remit.model.outcome import AttemptEnded, Reason


class Unreachable(AttemptEnded):
    """Trying again is of no use until somebody changes something."""

    def __init__(self, detail: str) -> None:
        super().__init__(Reason.REPOSITORY_UNREACHABLE, detail)


class Unavailable(AttemptEnded):
    """A passing fault. `after`: the seconds to wait, if they are known."""

    def __init__(self, detail: str, after: float | None = None) -> None:
        super().__init__(Reason.UNAVAILABLE, detail)
        self.after = after
