"""Doctor's check of the tasks that poll GitHub. It asks GitHub nothing, and judges by each task's last poll."""

from collections.abc import Iterator

from remit.model.advice import Command
from remit.model.messages.wording import format_count
from remit.operations.doctor.findings import Finding, Installation, ok, warning
from remit.transitions.polls import is_polled


def check_polls(installation: Installation) -> Iterator[Finding]:
    if not (session := installation.opened_session):  # the check of the store says why
        return
    with session.store.read() as tx:
        polls = tx.polls.list_of_enabled_tasks()
        tasks = tx.tasks.get_by_ids([poll.task_id for poll in polls])
        polls = [poll for poll in polls if is_polled(tx, tasks[poll.task_id])]
    for poll in polls:
        if poll.error:
            name = tasks[poll.task_id].name
            yield warning(f"{name} cannot poll GitHub. " + poll.error, Command("why", name))
    if working := sum(not poll.error for poll in polls):
        yield ok(f"GitHub is polled for {format_count(working, 'task')}.")
