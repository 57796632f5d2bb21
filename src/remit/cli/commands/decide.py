"""`remit allow`, `reject` and `answer`, which decide on a waiting run or a proposal."""

from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.options import Json, RunId, WriteManifest, Yes, complete_run
from remit.cli.terminal import Terminal
from remit.control import documents
from remit.control.queries import inspect
from remit.control.runs import decide
from remit.control.session import Session
from remit.model.advice import Command, next_step
from remit.model.errors import Refused
from remit.model.ids import shorten_id
from remit.model.run import Run

WaitingId = Annotated[
    str,
    typer.Argument(
        metavar="ID", help="A run's or a proposal's id or its start, or a task's name.", autocompletion=complete_run
    ),
]


def allow(waiting: WaitingId, write_manifest: WriteManifest = False, yes: Yes = False, as_json: Json = False) -> None:
    """The inbox shows what will happen, and why. A proposal to change or delete a task is shown first, and asks."""
    session, out = open_session(), Terminal(as_json)
    if decide.is_proposal_id(session, waiting):
        from remit.cli.proposals import review_and_allow  # review is slow to import

        if not review_and_allow(out, session, waiting, yes=yes, write_manifest=write_manifest):
            how_to_reject = next_step("To turn it down", Command("reject", waiting))
            raise Refused("Nothing was changed. " + how_to_reject, code="declined")
        return
    _report_decision(out, session, run := decide.allow(session, waiting), "Allowed")
    if not inspect.is_scheduler_alive(session):
        activity, verb = ("running", "send") if run.outcome else ("starting runs", "start")
        out.print_warning(f"No scheduler is {activity}. " + next_step(f"To {verb} it now", Command("tick")))


def reject(waiting: WaitingId, yes: Yes = False, as_json: Json = False) -> None:
    session, out = open_session(), Terminal(as_json)
    if not decide.is_proposal_id(session, waiting):
        return _report_decision(out, session, decide.reject(session, waiting), "Rejected")
    from remit.control.proposals import decide as proposals

    decided = proposals.reject_proposal(session, waiting)
    if as_json:
        return out.print_json(documents.decided_proposal(decided))
    return out.print_line(f"Rejected the proposal to {decided.proposal.action} ", (decided.task.name, "bold"), ".")


def answer(
    run: RunId,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="In quotes.")],
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    session = open_session()
    _report_decision(Terminal(as_json), session, decide.answer(session, run, text), "Answered")


def _report_decision(out: Terminal, session: Session, run: Run, verb: str) -> None:
    if out.as_json:
        out.print_json(documents.receipt(inspect.get_receipt(session, run.id)))
        return
    what = "the requests to GitHub from run" if run.outcome and run.outcome.reason is None else "run"
    out.print_line(f"{verb} {what} {shorten_id(run.id)} of ", (run.task, "bold"), ".")
    if run.status.is_live:
        out.print_suggestion("To watch it", Command("logs", shorten_id(run.id), options="-f"))
