"""Finds the branch that a GitHub event is about, for a task that was approved to work on the event's branch.

This is the only thing that an event may choose, and it must be a branch of the task's own repository.
"""

from collections.abc import Collection

from remit.model.github.filters import PULL_EVENTS
from remit.model.github.payloads import CHECKS, read_event
from remit.model.loose_json import LooseJson
from remit.model.outcome import AttemptEnded, Reason
from remit.model.repository import get_branch_prefix, is_branch


def find_event_branch(payload: LooseJson, names: Collection[str], task: str) -> str | None:
    """Return the event's branch, or None if it has none. `names` are the names of the task's repository.

    Raises AttemptEnded if the branch is in another repository, is not valid, or was made by this task.
    """
    kinds = [kind for kind in ("pull_request", *CHECKS) if payload[kind].value] + ["push"] * bool(payload["ref"].text)
    if not kinds or payload["issue"].value:
        return None
    found = read_event(kinds[0], payload)
    is_ours = payload["repository.full_name"].text.lower() in {name.lower() for name in names}
    if isinstance(found, str) or found.is_fork is not False or not is_ours:
        raise AttemptEnded(Reason.NO_REPOSITORY, "The event's branch is not in the task's own repository.")
    branch = payload["pull_request.head.ref"].text if found.event in PULL_EVENTS else found.branch or ""
    if not is_branch(branch):
        raise AttemptEnded(Reason.NO_REPOSITORY, "The event names no branch that git would take.")
    if branch.startswith(get_branch_prefix(task)):  # or each pull request that failed its checks would bring another
        raise AttemptEnded(Reason.NOTHING_TO_DO, f"The event is about {branch}, which this task made itself.")
    return branch
