"""Routes that review and approve a task, and list its grants."""

from remit.api.paging import PageDocument, Paging, page_document
from remit.api.parsing import Body, Names
from remit.api.routes.tasks import task_document
from remit.api.routing import Caller, Routes, TaskName
from remit.api.shapes.definitions import RightsChange
from remit.control import documents
from remit.control.approval.approve import (
    GrantTerms,
    approve,
    find_task_to_approve,
    make_offers,
    parse_expiry,
    parse_rights,
)
from remit.control.approval.granting import expect_grant
from remit.control.approval.review import build_reviews
from remit.control.approval.script_pins import expect_shown_scripts, remember_shown_scripts
from remit.control.disclosure import hide_error_details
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
    expected_scripts: str | None = None
    """The review's `scripts_digest`. Nothing is done if a script has changed since."""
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


@router.declare("GET /tasks/{task}/review", build_reviews)
def review_task(session: Caller, task: TaskName) -> ReviewDocument:
    """Show this to whoever is to approve it."""
    [found] = build_reviews(session, make_offers(session, [task], GrantTerms()))
    remember_shown_scripts(session, found.offer)
    return documents.review(found, inspect.make_overviews(session, [found.offer.task])[0])


@router.declare("GET /tasks/{task}/grants", paging.list_grants)
def list_grants(session: Caller, task: TaskName, window: Paging) -> PageDocument[ListedGrantDocument]:
    return page_document(paging.list_grants(session, window, task), documents.listed_grant)


@router.declare("POST /tasks/{task}/grants", approve, 201)
def approve_task(session: Caller, task: TaskName, body: Approval) -> TaskDocument:
    """Gives the task, with its new grant."""
    found, expires = find_task_to_approve(session, task, body.expected_revision), parse_expiry(body.expires)
    with hide_error_details(session, found.name):
        allow = parse_rights(session, Rights.from_keys(dict(body.allow or {})), allow=True, task=found)
        deny = parse_rights(session, Rights.from_keys(dict(body.deny or {})), allow=False, task=found)
        terms = GrantTerms(allow, deny, expires, tuple(body.ignore), tuple(body.no_ignore), body.as_requested)
        [offer] = make_offers(session, [found.id], terms, body.expected_revision)
        # From here on, approving itself makes sure that the grant is still the offer's.
        if "expected_grant" in body.model_fields_set:
            expect_grant(offer.task, body.expected_grant)
        expect_shown_scripts(session, offer, body.expected_scripts)
        return task_document(session, approve(session, [offer], enable=body.enable)[0])
