"""Finds the branch that a GitHub event is about, for a task that was approved to work on the event's code.

It must be a branch of the task's own repository. A fork's code comes by `fork_commit.py`.
"""

from collections.abc import Collection

from remit.model.definition import Definition
from remit.model.github.filters import CLOSED, MERGED, PUSH
from remit.model.github.payloads import CHECKS, read_event
from remit.model.loose_json import LooseJson
from remit.model.outcome import AttemptEnded, Reason
from remit.model.repository import get_branch_prefix, is_branch


def find_event_branch(payload: LooseJson, names: Collection[str], task: str, definition: Definition) -> str | None:
    """Return the branch that the event's run works on, or None for the task's usual one.

    `names` are the names of the task's repository. Raises AttemptEnded if the branch is in another repository, is not
    valid, or was made by this task.
    """
    kinds = [kind for kind in ("pull_request", *CHECKS) if payload[kind].value] + [PUSH] * bool(payload["ref"].text)
    takes_any = definition.repository is not None and definition.repository.event_branch
    if not kinds or not (takes_any or (definition.takes_forks and kinds[0] != PUSH)):
        return None
    is_comment = bool(payload["comment"].value or payload["review"].value)
    if kinds[0] == "pull_request" and is_comment:  # whichever kind it is, only its pull request matters here
        payload = LooseJson(payload.fields | {"action": "synchronize"})
    found = read_event(kinds[0], payload)
    is_ours = payload["repository.full_name"].text.lower() in {name.lower() for name in names}
    if isinstance(found, str) or found.is_fork is not False or not is_ours:
        raise AttemptEnded(Reason.NO_REPOSITORY, "The event's branch is not in the task's own repository.")
    if found.event == CLOSED and not takes_any:  # its branch may be gone, and its code is no longer proposed
        return None
    has_own_branch = kinds[0] == "pull_request" and found.event != MERGED
    branch = payload["pull_request.head.ref"].text if has_own_branch else found.branch or ""
    if not is_branch(branch):
        raise AttemptEnded(Reason.NO_REPOSITORY, "The event names no branch that git would take.")
    if branch.startswith(get_branch_prefix(task)):
        if is_comment:  # a person has asked, and the run goes on from the task's pull request
            return None
        # Or each pull request that failed its checks would bring another.
        raise AttemptEnded(Reason.NOTHING_TO_DO, f"The event is about {branch}, which this task made itself.")
    return branch
