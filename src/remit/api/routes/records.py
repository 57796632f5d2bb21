"""The inbox, deliveries and the audit trail."""

from typing import Annotated

from fastapi import Query

from remit.api.paging import Paging, page
from remit.api.routing import Caller, Id, OfTask, Routes
from remit.api.shapes.common import Page
from remit.api.shapes.records import Change, Dismissed, Notice
from remit.api.shapes.runs import Delivery
from remit.control import deliveries, documents, inbox
from remit.control.documents import Document
from remit.control.queries import paging
from remit.model.delivery import DeliveryStatus

router = Routes("Inbox, deliveries and audit")


@router.offer("GET /inbox", paging.notices, Page[Notice])
def list_notices(
    session: Caller,
    window: Paging,
    dismissed_too: Annotated[bool, Query(alias="all", description="Dismissed ones too.")] = False,
) -> Document:
    """Reading a notice does not clear it."""
    return page(paging.notices(session, window, dismissed_too=dismissed_too), documents.notice)


@router.offer("POST /inbox/dismiss", inbox.dismiss, Dismissed)
def dismiss_all_notices(session: Caller) -> Document:
    """But for those that wait for a person."""
    return {"dismissed": inbox.dismiss(session, None)}


@router.offer("POST /inbox/{notice}/dismiss", inbox.dismiss, Dismissed)
def dismiss_notice(session: Caller, notice: Id) -> Document:
    return {"dismissed": inbox.dismiss(session, [notice])}


@router.offer("GET /deliveries", paging.deliveries, Page[Delivery])
def list_deliveries(session: Caller, window: Paging, status: DeliveryStatus | None = None) -> Document:
    return page(paging.deliveries(session, window, status), documents.delivery)


@router.offer("POST /deliveries/{delivery}/resend", deliveries.resend, Delivery)
def resend_delivery(session: Caller, delivery: Id) -> Document:
    """For a dead letter. It keeps its id."""
    return documents.delivery(deliveries.resend(session, [delivery])[0])


@router.offer("GET /audit", paging.audit, Page[Change])
def list_changes(session: Caller, window: Paging, task: OfTask = None) -> Document:
    """Who changed what."""
    return page(paging.audit(session, window, task), documents.change)
