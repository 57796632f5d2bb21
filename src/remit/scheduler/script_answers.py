"""Decides, for a runner that has found a script changed, whether its attempt may go on."""

import os
from datetime import UTC, datetime

from remit import vault
from remit.engines.scripts.query import ScriptAnswer, ScriptQuery
from remit.model.access.permissions import covers_path
from remit.model.access.scripts import digest_scripts
from remit.model.request import Request
from remit.model.run import Attempt
from remit.sandbox.policy.paths import is_within
from remit.store import Store, StoreUnavailable, Transaction
from remit.store.collections.scripts import WritingGrant

_MAX_TIMES = 50


def answer_script_query(store: Store, attempt: Attempt, request: Request, query: ScriptQuery) -> ScriptAnswer | str:
    """Return the answer for the runner, or an error's message if the store is out of reach."""
    assert request.owner
    try:
        with store.read() as tx:
            reason = _find_reason_to_stop(tx, attempt, request, request.owner.name, query)
            approved_texts = tx.scripts.get_texts(request.task_id)
            secrets = tx.secrets.get_for_owner(request.owner.name)
    except StoreUnavailable as error:
        return error.message
    mask = vault.make_mask(tx.home, secrets)
    return ScriptAnswer({digest: mask(text) for digest, text in (approved_texts | dict(query.texts)).items()}, reason)


def _find_reason_to_stop(
    tx: Transaction, attempt: Attempt, request: Request, owner: str, query: ScriptQuery
) -> str | None:
    def name_task(name: str, its_owner: str) -> str:
        return "another person's task" if its_owner != owner else f"the task {name}"

    if request.definition.pin:
        return "the task has `pin: true`"
    grant_id = tx.runs.get_by_ids([attempt.run_id])[attempt.run_id].grant_id or ""
    approved_at = tx.grants.get_by_ids([grant_id])[grant_id].granted_at
    for grant in tx.scripts.list_writing_grants(tx.now):
        if any(_may_write(grant, path) for path in query.paths):
            if grant.is_live:
                return f"{name_task(grant.task, grant.owner)} may write there"
            if tx.scripts.has_run_since(grant, approved_at):
                return f"{name_task(grant.task, grant.owner)} has run with the right to write there"
    alerts = tx.scripts.get_alerts(request.task_id)
    if any(digest_scripts([script]) not in alerts.noticed for script in query.scripts):
        times = [datetime.fromtimestamp(seconds, UTC) for seconds in sorted(query.changed_at)[-_MAX_TIMES:]]
        times = [time for time in times if time >= approved_at]
        if writer := tx.scripts.find_unconfined_at(times, None if query.has_begun else attempt.lease):
            return f"{name_task(*writer)} was running unconfined when that happened"
    return "an earlier change has not been reviewed" if alerts.needs_review else None


def _may_write(grant: WritingGrant, path: str) -> bool:
    """Whether a grant covers a path. One for a home folder, or a folder above it, leaves out its hidden entries."""
    is_hidden = path.startswith(os.path.join(grant.user_home, "."))
    return any(
        covers_path(granted, path) and not (is_hidden and is_within(grant.user_home, granted))
        for granted in grant.paths
    )
