"""Takes queued runs through the gate and claims them. Nothing is spawned until this has committed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from remit.closing import follow_through
from remit.model.gate import through_gate
from remit.model.ids import new_id
from remit.model.request import Request
from remit.model.run import Attempt, Run
from remit.store import Queued, Transaction


@dataclass(frozen=True)
class Claim:
    run: Run
    attempt: Attempt
    request: Request


def admit(tx: Transaction, queued: Sequence[Queued], worker: str) -> tuple[list[Claim], list[Run]]:
    """The runs that were claimed, and those that were turned away."""
    busy = {each.task.id for each in queued if each.busy}
    claims, refused = [], []
    for waiting, task, _ in queued:
        run = through_gate(waiting, task, busy=task.id in busy, now=tx.now)
        if run.outcome:
            refused.append(run)
            continue
        busy.add(task.id)
        grant = task.require_grant(tx.now)
        request = Request(run.id, task.name, run.trigger.value, run.due_at, task.definition, grant.authority)
        if request.may_need_secrets:
            request = replace(request, sealed=tx.secrets.owned_by(task.owner))
        claims.append(Claim(run.started(grant, tx.now), Attempt(new_id(), run.id, 1, worker, tx.now), request))
    tx.runs.save([*refused, *(claim.run for claim in claims)])
    tx.attempts.add([claim.attempt for claim in claims])
    follow_through(tx, refused, {each.task.id: each.task for each in queued})
    return claims, refused
