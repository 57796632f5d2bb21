"""Builds the JSON documents that the API answers with and that commands print for `--json`.

Each builder is named for its document, as in `documents.task(overview)`, and returns a `TypedDict` that is declared
beside it. The API's reference is derived from those types (see `remit.api.shapes.derive`), so parts of them are
public: a class's name without `Document`, its docstring, and any text in a key's `Annotated`.
"""

from remit.control.documents.channels import added_channel, channel
from remit.control.documents.common import Document
from remit.control.documents.grants import grant, listed_grant
from remit.control.documents.learning import learning, one_run_review, watched_tasks
from remit.control.documents.notes import note
from remit.control.documents.people import issued_token, person, secret, token
from remit.control.documents.proposals import decided_proposal, examined_proposal, proposal
from remit.control.documents.runs import artifact, delivery, receipt, run_tree, timeline, transcript_entry, undoing
from remit.control.documents.system import audit_entry, halt, mcp_server, notice, unserved_runs, worker
from remit.control.documents.tasks import review, revision, task, task_tree, webhook, why
from remit.control.documents.trials import trial_review

__all__ = [
    "Document",
    "added_channel",
    "artifact",
    "audit_entry",
    "channel",
    "decided_proposal",
    "delivery",
    "examined_proposal",
    "grant",
    "halt",
    "issued_token",
    "learning",
    "listed_grant",
    "mcp_server",
    "note",
    "notice",
    "one_run_review",
    "person",
    "proposal",
    "receipt",
    "review",
    "revision",
    "run_tree",
    "secret",
    "task",
    "task_tree",
    "timeline",
    "token",
    "transcript_entry",
    "trial_review",
    "undoing",
    "unserved_runs",
    "watched_tasks",
    "webhook",
    "why",
    "worker",
]
