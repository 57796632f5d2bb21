"""Stores what planning has worked out: new tasks, and new revisions as drafts."""

from collections.abc import Sequence
from datetime import datetime

from remit.closing.changes import save_change
from remit.closing.telling import tell
from remit.control import planning
from remit.control.planning import Applied
from remit.control.session import Session
from remit.manifest import Proposal
from remit.manifest.places import refuse
from remit.model.records import Change, Notice, NoticeKind
from remit.model.task import Task
from remit.store import Transaction


def carry_out(session: Session, tx: Transaction, proposals: Sequence[Proposal]) -> list[Applied]:
    results, faults = planning.plan(session, tx, proposals)
    refuse(faults[:1])
    store(session, tx, results)
    return results


def store(session: Session, tx: Transaction, results: Sequence[Applied]) -> None:
    tx.tasks.add([each.task for each in results if each.change == "created"])
    tx.tasks.add_revisions([each.task for each in results if each.change == "changed"])
    for each in results:
        if each.keeps_grant and each.task.grant and each.before and each.before.grant:
            tx.grants.add(each.task.id, each.task.grant)
            tx.grants.tolerate(each.task.grant.id, tx.grants.tolerated(each.before.grant.id))
        if each.before and each.before != each.task:
            save_change(tx, each.before, each.task)
    changes = [each for each in results if each.change != "unchanged"]
    tx.audit.add([Change.of(each.task, session.actor.name, each.change, tx.now) for each in changes])
    for each in results:
        if each.stopped:
            tell(tx, each.task, [_stopped(each.task, tx.now)])


def _stopped(task: Task, now: datetime) -> Notice:
    message = f"{task.name} has stopped, because it changed. To go on: remit approve {task.name} --enable"
    return Notice.of(task, NoticeKind.ATTENTION, message, now)
