"""Takes one task round and round through its states, by real commands that may be killed."""

from remit.control.queries import inspect
from tests.endurance import load
from tests.endurance.evidence import EVERYTHING


class Editor:
    """Makes the next change to one task each time that it is asked."""

    def __init__(self, installation, random):
        self._installation, self._random = installation, random

    def change(self, carry_out):
        """`carry_out` runs a command, and says whether it was killed. So does this."""
        before, lines = self._look()
        was_killed = carry_out(*self._next_command(*before[:2]))
        after, later_lines = self._look()
        assert (after != before) == (later_lines > lines), f"the audit trail disagrees: {before} became {after}"
        assert was_killed or after != before, f"a command that ended well left it {before}"
        assert after[0] != "ready", "it was approved and not enabled"
        return was_killed

    def _next_command(self, state, revision):
        if state == "draft":
            return "approve", "edited", "--enable", "--yes"
        if state == "paused":
            return "resume", "edited"
        if state == "enabled" and self._random.random() < 0.5:
            return "pause", "edited"
        return (
            "apply",
            self._installation.remit.manifest(edited=load.edited(self._installation.remit.work, revision + 1)),
            "--yes",
        )

    def _look(self):
        """Its state and revision, and the length of its audit trail."""
        session = self._installation.session
        if "edited" not in inspect.list_task_names(session):
            return (None, 0), 0
        task = inspect.get_task(session, "edited").task
        return (task.state, task.revision.number), len(inspect.list_changes(session, "edited", EVERYTHING))
