"""The JSON that programs get, the same from every surface."""

from remit.control.documents.common import Document
from remit.control.documents.grants import grant, listed_grant
from remit.control.documents.people import issued, person, secret, token
from remit.control.documents.runs import delivery, entry, receipt, run_tree, timeline, undoing
from remit.control.documents.system import change, halt, notice, unserved, worker
from remit.control.documents.tasks import review, revision, task, task_tree, why

__all__ = [
    "Document",
    "change",
    "delivery",
    "entry",
    "grant",
    "halt",
    "issued",
    "listed_grant",
    "notice",
    "person",
    "receipt",
    "review",
    "revision",
    "run_tree",
    "secret",
    "task",
    "task_tree",
    "timeline",
    "token",
    "undoing",
    "unserved",
    "why",
    "worker",
]
