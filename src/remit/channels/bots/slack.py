"""A Slack app, through slack_sdk. It listens by Socket Mode.

The socket comes from `websockets`. When a connection drops, slack_sdk's own client spins for 25 s before it notices.
"""

import json
import logging
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from html import escape
from http.client import HTTPException
from typing import Any

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse
from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.sync.client import ClientConnection, connect

from remit.channels.bots.address import BotAddress
from remit.channels.bots.port import (
    CALL_SECONDS,
    CHOICES,
    BotFailed,
    ButtonPress,
    Card,
    ChatText,
    Handler,
    PostRef,
    parse_button,
)
from remit.channels.port import Attachment, Message, Rejected, TryLater
from remit.channels.rendering.parts import render_parts
from remit.channels.rendering.services import SlackMarkup
from remit.channels.responses import LONGEST_WAIT
from remit.http_client import parse_retry_after

_ADVICE = {
    "invalid_auth": "Check the app's tokens.",
    "not_in_channel": "Invite the app to the channel.",
    "channel_not_found": "Check the channel's name, and invite the app to it.",
    "missing_scope": "Give the app the scope {needed}, and install it again.",
}
_FINAL_ERRORS = ("invalid_blocks", "msg_too_long", "is_archived", "message_not_found", "cant_update_message")
_WRITTEN_BY_A_PERSON = (None, "thread_broadcast", "file_share")
"""The subtypes of a new message. The others are edits, bots' messages and notes of who has joined."""

for _library in ("slack_sdk", "websockets"):
    logging.getLogger(_library).setLevel(logging.CRITICAL)  # they log the socket's address, which holds a ticket


class SlackBot:
    """The `Bot` for Slack."""

    def __init__(self, address: BotAddress, url: str) -> None:
        self._address = address
        self._web = WebClient(address.token, f"{url}/api/", timeout=CALL_SECONDS, retry_handlers=[])
        self._last_chat = "", ""
        """The chat that was last sent to, as it was named and by its id."""

    def get_name(self) -> str:
        name = self._call(self._web.auth_test)["user"]
        if self._address.app_token:
            self._get_socket_url()
        return f"@{name}"

    def list_sends(self, chat: str, message: Message) -> list[Callable[[], PostRef | None]]:
        parts = render_parts(message, SlackMarkup())
        return [
            *(partial(self._send, chat, title or message.title, _make_blocks(title, body)) for title, body in parts),
            *(partial(self._send_file, chat, file) for file in message.files),
        ]

    def send_card(self, chat: str, card: Card) -> PostRef:
        return self._send(chat, card.title, _render_card(card))

    def edit_card(self, post: PostRef, card: Card) -> None:
        text, blocks = _escape(card.title), _render_card(card)
        self._call(self._web.chat_update, channel=post.chat, ts=post.message, text=text, blocks=blocks)

    def listen(self, handle: Handler, on_connected: Callable[[], None], stop: threading.Event) -> None:
        while not stop.is_set():
            url = self._get_socket_url()
            try:
                with connect(url, open_timeout=CALL_SECONDS, close_timeout=1) as socket:
                    self._read_socket(socket, handle, on_connected, stop)
            except (WebSocketException, OSError):  # the error's text may hold the socket's ticket
                raise BotFailed(TryLater("the connection was lost.")) from None

    def _get_socket_url(self) -> str:
        return str(self._call(self._web.apps_connections_open, app_token=self._address.app_token)["url"])

    def _read_socket(
        self, socket: ClientConnection, handle: Handler, on_connected: Callable[[], None], stop: threading.Event
    ) -> None:
        """Take requests until `stop` is set, or Slack asks for a new socket as it does every few hours."""
        while not stop.is_set():
            try:
                message = json.loads(socket.recv(timeout=0.25))
            except TimeoutError:
                continue
            if message.get("type") == "hello":
                on_connected()
            elif message.get("type") == "disconnect":
                if message.get("reason") in ("warning", "refresh_requested"):
                    return
                raise BotFailed(TryLater("it ended the connection. Check that the app has Socket Mode on."))
            elif request := SocketModeRequest.from_dict(message):
                self._take_request(socket, request, handle)

    def _take_request(self, socket: ClientConnection, request: SocketModeRequest, handle: Handler) -> None:
        event = _read_press(request.payload) if request.type == "interactive" else _read_text(request.payload)
        answer = event and handle(event)
        with suppress(ConnectionClosed):  # Slack may then repeat it, which is harmless
            socket.send(json.dumps(SocketModeResponse(request.envelope_id).to_dict()))
        if not (event and answer):
            return
        options = {"channel": event.post.chat, "text": _escape(answer)}
        with suppress(BotFailed):
            if isinstance(event, ButtonPress):
                self._call(self._web.chat_postEphemeral, user=event.account, **options)
            else:
                self._call(self._web.chat_postMessage, thread_ts=event.replied_to, mrkdwn=False, **options)

    def _send(self, chat: str, title: str, blocks: list[dict[str, Any]]) -> PostRef:
        no_previews = {"unfurl_links": False, "unfurl_media": False}  # Slack would fetch any link that an agent wrote
        sent = self._call(self._web.chat_postMessage, channel=chat, text=_escape(title), blocks=blocks, **no_previews)
        self._last_chat = chat, sent["channel"]
        return PostRef(sent["channel"], sent["ts"])

    def _send_file(self, chat: str, file: Attachment) -> None:
        """Upload a file. That needs the channel's id, which Slack gives only in answer to a message."""
        if self._last_chat[0] != chat and not re.fullmatch(r"[CDG][A-Z0-9]+", chat):
            self._send(chat, file.name, _make_blocks("", _escape(file.name)))
        channel = self._last_chat[1] if self._last_chat[0] == chat else chat
        self._call(self._web.files_upload_v2, channel=channel, file=file.content, filename=file.name)

    def _call(self, method: Callable[..., Any], **arguments: Any) -> Any:
        try:
            return method(**arguments)
        except SlackApiError as error:
            raise BotFailed(self._describe_error(error.response)) from None
        except (SlackClientError, HTTPException, OSError) as error:
            reason = self._address.hide_tokens(str(getattr(error, "reason", None) or type(error).__name__))
            raise BotFailed(TryLater(f"the connection failed ({reason[:200]}).")) from None

    def _describe_error(self, response: Any) -> TryLater | Rejected:
        data = response.data if isinstance(getattr(response, "data", None), dict) else {}
        code = self._address.hide_tokens(str(data.get("error", "an error")))[:200]
        why = f"it answered {code}. {_ADVICE.get(code, '').format(needed=data.get('needed', 'that it lacks'))}".strip()
        headers = {name.lower(): value for name, value in getattr(response, "headers", {}).items()}
        wait = parse_retry_after(str(headers.get("retry-after", "")))
        return Rejected(why) if code in _FINAL_ERRORS else TryLater(why, wait and min(wait, LONGEST_WAIT))


def _read_press(payload: dict[str, Any]) -> ButtonPress | None:
    container, action = payload.get("container", {}), (payload.get("actions") or [{}])[0]
    if payload.get("type") != "block_actions" or not (button := parse_button(action.get("value", ""))):
        return None
    account, post = payload["user"]["id"], PostRef(container["channel_id"], container["message_ts"])
    return ButtonPress(f"{account}:{action['action_ts']}", account, post, *button)


def _read_text(payload: dict[str, Any]) -> ChatText | None:
    event = payload.get("event", {})
    if event.get("type") != "message" or event.get("subtype") not in _WRITTEN_BY_A_PERSON or event.get("bot_id"):
        return None
    account, post, text = event["user"], PostRef(event["channel"], event["ts"]), _unescape(event.get("text", ""))
    is_private = event.get("channel_type") == "im"
    return ChatText(":".join(post), account, post, text, account, post.chat, is_private, event.get("thread_ts"))


def _escape(text: str) -> str:
    return escape(text, quote=False)


def _unescape(text: str) -> str:
    """Return what a person typed. Slack puts links in angle brackets, and escapes three characters."""

    def restore_link(link: re.Match[str]) -> str:
        url, label = link[1], link[2] or link[1]
        return label if url.endswith(label) else f"{label} ({url})"

    text = re.sub(r"<((?:https?|mailto|tel):[^|>]*)(?:\|([^>]*))?>", restore_link, text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _make_blocks(title: str, mrkdwn: str) -> list[dict[str, Any]]:
    section = {"type": "section", "text": {"type": "mrkdwn", "text": mrkdwn, "verbatim": True}}
    return [{"type": "header", "text": _plain(title)}, section] if title else [section]


def _plain(text: str) -> dict[str, Any]:
    return {"type": "plain_text", "text": text, "emoji": False}


def _render_card(card: Card) -> list[dict[str, Any]]:
    """Render a card as rich text, in which no character is markup or a mention."""

    def paragraph(text: str, kind: str = "section", **more: Any) -> dict[str, Any]:
        return {"type": f"rich_text_{kind}", "elements": [{"type": "text", "text": text} | more]}

    paragraphs = [
        paragraph(card.title, style={"bold": True}),
        *(paragraph(text, "preformatted" if is_quoted else "section") for text, is_quoted in card.passages),
        *(paragraph(words, type="link", url=url) for words, url in card.links),
        *([paragraph(card.footer, style={"bold": True})] if card.footer else []),
    ]
    buttons = [
        {"type": "button", "action_id": word, "text": _plain(word.title()), "value": f"{word}:{card.buttons_for}"}
        for word in CHOICES
    ]
    text = {"type": "rich_text", "elements": paragraphs}
    return [text, {"type": "actions", "elements": buttons}] if card.buttons_for else [text]
