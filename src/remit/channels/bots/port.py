"""The interface of a bot: what it sends, what it hears, and how it fails."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from remit.channels.port import Message, Rejected, TryLater

Choice = Literal["allow", "reject"]
CHOICES: tuple[Choice, ...] = ("allow", "reject")
CALL_SECONDS = 20


class BotFailed(Exception):
    """A call to the service failed. `result` says why, in words that hold no token."""

    def __init__(self, result: TryLater | Rejected) -> None:
        super().__init__(result.why)
        self.result = result


class Passage(NamedTuple):
    """Lines that are shown exactly as they are. Those that Remit did not write are set apart as a quotation."""

    text: str
    is_quoted: bool


@dataclass(frozen=True)
class Card:
    """A request for approval or a question, or one part of a long one."""

    title: str
    passages: tuple[Passage, ...]
    links: tuple[tuple[str, str], ...] = ()
    """The words and the address of each page that it leads to."""
    footer: str = ""
    """How to answer it, or how it was settled."""
    buttons_for: str | None = None
    """The id of the delivery that its Allow and Reject buttons decide, if it has them."""


class PostRef(NamedTuple):
    """The service's ids of a chat and of a message in it."""

    chat: str
    message: str


@dataclass(frozen=True)
class ChatEvent:
    """Something that a person has done in a chat."""

    key: str
    """The same each time that the service repeats the event."""
    account: str
    post: PostRef
    """The message that they wrote, or whose button they pressed."""


@dataclass(frozen=True)
class ButtonPress(ChatEvent):
    choice: Choice
    delivery_id: str


@dataclass(frozen=True)
class ChatText(ChatEvent):
    text: str
    """Empty if the message was a picture, a voice note or the like."""
    account_name: str
    place: str
    """The chat that it was written in, as `Bot.list_sends` takes it."""
    is_private: bool
    replied_to: str | None
    """The id of the message that it replies to, or in whose thread it is."""


Handler = Callable[[ButtonPress | ChatText], str | None]
"""Acts on an event, and returns what to tell the person. If it raises, the event is left for the service to repeat."""


class Bot(Protocol):
    """One service's client. Every call blocks, ends by a deadline, and raises BotFailed."""

    def get_name(self) -> str:
        """Check the bot's tokens, and return the name by which people find it."""

    def list_sends(self, chat: str, message: Message) -> list[Callable[[], PostRef | None]]:
        """Render a report or an alert, and return a function that sends each of its parts and files."""

    def send_card(self, chat: str, card: Card) -> PostRef: ...

    def edit_card(self, post: PostRef, card: Card) -> None: ...

    def listen(self, handle: Handler, on_connected: Callable[[], None], stop: threading.Event) -> None:
        """Hand each event to `handle`, until `stop` is set or the connection is lost."""


def parse_button(data: str) -> tuple[Choice, str] | None:
    """Read the choice and the delivery's id from what a button carries, which is `CHOICE:ID`."""
    written, _, delivery_id = data.partition(":")
    return next(((choice, delivery_id) for choice in CHOICES if choice == written and delivery_id.isalnum()), None)
