"""Routes that review and approve a task, and list its grants."""

from remit.api.paging import PageDocument, Paging, page_document
from remit.api.parsing import Body, Names
from remit.api.routes.tasks import task_document
from remit.api.routing import Caller, Routes, TaskName
from remit.api.shapes.definitions import RightsChange
from remit.control import documents
from remit.control.approval.approve import Terms, approve, offers, read_expiry, read_rights, task_to_approve
from remit.control.approval.granting import expect_grant
from remit.control.approval.review import reviews
from remit.control.disclosure import without_details
from remit.control.documents.grants import ListedGrantDocument
from remit.control.documents.tasks import ReviewDocument, TaskDocument
from remit.control.queries import inspect, paging
from remit.model.grants.grant import Rights

router = Routes("Grants")


class Approval(Body):
    expected_revision: int
    """The one that was reviewed."""
    expected_grant: str | None = None
    """The id of the review's `grant`, or null if it had none. If this key is given, nothing is done under another."""
    enable: bool = False
    """It ends a pause too."""
    expires: str | None = None
    """Such as `90d`, or `never`. By default, when the grant before it would have."""
    allow: RightsChange | None = None
    """More than its review shows. A relative path starts from the task's workspace."""
    deny: RightsChange | None = None
    ignore: Names
    """The targets of `refusals` that are not to count against a run. Later grants keep them."""
    no_ignore: Names
    as_requested: bool = False
    """Start from what the task requests, without what was allowed, denied or ignored before."""


@router.declare("GET /tasks/{task}/review", reviews)
def review_task(session: Caller, task: TaskName) -> ReviewDocument:
    """Show this to whoever is to approve it."""
    [found] = reviews(session, offers(session, [task], Terms()))
    return documents.review(found, inspect.overviews(session, [found.offer.task])[0])


@router.declare("GET /tasks/{task}/grants", paging.grants)
def list_grants(session: Caller, task: TaskName, window: Paging) -> PageDocument[ListedGrantDocument]:
    return page_document(paging.grants(session, window, task), documents.listed_grant)


@router.declare("POST /tasks/{task}/grants", approve, 201)
def approve_task(session: Caller, task: TaskName, body: Approval) -> TaskDocument:
    """Gives the task, with its new grant."""
    found, expires = task_to_approve(session, task, body.expected_revision), read_expiry(body.expires)
    with without_details(session, found.name):
        allow = read_rights(session, Rights.from_keys(dict(body.allow or {})), allow=True, task=found)
        deny = read_rights(session, Rights.from_keys(dict(body.deny or {})), allow=False, task=found)
        terms = Terms(allow, deny, expires, tuple(body.ignore), tuple(body.no_ignore), body.as_requested)
        [offer] = offers(session, [found.id], terms, body.expected_revision)
        # From here on, approving itself makes sure that the grant is still the offer's.
        if "expected_grant" in body.model_fields_set:
            expect_grant(offer.task, body.expected_grant)
        return task_document(session, approve(session, [offer], enable=body.enable)[0])
