"""Points out to an agent, once, the files that it has left uncommitted, before they go into its pull request."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from remit.engines.port import AttemptContext, WorkCheck
from remit.engines.quoting import fence

if TYPE_CHECKING:
    from remit.runner.cloning import AttemptClone

_ADVICE = (
    "Whatever is uncommitted when you finish goes into the pull request, as one more commit. Commit what belongs "
    "there, and delete or revert what does not, such as scratch files and logs. Then call `finish` again, with the "
    "whole summary and the title. If all of it belongs and you cannot commit, just call `finish` again."
)


class UncommittedCheck:
    """A `WorkCheck` that comes before the task's `verify`, if it has one."""

    def __init__(self, clone: "AttemptClone", context: AttemptContext, verifier: WorkCheck | None) -> None:
        self._clone, self._context, self._verifier = clone, context, verifier
        self._has_told = False

    @property
    def may_send_back(self) -> bool:
        return not self._has_told or bool(self._verifier and self._verifier.may_send_back)

    def check(self, has_budget: Callable[[], bool], *, has_report: bool) -> str | None:
        if has_report and not self._has_told and has_budget():
            with self._context.stop_signal.pause_timeout():
                files = self._clone.list_uncommitted()
            if files:
                self._has_told = True
                return f"You have left files uncommitted.\n\n{fence('The list', files)}\n\n{_ADVICE}"
        return self._verifier.check(has_budget, has_report=has_report) if self._verifier else None
