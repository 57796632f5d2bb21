"""Routes for an owner's secrets, and for the secret that signs a task's webhook events."""

from typing import Annotated

from fastapi import Path
from pydantic import Field

from remit.api.paging import PageDocument, Paging, page_document, slice_page
from remit.api.parsing import Body
from remit.api.routing import Caller, Routes, TaskName
from remit.control import documents, secrets
from remit.control.documents.people import SecretDocument
from remit.control.documents.tasks import WebhookDocument
from remit.control.webhooks import webhook_secrets

router = Routes("Secrets")

SecretName = Annotated[str, Path(description="The variable that a run gets it as.")]


class SecretValue(Body):
    value: str = Field(repr=False)


@router.declare("GET /secrets", secrets.list_secrets)
def list_secrets(session: Caller, window: Paging) -> PageDocument[SecretDocument]:
    """By name, with the tasks that use each."""
    return page_document(
        slice_page(secrets.list_secrets(session), window, lambda listed: listed.secret.name), documents.secret
    )


@router.declare("PUT /secrets/{secret}", secrets.put)
def set_secret(session: Caller, secret: SecretName, body: SecretValue) -> SecretDocument:
    return documents.secret(secrets.put(session, secret, body.value))


@router.declare("DELETE /secrets/{secret}", secrets.delete)
def delete_secret(session: Caller, secret: SecretName) -> SecretDocument:
    """A run that is going keeps its copy."""
    deleted = secrets.find(session, secret)
    secrets.delete(session, secret)
    return documents.secret(deleted)


@router.declare("GET /tasks/{task}/webhook", webhook_secrets.describe)
def get_webhook(session: Caller, task: TaskName) -> WebhookDocument:
    """Where the task takes events, and whether it has a secret for them."""
    return documents.webhook(webhook_secrets.describe(session, task))


@router.declare("POST /tasks/{task}/webhook", webhook_secrets.rotate, 201, repeat="shown-once")
def rotate_webhook_secret(session: Caller, task: TaskName) -> WebhookDocument:
    """Makes its secret, and shows it this once. Any earlier one stops at once."""
    return documents.webhook(webhook_secrets.rotate(session, task))
