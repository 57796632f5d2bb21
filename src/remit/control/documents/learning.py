"""The JSON documents of learning: what a watched run has led to, and which tasks are to be watched."""

from typing import TYPE_CHECKING, Annotated, TypedDict

from remit.control.documents.common import PermissionsJson, instant
from remit.control.documents.proposals import ProposalDocument, proposal
from remit.control.documents.tasks import ReviewDocument, review
from remit.control.queries.inspect import TaskOverview
from remit.model.outcome import Status
from remit.model.text.formats import Instant

if TYPE_CHECKING:
    from remit.control.approval.review import Review
    from remit.control.learning.next_run import WatchDecision
    from remit.control.learning.one_run import LearningResult


class OneRunReviewDocument(ReviewDocument):
    """A task, with the grant for one unconfined run of it."""

    basis: Annotated[str, "To pass when starting that run."]


def one_run_review(found: "Review", overview: TaskOverview) -> OneRunReviewDocument:
    return {**review(found, overview), "basis": found.offer.fingerprint}


class LearningDocument(TypedDict):
    """What a watched run has led to."""

    task: str
    run: str
    status: Annotated[Status, "The run's."]
    permissions: Annotated[PermissionsJson | None, "Those that are proposed."]
    notes: Annotated[list[str], "What to weigh before allowing them, such as credentials among the paths."]
    proposal: ProposalDocument | None
    why_none: Annotated[str | None, "Why a finished run has led to no proposal."]


def learning(result: "LearningResult") -> LearningDocument:
    permissions = result.permissions
    return {
        "task": result.run.task,
        "run": result.run.id,
        "status": result.run.status,
        "permissions": PermissionsJson(permissions.to_json()) if permissions else None,
        "notes": list(result.proposal.notes) if result.proposal else [],
        "proposal": proposal(result.proposal) if result.proposal else None,
        "why_none": result.why_none,
    }


class WatchedTaskDocument(TypedDict):
    task: str
    task_id: str
    watched: Annotated[bool, "Whether its next run will be."]
    next_run_at: Instant | None
    why_not: Annotated[str | None, "Why it was left alone."]


class WatchedTasksDocument(TypedDict):
    tasks: list[WatchedTaskDocument]


def watched_tasks(decisions: "list[WatchDecision]") -> WatchedTasksDocument:
    return {"tasks": list(map(_watched_task, decisions))}


def _watched_task(decision: "WatchDecision") -> WatchedTaskDocument:
    task = decision.task
    return {
        "task": task.name,
        "task_id": task.id,
        "watched": task.learns_next,
        "next_run_at": instant(task.next_run_at),
        "why_not": decision.why_not,
    }
