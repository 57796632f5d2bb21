"""Finds out how a request to a person was settled, be it about a run that waits or a finished run's actions."""

from remit.model.delivery import Delivery
from remit.model.messages.settled_request import describe_settlement
from remit.model.notices import Notice
from remit.model.rules.action_reports import report_actions
from remit.model.run import Run
from remit.store import Transaction


def find_settlement(tx: Transaction, request: Delivery | Notice, run: Run | None) -> str | None:
    """Say who or what settled the request in a message or a notice, or return None if it still waits."""
    notice_id = request.id if isinstance(request, Notice) else request.data.get("confirmation")
    if not (run and (confirmation := tx.inbox.find_confirmation(run)) and confirmation.id == notice_id):
        return describe_settlement(request, run)
    if not confirmation.dismissed_at:
        return None
    statuses = {each.status for each in report_actions(run, tx.outbox.list_for_runs([run.id]), confirmation)}
    if statuses == {"not-sent"}:
        return "It no longer waits."
    return f"{'Rejected' if statuses == {'rejected'} else 'Confirmed'} by {confirmation.dismissed_by}."
