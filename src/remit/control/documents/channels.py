"""The JSON documents of channels."""

from typing import TYPE_CHECKING, Annotated, TypedDict

from remit.control.documents.common import instant
from remit.model.text.formats import Instant

if TYPE_CHECKING:
    from remit.control.channels import AddedChannel, ChannelStatus


class ChannelDocument(TypedDict):
    """No route gives its address."""

    name: str
    to: Annotated[str, "The service and its host."]
    kind: Annotated[str, "`own`, `shared` or `config`."]
    default: Annotated[bool, "Whether it hears of your tasks that name no channel."]
    tasks: Annotated[list[str], "Your tasks whose messages go to it."]
    error: Annotated[str | None, "Why messages do not reach it now."]
    failing_since: Instant | None
    dead_letters: int


def channel(status: "ChannelStatus") -> ChannelDocument:
    trouble = status.trouble
    return {
        "name": status.channel.name,
        "to": status.channel.description,
        "kind": status.channel.kind,
        "default": status.is_default,
        "tasks": list(status.tasks),
        "error": status.error,
        "failing_since": instant(trouble.failing_since if trouble else None),
        "dead_letters": trouble.dead if trouble else 0,
    }


class AddedChannelDocument(TypedDict):
    channel: ChannelDocument
    tested: Annotated[bool, "Whether a test message was tried."]
    test_error: Annotated[str | None, "Why the test did not arrive. The channel is kept all the same."]


def added_channel(added: "AddedChannel") -> AddedChannelDocument:
    return {"channel": channel(added.status), "tested": added.is_tested, "test_error": added.test_error}
