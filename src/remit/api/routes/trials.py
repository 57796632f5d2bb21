"""Routes that run a changed or new task once, without applying it."""

from remit.api.parsing import Body, ParameterValues
from remit.api.routing import Caller, Routes
from remit.api.shapes.definitions import RawDefinition
from remit.control import documents
from remit.control.approval.one_run import expect_basis
from remit.control.disclosure import hide_error_details
from remit.control.documents.runs import RunDocument
from remit.control.documents.trials import TrialReviewDocument
from remit.control.queries import inspect
from remit.control.runs import trials
from remit.model.access.actor import Scope
from remit.model.errors import Refused

router = Routes("Trials")


class TaskToTry(Body):
    name: str
    """The task that it would change, or a name that no task has."""
    definition: RawDefinition
    """In place of all that the task has."""


class TrialApproval(TaskToTry):
    parameters: ParameterValues
    basis: str | None = None
    """As the review of the trial gave it. Nothing is run if anything that it showed has changed since."""


@router.declare("POST /trials/review", trials.review_trial)
def review_trial(session: Caller, body: TaskToTry) -> TrialReviewDocument:
    """What a trial would run and may touch. Nothing is stored. It needs a trial's scopes, and `schedule.read`."""
    session.require(Scope.READ)
    trial = trials.offer_from_keys(session, body.name, body.definition)
    return documents.trial_review(trial, trials.review_trial(session, trial))


@router.declare("POST /trials", trials.start_trial, 201)
def start_trial(session: Caller, body: TrialApproval) -> RunDocument:
    """Grants one run of the definition, and queues it. It also needs `schedule.write` and `run.start`.

    The run delivers nothing, fires no child and opens no pull request, and the task stays as it is.
    """
    with hide_error_details(session, body.name, of=Refused):
        trial = trials.offer_from_keys(session, body.name, body.definition)
        expect_basis(trial.task, trial.fingerprint, body.basis)
        run = trials.start_trial(session, trial, [*body.parameters.items()])
    return documents.receipt(inspect.make_receipts(session, [run])[0])
