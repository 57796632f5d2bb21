"""A reply to an agent's run, with the earlier runs of the conversation that it continues."""

from remit.model.fast_dataclass import frozen
from remit.model.outcome import CloneResult, Outcome


@frozen
class RepliedRun:
    """A finished run in a conversation, as a later reply needs to know it."""

    id: str
    trigger: str
    reply: str | None
    """The words that began the run, if it was a reply itself."""
    outcome: Outcome
    leases: tuple[str, ...] = ()
    """The ids of its attempts, which name their folders when the store is shared."""
    was_undone: bool = False
    commenter: str | None = None


@frozen
class Reply:
    """The owner's words, and the runs that came before them."""

    text: str
    earlier: tuple[RepliedRun, ...]
    """Oldest first. The last is the run that was replied to."""
    commenter: str | None = None
    """The GitHub login of the person who wrote the words in a comment, if they are not known to be the owner's."""

    @property
    def last_work(self) -> CloneResult | None:
        """What the conversation last did in a clone, which says on what branch it works."""
        return next((run.outcome.work for run in reversed(self.earlier) if run.outcome.work), None)

    @property
    def run_with_commits(self) -> RepliedRun | None:
        """The run whose branch the reply starts from: the latest whose work was kept, unless that changed nothing."""
        for run in reversed(self.earlier):
            if (work := run.outcome.work) and (work.branch or not work.count):
                return run if work.branch else None
        return None

    @property
    def run_with_artifacts(self) -> RepliedRun | None:
        """The latest run that left files in $REMIT_ARTIFACTS, which the reply finds there again."""
        return next((run for run in reversed(self.earlier) if any(file.is_own for file in run.outcome.artifacts)), None)
