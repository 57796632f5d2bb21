"""An owner's secrets, and those with which a task's events are signed."""

from typing import Annotated

from fastapi import Path
from pydantic import Field

from remit.api.paging import Paging, page, sliced
from remit.api.parsing import Body
from remit.api.routing import Caller, Routes, TaskName
from remit.api.shapes.common import Page
from remit.api.shapes.records import Secret, Webhook
from remit.control import documents, secrets
from remit.control.documents import Document
from remit.control.webhooks import secrets as hooks

router = Routes("Secrets")

SecretName = Annotated[str, Path(description="The variable that a run gets it as.")]


class SecretValue(Body):
    value: str = Field(repr=False)


@router.offer("GET /secrets", secrets.listed, Page[Secret])
def list_secrets(session: Caller, window: Paging) -> Document:
    """By name, with the tasks that use each."""
    return page(sliced(secrets.listed(session), window, lambda each: each.secret.name), documents.secret)


@router.offer("PUT /secrets/{secret}", secrets.put, Secret)
def set_secret(session: Caller, secret: SecretName, body: SecretValue) -> Document:
    return documents.secret(secrets.put(session, secret, body.value))


@router.offer("DELETE /secrets/{secret}", secrets.delete, Secret)
def delete_secret(session: Caller, secret: SecretName) -> Document:
    """A run that is going keeps its copy."""
    found = secrets.find(session, secret)
    secrets.delete(session, secret)
    return documents.secret(found)


@router.offer("GET /tasks/{task}/webhook", hooks.describe, Webhook)
def get_webhook(session: Caller, task: TaskName) -> Document:
    """Where the task takes events, and whether it has a secret for them."""
    return hooks.document(hooks.describe(session, task))


@router.offer("POST /tasks/{task}/webhook", hooks.rotate, Webhook, 201, repeat="shown-once")
def rotate_webhook_secret(session: Caller, task: TaskName) -> Document:
    """Makes its secret, and shows it this once. Any earlier one stops at once."""
    return hooks.document(hooks.rotate(session, task))
