"""How each of Apprise's plugins is given a message: in which markup, how much at a time, and with which files.

For the services that have a class here, rendered text goes straight to the plugin's `send`. Apprise's own route to that
strips blanks, rewrites line ends, and measures text before escaping it.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from html import escape
from typing import Any
from urllib.parse import quote

from apprise import AppriseAttachment, NotifyFormat, NotifyType
from apprise.attachment.memory import AttachMemory
from apprise.conversion import convert_between

from remit.channels.patching import wrap_method
from remit.channels.port import Attachment, Message
from remit.channels.rendering import services
from remit.channels.rendering.parts import render_parts
from remit.channels.rendering.services import ZERO_WIDTH_SPACE, PlainMarkup, disarm_broadcasts, utf16_length
from remit.model.delivery import BodyFormat
from remit.model.limits import ATTACHMENT_BYTES, MIB
from remit.model.text.markdown import is_nested_too_deep, parse_markdown, render_as_html

_NOTIFY_TYPES = {
    "failure": NotifyType.FAILURE,
    "recovery": NotifyType.SUCCESS,
    **dict.fromkeys(("attention", "approval", "question", "missed", "late", "watchdog"), NotifyType.WARNING),
}
_NTFY_BUTTONS = 3


def _convert(text: str, source: NotifyFormat, target: NotifyFormat) -> str:
    return str(convert_between(source, target, text))  # type: ignore[no-untyped-call]


def _load_files(files: Sequence[Attachment]) -> AppriseAttachment | None:
    loaded: Any = [AttachMemory(content=file.content, name=file.name, mimetype=file.media_type) for file in files]  # type: ignore[no-untyped-call]
    return AppriseAttachment(loaded) if files else None


class Dialect:
    """Renders and sends one message for one service. This base class serves any service that has no class of its own.

    A report is rendered in the richest markup that the plugin takes. Apprise converts any other text. Sizes are in
    bytes, which is the strictest way to count.
    """

    file_bytes = ATTACHMENT_BYTES
    """The most that one part's files may come to."""
    sends_files_apart = True
    """Whether each file is a message of its own, so that the text arrives even if a file is refused."""

    def __init__(self, plugin: Any, message: Message) -> None:
        self.plugin, self.message = plugin, message
        self._kind = _NOTIFY_TYPES.get(message.event, NotifyType.INFO)
        rich = (NotifyFormat.HTML, NotifyFormat.MARKDOWN) if message.format is BodyFormat.MARKDOWN else ()
        self._format = next((one for one in rich if plugin.resolve_format(one) == one), NotifyFormat.TEXT)

    @property
    def takes_files(self) -> bool:
        return bool(self.plugin.attachment_support)

    def list_parts(self) -> list[tuple[str, str, Sequence[Attachment]]]:
        """Return the title, body and files of each part. The text says which files the service cannot take."""
        files = self._choose_files()
        parts: list[tuple[str, str, Sequence[Attachment]]] = [(*part, ()) for part in self.render(self.message)]
        if not self.sends_files_apart:
            return [*parts[:-1], (*parts[-1][:2], files)]
        caption = replace(self.message, format=BodyFormat.TEXT, links=(), notes=())
        return parts + [(*self.render(replace(caption, body=file.name))[0], [file]) for file in files]

    def _choose_files(self) -> list[Attachment]:
        """Return the files that the service takes, and add a note to the message about each of the others."""
        files, room, notes = [], self.file_bytes, [*self.message.notes]
        for file in self.message.files if self.takes_files else ():
            if 0 < len(file.content) <= room:
                files.append(file)
                room -= 0 if self.sends_files_apart else len(file.content)
            else:
                notes.append(f"Not attached, as it is {'too large' if file.content else 'empty'}: {file.name}.")
        if self.message.files and not self.takes_files:
            names = ", ".join(file.name for file in self.message.files)
            notes.append(f"Not attached, as this channel takes no files: {names}.")
        self.message = replace(self.message, notes=notes)
        return files

    def render(self, message: Message) -> list[tuple[str, str]]:
        markups = {NotifyFormat.HTML: services.HtmlMarkup, NotifyFormat.MARKDOWN: services.CommonMarkup}
        markup = markups.get(self._format, PlainMarkup)()
        limit = min(self.plugin.title_maxlen or 250, self.plugin.body_maxlen // 2)
        return render_parts(message, markup, self._fits, lambda title: self._size(title, NotifyFormat.TEXT) <= limit)

    def send(self, title: str, body: str, files: Sequence[Attachment]) -> bool:
        """Send one part of a message, and return whether it arrived."""
        text = {"title": self._disarm(title), "body": self._disarm(body), "body_format": self._format}
        return bool(self.plugin.notify(**text, notify_type=self._kind, attach=_load_files(files)))

    def _fits(self, title: str, body: str) -> bool:
        lines = self.plugin.body_max_line_count
        if lines and body.removesuffix("\n").count("\n") + (self.plugin.title_maxlen <= 0) >= lines:
            return False
        # Many plugins put the title into the body, with a little markup.
        size = self._size(title, NotifyFormat.TEXT) + len("<b></b><br />\r\n") + self._size(body, self._format)
        return bool(size <= self.plugin.body_maxlen)

    def _disarm(self, text: str) -> str:
        return disarm_broadcasts(text)

    def _size(self, text: str, source: NotifyFormat) -> int:
        target = self.plugin.resolve_format(source)
        return len(self.plugin.dialect_convert(_convert(self._disarm(text), source, target), target).encode())

    def _send_as_is(
        self, title: str, body: str, files: Sequence[Attachment], markup: NotifyFormat = NotifyFormat.TEXT
    ) -> bool:
        options = {"notify_type": self._kind, "body_format": markup, "body_passthrough": False}
        return bool(self.plugin.send(body, title, attach=_load_files(files), **options))


class _Verbatim(Dialect):
    """JSON, XML and form endpoints, which get the text unchanged."""

    sends_files_apart = False

    def __init__(self, plugin: Any, message: Message) -> None:
        super().__init__(plugin, replace(message, format=BodyFormat.TEXT))

    def _disarm(self, text: str) -> str:
        return text


class _RendersMarkdown(Dialect):
    """Chats that render Markdown, although Apprise treats them as plain text."""

    @property
    def takes_files(self) -> bool:
        return super().takes_files and getattr(self.plugin, "mode", None) != "webhook"

    def render(self, message: Message) -> list[tuple[str, str]]:
        limit = self.plugin.body_maxlen
        return render_parts(message, services.MattermostMarkup(), lambda _, body: len(body.encode()) <= limit)

    def send(self, title: str, body: str, files: Sequence[Attachment]) -> bool:
        return self._send_as_is(title, body, files)


class _Zulip(_RendersMarkdown):
    """Zulip, where the title is the topic."""

    def render(self, message: Message) -> list[tuple[str, str]]:
        longest_title = self.plugin.title_maxlen
        return render_parts(message, services.CommonMarkup(), self._fits, lambda title: len(title) <= longest_title)


class _Slack(Dialect):
    def __init__(self, plugin: Any, message: Message) -> None:
        super().__init__(plugin, message)
        # A workflow's variables and a template's fields are shown as they are.
        self._is_plain_field = bool(plugin.template or plugin.workflow_path)
        self._is_mrkdwn = message.format is not BodyFormat.TEXT and not self._is_plain_field

    @property
    def takes_files(self) -> bool:
        return bool(self.plugin.mode == "bot")

    def render(self, message: Message) -> list[tuple[str, str]]:
        return render_parts(message, services.SlackMarkup() if self._is_mrkdwn else services.LiteralSlackMarkup())

    def send(self, title: str, body: str, files: Sequence[Attachment]) -> bool:
        def post(original: Any, plugin: Any, url: str, payload: Any, *more: Any, **options: Any) -> Any:
            # An attachment has a switch of its own for mrkdwn, and a phone's alert shows only its `fallback`.
            for attachment in payload.get("attachments", ()) if "mrkdwn" in payload else ():
                attachment.update(mrkdwn_in=["text"] * self._is_mrkdwn, fallback=attachment["title"] or body)
            return original(plugin, url, payload, *more, **options)

        if self._is_plain_field:  # otherwise the plugin escapes the title
            title = escape(title, quote=False)
        with wrap_method(type(self.plugin), "_send", post):
            return self._send_as_is(title, body, files, NotifyFormat.MARKDOWN if self._is_mrkdwn else NotifyFormat.TEXT)


class _Telegram(Dialect):
    def render(self, message: Message) -> list[tuple[str, str]]:
        return render_parts(message, services.TelegramMarkup())

    def send(self, title: str, body: str, files: Sequence[Attachment]) -> bool:
        return self._send_as_is(title, body, files, NotifyFormat.HTML)


class _Discord(Dialect):
    file_bytes = 10 * MIB

    def __init__(self, plugin: Any, message: Message) -> None:
        super().__init__(plugin, message)
        pings = plugin.ping_payload(" ".join(plugin.ping))  # those that the owner put in the address
        self._markup = services.DiscordMarkup(2000 - utf16_length(pings.get("content", "")))
        allowed = pings.get("allow_mentions", {})
        allowed["parse"] = ["everyone"] if {"everyone", "here"} & set(allowed.get("parse", ())) else []
        # Escaping does not stop a mention. This field does, and the plugin has no way to set it.
        post = plugin._send
        plugin._send = lambda payload, **rest: post({**payload, "allowed_mentions": allowed}, **rest)

    def render(self, message: Message) -> list[tuple[str, str]]:
        return render_parts(message, self._markup)

    def send(self, title: str, body: str, files: Sequence[Attachment]) -> bool:
        return self._send_as_is(title, "" if files else body, files)  # the plugin would post a caption by itself


class _Ntfy(Dialect):
    """ntfy, which turns a message over 4,096 bytes, or a request over 8,000, into an attachment.

    A phone's alert shows no Markdown, so a report is made plain text.
    """

    file_bytes = 15 * MIB

    def render(self, message: Message) -> list[tuple[str, str]]:
        return render_parts(message, PlainMarkup(), self._fits, lambda title: utf16_length(title) <= 200)

    def send(self, title: str, body: str, files: Sequence[Attachment]) -> bool:
        return self._send_as_is(title, body, files)

    def _fits(self, title: str, body: str) -> bool:
        return len(body.encode()) <= 4000 and len(json.dumps([title, body])) <= 7500


def make_ntfy_buttons(message: Message) -> dict[str, str]:
    """Return the options with which ntfy opens a message's pages: the first on a tap, and each with a button."""
    links = [(words, quote(url, safe=":/?#@&=%")) for words, url in message.links[:_NTFY_BUTTONS]]
    actions = "; ".join(f"view, {words}, {url}" for words, url in links)
    return {"actions": actions, "click": message.links[0][1]} if links else {}


class _Email(Dialect):
    """One mail, with its files. A report is HTML, beside a plain part that has it word for word."""

    file_bytes = 18 * MIB  # which is 25 MB once it is encoded
    sends_files_apart = False

    def render(self, message: Message) -> list[tuple[str, str]]:
        as_written = replace(message, format=BodyFormat.TEXT)
        return render_parts(as_written, PlainMarkup(), lambda _, body: len(body.encode()) <= MIB)

    def send(self, title: str, body: str, files: Sequence[Attachment]) -> bool:
        from apprise.plugins.email import base

        self.plugin.headers.update({"X-Remit-Delivery": self.message.id, "Auto-Submitted": "auto-generated"})
        # A mail reader would decode =?...?= in a subject into other text.
        title = title.replace("=?", f"={ZERO_WIDTH_SPACE}?")
        if self.message.format is not BodyFormat.MARKDOWN or is_nested_too_deep(
            tokens := parse_markdown(self.message.body)
        ):
            return self._send_as_is(title, body, files)
        html = render_as_html(tokens).replace("<table>", '<table border="1" cellpadding="6" cellspacing="0">')
        html += "".join(f"<p>{escape(note)}</p>" for note in self.message.notes)
        html += "".join(f'<p><a href="{escape(url)}">{escape(words)}</a></p>' for words, url in self.message.links)
        with wrap_method(base, "convert_between", lambda *_: body):
            return self._send_as_is(title, html, files, NotifyFormat.HTML)


_BY_PLUGIN: dict[str, type[Dialect]] = {
    "NotifySlack": _Slack,
    "NotifyTelegram": _Telegram,
    "NotifyDiscord": _Discord,
    "NotifyNtfy": _Ntfy,
    "NotifyEmail": _Email,
    "NotifyZulip": _Zulip,
    **dict.fromkeys(("NotifyJSON", "NotifyXML", "NotifyForm"), _Verbatim),
    **dict.fromkeys(("NotifyMattermost", "NotifyFluxer", "NotifyGuilded"), _RendersMarkdown),
}


def choose_dialect(plugin: Any, message: Message) -> Dialect:
    return _BY_PLUGIN.get(type(plugin).__name__, Dialect)(plugin, message)
