"""A Telegram bot, through python-telegram-bot. It listens by long polling."""

import asyncio
import logging
import os
import re
import ssl
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from html import escape
from typing import Any, TypeVar

import telegram
from telegram import error as errors
from telegram.request import HTTPXRequest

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
from remit.channels.rendering.services import TelegramMarkup
from remit.channels.responses import timeout_failure

T = TypeVar("T")

_POLL_SECONDS = 25
_FILE_SECONDS = 55
_TOAST_CHARS = 200
_NO_PREVIEW = telegram.LinkPreviewOptions(is_disabled=True)  # Telegram would fetch any link that an agent wrote
_AS_HTML: dict[str, Any] = {"parse_mode": "HTML", "link_preview_options": _NO_PREVIEW}

os.environ.setdefault("PTB_TIMEDELTA", "1")  # or each `retry_after` warns that its type will change
for _library in ("httpx", "httpcore", "telegram"):
    logging.getLogger(_library).setLevel(logging.CRITICAL)  # they log addresses, which hold the token


class TelegramBot:
    """The `Bot` for Telegram. Each call has a connection of its own, so any thread may make one."""

    def __init__(self, address: BotAddress, url: str) -> None:
        self._address = address
        self._url = url
        self._tls = ssl.create_default_context()
        self._next_update: int | None = None

    def get_name(self) -> str:
        return "@" + (self._call(lambda bot: bot.get_me()).username or "")

    def list_sends(self, chat: str, message: Message) -> list[Callable[[], PostRef | None]]:
        return [
            *(partial(self._send, chat, html) for _, html in render_parts(message, TelegramMarkup())),
            *(partial(self._send_file, chat, file) for file in message.files),
        ]

    def send_card(self, chat: str, card: Card) -> PostRef:
        return self._send(chat, _render_card(card), reply_markup=_make_buttons(card))

    def edit_card(self, post: PostRef, card: Card) -> None:
        options: dict[str, Any] = _AS_HTML | {"reply_markup": _make_buttons(card)}
        self._call(lambda bot: bot.edit_message_text(_render_card(card), post.chat, int(post.message), **options))

    def listen(self, handle: Handler, on_connected: Callable[[], None], stop: threading.Event) -> None:
        seconds = 0  # the first poll answers at once, which shows that the connection works
        while not stop.is_set():
            poll = partial(self._poll, seconds=seconds, stop=stop)
            for update in self._call(poll, seconds + CALL_SECONDS):
                if stop.is_set():
                    return
                self._take_update(update, handle)
                self._next_update = update.update_id + 1  # the next poll confirms it
            on_connected()
            seconds = _POLL_SECONDS

    async def _poll(self, bot: telegram.Bot, seconds: int, stop: threading.Event) -> tuple[telegram.Update, ...]:
        wanted = [telegram.Update.MESSAGE, telegram.Update.CALLBACK_QUERY]
        polling = asyncio.ensure_future(bot.get_updates(self._next_update, timeout=seconds, allowed_updates=wanted))
        try:
            while not (await asyncio.wait([polling], timeout=0.5))[0]:
                if stop.is_set():
                    return ()
        finally:
            polling.cancel()
        # After a quiet week Telegram numbers updates afresh, and an old offset could drop new ones.
        self._next_update = None
        return polling.result()

    def _take_update(self, update: telegram.Update, handle: Handler) -> None:
        if (query := update.callback_query) and query.message and (button := parse_button(query.data or "")):
            post = PostRef(str(query.message.chat.id), str(query.message.message_id))
            if answer := handle(ButtonPress(query.id, str(query.from_user.id), post, *button)):
                toast = answer if len(answer) <= _TOAST_CHARS else answer[: _TOAST_CHARS - 1] + "…"
                with suppress(BotFailed):  # a press that waited for a listener can no longer be answered
                    self._call(lambda bot: bot.answer_callback_query(query.id, toast))
        elif (message := update.message) and (text := _read_text(message)) and (answer := handle(text)):
            quoting = telegram.ReplyParameters(message.message_id, allow_sending_without_reply=True)
            with suppress(BotFailed):
                self._send(text.place, _escape(answer), reply_parameters=quoting)

    def _send(self, chat: str, html: str, **options: Any) -> PostRef:
        options |= self._describe_chat(chat) | _AS_HTML
        return _refer_to(self._call(lambda bot: bot.send_message(text=html, **options)))

    def _send_file(self, chat: str, file: Attachment) -> PostRef:
        options: dict[str, Any] = self._describe_chat(chat) | {"document": file.content, "filename": file.name}
        return _refer_to(
            self._call(lambda bot: bot.send_document(**options, write_timeout=_FILE_SECONDS), _FILE_SECONDS)
        )

    def _describe_chat(self, chat: str) -> dict[str, Any]:
        chat_id, _, topic = chat.partition(":")
        thread = int(topic) if topic.isdecimal() else None
        return {"chat_id": chat_id, "message_thread_id": thread, "disable_notification": self._address.is_silent}

    def _call(self, call: Callable[[telegram.Bot], Awaitable[T]], seconds: float = CALL_SECONDS) -> T:
        async def connect_and_call() -> T:
            waits = dict.fromkeys(("read_timeout", "write_timeout", "connect_timeout"), seconds)
            request = HTTPXRequest(httpx_kwargs={"verify": self._tls}, **waits)  # type: ignore[arg-type]
            async with request, asyncio.timeout(seconds):
                token, url = self._address.token, f"{self._url}/bot"
                return await call(telegram.Bot(token, url, request=request, get_updates_request=request))

        try:
            return asyncio.run(connect_and_call())
        except (TimeoutError, errors.TimedOut):
            raise BotFailed(timeout_failure(seconds)) from None
        except errors.TelegramError as error:
            raise BotFailed(_describe_error(error, self._address.hide_tokens(error.message)[:300])) from None


def _describe_error(error: errors.TelegramError, said: str) -> TryLater | Rejected:
    if isinstance(error, errors.InvalidToken):
        return TryLater("it does not know the bot's token. Check it with @BotFather.")
    if isinstance(error, errors.RetryAfter):
        wait = error.retry_after
        return TryLater("it asked for a pause.", wait.total_seconds() if isinstance(wait, timedelta) else wait)
    if isinstance(error, errors.Conflict):
        return TryLater("another program or a webhook takes this bot's messages. Give Remit a bot of its own.")
    if isinstance(error, errors.ChatMigrated):
        return TryLater(f"the group is now the chat {error.new_chat_id}. Pair again there, or correct the address.")
    if isinstance(error, errors.BadRequest):
        return Rejected(f"it answered: {said}.")
    return TryLater(f"it answered: {said}." if isinstance(error, errors.Forbidden) else f"the call failed: {said}")


def _refer_to(message: telegram.Message) -> PostRef:
    return PostRef(str(message.chat_id), str(message.message_id))


def _read_text(message: telegram.Message) -> ChatText | None:
    """Read what a person wrote. A group's anonymous admins share an account, and a forward is someone else's text."""
    if not (user := message.from_user) or user.is_bot or message.sender_chat or message.forward_origin:
        return None
    post, earlier = _refer_to(message), message.reply_to_message
    place = f"{post.chat}:{message.message_thread_id}" if message.is_topic_message else post.chat
    is_private, replied_to = message.chat.type == telegram.Chat.PRIVATE, str(earlier.message_id) if earlier else None
    return ChatText(":".join(post), str(user.id), post, message.text or "", user.name, place, is_private, replied_to)


def _escape(text: str) -> str:
    # Telegram finds @names by itself, except in code.
    return re.sub(r"(?<![\w/])@\w+", r"<code>\g<0></code>", escape(text, quote=False))


def _render_card(card: Card) -> str:
    lines = [f"<b>{escape(card.title, quote=False)}</b>"]
    lines += [f"<pre>{escape(text, quote=False)}</pre>" if quoted else _escape(text) for text, quoted in card.passages]
    lines += [f'<a href="{escape(url)}">{escape(words, quote=False)}</a>' for words, url in card.links]
    return "\n".join([*lines, *(["", _escape(card.footer)] if card.footer else [])])


def _make_buttons(card: Card) -> telegram.InlineKeyboardMarkup | None:
    if not card.buttons_for:
        return None
    return telegram.InlineKeyboardMarkup.from_row(
        [telegram.InlineKeyboardButton(word.title(), callback_data=f"{word}:{card.buttons_for}") for word in CHOICES]
    )
