"""The rules for chains of tasks: the shapes that they may have, and whether a parent's run fires a child."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping

from remit.model.errors import BadInput
from remit.model.limits import CHAIN_DEPTH, CHAIN_FAN_OUT
from remit.model.outcome import Status
from remit.model.task_options import After
from remit.model.text.spelling import did_you_mean


class ChainGraph:
    """The parent of each task that has one, by name. It can describe the tasks as a manifest would leave them."""

    def __init__(self, parents: Mapping[str, str], names: Collection[str]) -> None:
        self._parents = parents
        self._names = names
        self._children = Counter(parents.values())

    def check(self, name: str) -> None:
        """Raise BadInput if a task's parent is unknown or has too many children, or its chain loops or is too deep."""
        if (parent := self._parents[name]) not in self._names:
            hint = did_you_mean(parent, self._names, "Add it to the manifest, or apply it first.")
            raise BadInput(f"there is no task named {parent!r}. {hint}")
        if self._children[parent] > CHAIN_FAN_OUT:
            raise BadInput(f"{parent} would have {self._children[parent]:,} children; the limit is {CHAIN_FAN_OUT}.")
        ancestry = self.list_ancestry(name)
        if ancestry[-1] in ancestry[:-1]:
            raise BadInput(f"this makes a cycle: {' after '.join(ancestry)}.")
        if len(ancestry) - 1 > CHAIN_DEPTH:
            raise BadInput(f"this makes a chain more than {CHAIN_DEPTH} deep: {' after '.join(ancestry)}.")

    def list_ancestry(self, name: str) -> list[str]:
        """Return a task and its ancestors, up to the first that is repeated or lies too deep."""
        ancestry = [name]
        while ancestry[-1] in self._parents and ancestry[-1] not in ancestry[:-1] and len(ancestry) <= CHAIN_DEPTH + 1:
            ancestry.append(self._parents[ancestry[-1]])
        return ancestry


def explain_why_child_is_not_fired(
    after: After, status: Status, read_output: Callable[[], str], search: Callable[[str, str], bool]
) -> str | None:
    """Say why a parent's run does not fire the child that has this `after`, or return None if it does.

    `search` takes a pattern and a text, and says whether the pattern is found.
    """
    ended_as = "success" if status is Status.SUCCEEDED else "failure" if status.is_failure else None
    if ended_as is None or after.on not in (ended_as, "complete"):
        return f"it ended as {status}"
    if after.contains and after.contains not in read_output():
        return f"its output did not contain {after.contains!r}"
    if after.matches and not search(after.matches, read_output().strip()):
        return f"its output did not match {after.matches}"
    return None
