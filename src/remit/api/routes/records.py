"""Routes for the inbox, deliveries and the audit trail."""

from typing import Annotated, TypedDict

from fastapi import Query

from remit.api.paging import PageDocument, Paging, page_document
from remit.api.routing import Caller, Id, Routes, TaskFilter
from remit.control import deliveries, documents, inbox
from remit.control.documents.runs import DeliveryDocument
from remit.control.documents.system import ChangeDocument, NoticeDocument
from remit.control.queries import paging
from remit.model.delivery import DeliveryStatus

router = Routes("Inbox, deliveries and audit")


class DismissedDocument(TypedDict):
    dismissed: list[str]


@router.declare("GET /inbox", paging.list_notices)
def list_notices(
    session: Caller,
    window: Paging,
    dismissed_too: Annotated[bool, Query(alias="all", description="Dismissed ones too.")] = False,
) -> PageDocument[NoticeDocument]:
    """Reading a notice does not clear it."""
    return page_document(paging.list_notices(session, window, dismissed_too=dismissed_too), documents.notice)


@router.declare("POST /inbox/dismiss", inbox.dismiss)
def dismiss_all_notices(session: Caller) -> DismissedDocument:
    """But for those that wait for a person."""
    return {"dismissed": inbox.dismiss(session, None)}


@router.declare("POST /inbox/{notice}/dismiss", inbox.dismiss)
def dismiss_notice(session: Caller, notice: Id) -> DismissedDocument:
    return {"dismissed": inbox.dismiss(session, [notice])}


@router.declare("GET /deliveries", paging.list_deliveries)
def list_deliveries(
    session: Caller, window: Paging, status: DeliveryStatus | None = None
) -> PageDocument[DeliveryDocument]:
    return page_document(paging.list_deliveries(session, window, status), documents.delivery)


@router.declare("POST /deliveries/{delivery}/resend", deliveries.resend)
def resend_delivery(session: Caller, delivery: Id) -> DeliveryDocument:
    """For a dead letter. It keeps its id."""
    return documents.delivery(deliveries.resend(session, [delivery])[0])


@router.declare("GET /audit", paging.list_changes)
def list_changes(session: Caller, window: Paging, task: TaskFilter = None) -> PageDocument[ChangeDocument]:
    """Who changed what."""
    return page_document(paging.list_changes(session, window, task), documents.audit_entry)
