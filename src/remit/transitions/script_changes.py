"""Records the changes to scripts that runs have found, and keeps a task that one has stopped from being resumed."""

from remit.model.access.actor import SCHEDULER
from remit.model.advice import Command, linked_step
from remit.model.errors import Refused
from remit.model.messages.script_changes import write_script_notice
from remit.model.notices import Notice, NoticeKind
from remit.model.outcome import Outcome, Reason
from remit.model.run import Run
from remit.model.task import Task
from remit.store import Transaction

_MAX_NOTICED = 200


def record_script_changes(tx: Transaction, task: Task, run: Run, outcome: Outcome) -> list[Notice]:
    """Remember the changes that a run found, and return a notice if one was let through for the first time."""
    if not (task.grant and task.grant.id == run.grant_id):
        return []
    alerts = tx.scripts.get_alerts(task.id)
    if outcome.reason is Reason.SCRIPT_CHANGED:
        tx.scripts.save_alerts(task.id, alerts._replace(needs_review=True))
        tx.inbox.dismiss_kind(task.id, NoticeKind.SCRIPT, tx.now, SCHEDULER)
        return []
    found = [change.identity for change in outcome.script_changes]
    if set(found) <= set(alerts.noticed):
        return []
    earlier = [identity for identity in alerts.noticed if identity not in found][-_MAX_NOTICED:]
    tx.scripts.save_alerts(task.id, alerts._replace(noticed=[*earlier, *found]))
    # The new diff is from the approved text too, so it takes the place of the last.
    tx.inbox.dismiss_kind(task.id, NoticeKind.SCRIPT, tx.now, SCHEDULER)
    return [Notice.for_task(task, NoticeKind.SCRIPT, write_script_notice(task.name), tx.now, run.id)]


def require_reviewed_scripts(tx: Transaction, task: Task) -> None:
    """Raise Refused if a changed script has stopped the task, and has been neither approved nor put back.

    This only spares a run that would be denied. The check that counts is the runner's, on the node that has the files.
    """
    if not (task.grant and (scripts := task.grant.authority.scripts) and tx.scripts.get_alerts(task.id).needs_review):
        return
    from remit.engines.scripts.read import ScriptReader

    reader = ScriptReader(tx.owners.get_by_name(task.owner), str(tx.home.root))
    if any(reader.read(script.named, script).script.version != script.version for script in scripts):
        review = linked_step("Review the change first", Command("approve", task.name))
        raise Refused(f"A script of {task.name} has changed since it was approved. " + review, code="script-changed")
