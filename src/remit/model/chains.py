"""The shape that chains may have, and whether a parent's run calls for a child."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping

from remit.model.errors import BadInput
from remit.model.limits import CHAIN_DEPTH, CHAIN_FAN_OUT
from remit.model.outcome import Status
from remit.model.task_options import After
from remit.model.text.spelling import did_you_mean


class Links:
    """Each task's parent, as things would be once a manifest is applied."""

    def __init__(self, parents: Mapping[str, str], names: Collection[str]) -> None:
        self._parents = parents
        self._names = names
        self._children = Counter(parents.values())

    def check(self, name: str) -> None:
        """Raises BadInput if the chain that leads to this task cannot be."""
        if (parent := self._parents[name]) not in self._names:
            hint = did_you_mean(parent, self._names, "Add it to the manifest, or apply it first.")
            raise BadInput(f"there is no task named {parent!r}. {hint}")
        if self._children[parent] > CHAIN_FAN_OUT:
            raise BadInput(f"{parent} would have {self._children[parent]:,} children; the limit is {CHAIN_FAN_OUT}.")
        line = self.line_to(name)
        if line[-1] in line[:-1]:
            raise BadInput(f"this makes a cycle: {' after '.join(line)}.")
        if len(line) - 1 > CHAIN_DEPTH:
            raise BadInput(f"this makes a chain more than {CHAIN_DEPTH} deep: {' after '.join(line)}.")

    def line_to(self, name: str) -> list[str]:
        """The task and its ancestors, up to the first that is repeated or lies too deep."""
        line = [name]
        while line[-1] in self._parents and line[-1] not in line[:-1] and len(line) <= CHAIN_DEPTH + 1:
            line.append(self._parents[line[-1]])
        return line


def why_not_fired(
    after: After, status: Status, output: Callable[[], str], search: Callable[[str, str], bool]
) -> str | None:
    """None if a parent's run that ended so calls for the child."""
    ended_as = "success" if status is Status.SUCCEEDED else "failure" if status.is_failure else None
    if ended_as is None or after.on not in (ended_as, "complete"):
        return f"it ended as {status}"
    if after.contains and after.contains not in output():
        return f"its output did not contain {after.contains!r}"
    if after.matches and not search(after.matches, output().strip()):
        return f"its output did not match {after.matches}"
    return None
