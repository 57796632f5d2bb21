"""Routes for the channels that messages go to."""

from typing import Annotated, TypedDict

from fastapi import Path
from pydantic import Field

from remit.api.paging import PageDocument, Paging, page_document, slice_page
from remit.api.parsing import Body
from remit.api.routing import Caller, Routes
from remit.control import channels, documents
from remit.control.documents.channels import AddedChannelDocument, ChannelDocument
from remit.model.delivery import DeliveryStatus

router = Routes("Channels")

ChannelName = Annotated[str, Path(description="The name that a task's `notify` gives.")]


class NewChannel(Body):
    name: str
    url: str = Field(repr=False, description="An Apprise URL or a webhook. It is kept as a secret.")
    default: bool = Field(False, description="Tell it of your tasks that name no channel.")
    shared: bool = Field(False, description="Let everyone's tasks name it. For admins.")
    replace: bool = Field(False, description="Give a channel of yours this address.")
    test: bool = Field(True, description="Send it a test message.")


class DefaultChoice(Body):
    name: str | None = Field(description="Null for none.")


class DefaultChannelDocument(TypedDict):
    name: str | None


class ChannelTestDocument(TypedDict):
    to: str
    status: DeliveryStatus


@router.declare("GET /channels", channels.list_channels)
def list_channels(session: Caller, window: Paging) -> PageDocument[ChannelDocument]:
    """Your own, the shared ones and those in config.toml, by name."""
    listed = sorted(channels.list_channels(session), key=lambda status: status.channel.name)
    return page_document(slice_page(listed, window, lambda status: status.channel.name), documents.channel)


@router.declare("POST /channels", channels.add, 201)
def add_channel(session: Caller, body: NewChannel) -> AddedChannelDocument:
    added = channels.add(
        session,
        body.name,
        body.url,
        as_default=body.default,
        shared=body.shared,
        replacing=body.replace,
        test=body.test,
    )
    return documents.added_channel(added)


@router.declare("DELETE /channels/{channel}", channels.remove)
def remove_channel(session: Caller, channel: ChannelName) -> ChannelDocument:
    """The messages that still wait for it become dead letters."""
    return documents.channel(channels.remove(session, channel))


@router.declare("POST /channels/{channel}/test", channels.send_test_message)
def test_channel(session: Caller, channel: ChannelName) -> ChannelTestDocument:
    """Sends a message now. If it does not arrive, the error says why."""
    return {"to": channels.send_test_message(session, channel), "status": DeliveryStatus.DELIVERED}


@router.declare("PUT /default-channel", channels.set_default)
def set_default_channel(session: Caller, body: DefaultChoice) -> DefaultChannelDocument:
    """It hears of failures in your tasks that name no channel."""
    return {"name": channels.set_default(session, body.name)}
