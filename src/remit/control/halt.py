"""The halt: one switch that cancels every run and lets no new one start until it is lifted."""

from remit.control.session import Session, needs
from remit.model.access.actor import Actor, Scope
from remit.model.advice import Command, next_step
from remit.model.errors import BadInput, Refused
from remit.model.limits import DESCRIPTION_CHARS
from remit.model.notices import Halt
from remit.model.outcome import Reason
from remit.model.text.storable import make_storable
from remit.store import Transaction


@needs(Scope.ADMIN)
def halt(session: Session, reason: str | None = None) -> tuple[Halt, int]:
    """Halt Remit, and return the halt with the number of runs that it cancelled. An existing halt is left as it is."""
    from remit.transitions.finish_runs import cancel_run  # every listing loads this module

    if reason and len(reason) > DESCRIPTION_CHARS:
        raise BadInput(f"A reason is at most {DESCRIPTION_CHARS:,} characters.")
    with session.begin_change() as tx:
        if existing := tx.halts.get_current():
            return existing, 0
        tx.halts.add(new_halt := Halt(session.actor.name, tx.now, make_storable(reason or "") or None))
        session.audit_change(tx, "halted", reason=new_halt.reason)
        live = tx.runs.list_live()
        tasks = tx.tasks.get_by_ids({run.task_id for run in live})
        for run in live:
            cancel_run(tx, run, tasks[run.task_id], Reason.HALT, session.actor.name)
        return new_halt, len(live)


@needs(Scope.ADMIN)
def lift(session: Session) -> bool:
    """Lift the halt, and return whether there was one."""
    from remit.transitions.slots import fire_due_slots

    with session.begin_change() as tx:
        if tx.halts.get_current() is None:
            return False
        # With no scheduler to skip them, slots that fell during the halt would run now.
        while any(fire_due_slots(tx, tx.now)) or tx.tasks.list_due(tx.now, 1):
            pass
        tx.halts.clear()
        session.audit_change(tx, "halt-lifted")
        return True


def get_current(session: Session) -> Halt | None:
    with session.store.read() as tx:
        return tx.halts.get_current()


def refuse_if_halted(session: Session, tx: Transaction) -> None:
    if active_halt := tx.halts.get_current():
        raise Refused(describe_halt_with_advice(active_halt, session.actor), code="halted")


def describe_halt(active_halt: Halt) -> str:
    """Say who halted Remit and why, without the advice on how to go on."""
    reason = f" ({active_halt.reason})" if active_halt.reason else ""
    return f"Remit has been HALTED by {active_halt.actor}{reason}, so nothing runs."


def describe_halt_with_advice(active_halt: Halt, reader: Actor | None = None) -> str:
    """Say who halted Remit and why, and how to lift the halt, unless the `reader` is one who may not."""
    if reader and not reader.has_scope(Scope.ADMIN):
        return f"{describe_halt(active_halt)} Only an admin can lift the halt."
    return f"{describe_halt(active_halt)} " + next_step("To go on", Command("halt", options="--lift"))
