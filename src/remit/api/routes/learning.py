"""Routes that learn the permissions of shell tasks, by watching a run."""

from remit.api.parsing import Body
from remit.api.routes.tasks import task_document
from remit.api.routing import Caller, Id, Routes, RunId, TaskName
from remit.control import documents
from remit.control.approval.one_run import expect_basis
from remit.control.documents.learning import LearningDocument, OneRunReviewDocument, WatchedTasksDocument
from remit.control.documents.proposals import DecidedProposalDocument
from remit.control.documents.runs import RunDocument
from remit.control.documents.tasks import TaskDocument
from remit.control.learning import manifests, next_run, one_run
from remit.control.proposals import decide
from remit.control.queries import inspect
from remit.model.errors import BadInput

router = Routes("Learning")


class OneRunApproval(Body):
    expected_revision: int
    """The one that was shown."""
    basis: str | None = None
    """As the review of the run gave it. Nothing is run if anything that it showed has changed since."""


class TaskChoice(Body):
    tasks: list[str] | None = None
    """Their names or ids."""
    all: bool = False
    """Every unconfined shell task, in place of `tasks`."""

    def get_names(self) -> list[str] | None:
        if bool(self.tasks) == self.all:
            raise BadInput("Name some `tasks`, or set `all`.")
        return self.tasks or None


class ManifestWriting(Body):
    expected_revision: int | None = None


@router.declare("GET /tasks/{task}/learn", one_run.offer_one_run)
def review_one_run(session: Caller, task: TaskName) -> OneRunReviewDocument:
    """What would run once, with all of your rights. Show this to whoever is to say yes."""
    review = one_run.review_one_run(session, task)
    return documents.one_run_review(review, inspect.make_overviews(session, [review.offer.task])[0])


@router.declare("POST /tasks/{task}/learn", one_run.start_one_run, 201)
def start_one_run(session: Caller, task: TaskName, body: OneRunApproval) -> RunDocument:
    """Grants one unconfined run, which is watched, and queues it. The task stays as it is, even if it is a draft."""
    offer = one_run.offer_one_run(session, task, body.expected_revision)
    expect_basis(offer.task, offer.fingerprint, body.basis)
    return documents.receipt(inspect.make_receipts(session, [one_run.start_one_run(session, offer)])[0])


@router.declare("GET /runs/{run}/learned", one_run.get_learning_result)
def get_what_was_learned(session: Caller, run: RunId) -> LearningDocument:
    """For a run that was watched. It has a `proposal` or a `why_none` once the run has finished."""
    return documents.learning(one_run.get_learning_result(session, run))


@router.declare("POST /learn/next", next_run.watch_next_runs)
def watch_next_runs(session: Caller, body: TaskChoice) -> WatchedTasksDocument:
    """For tasks that are approved as unconfined. Nothing extra is run, and each proposal goes to the inbox."""
    return documents.watched_tasks(next_run.watch_next_runs(session, body.get_names()))


@router.declare("POST /learn/stop", next_run.stop_watching)
def stop_watching(session: Caller, body: TaskChoice) -> WatchedTasksDocument:
    """Gives the tasks whose next run was to be watched."""
    return documents.watched_tasks(next_run.stop_watching(session, body.get_names()))


@router.declare("POST /proposals/{proposal}/save", decide.save_proposal_as_draft)
def save_proposal_as_draft(session: Caller, proposal: Id) -> DecidedProposalDocument:
    """For learned permissions. It approves nothing, so an enabled task stops. Allowing the proposal keeps it going."""
    return documents.decided_proposal(decide.save_proposal_as_draft(session, proposal))


@router.declare("POST /tasks/{task}/manifest", manifests.write_to_manifest)
def write_permissions_to_manifest(session: Caller, task: TaskName, body: ManifestWriting) -> TaskDocument:
    """Edits the task's `source` on the server, and keeps its comments. If it cannot, it answers 409 and says why."""
    return task_document(session, manifests.write_to_manifest(session, task, body.expected_revision))
