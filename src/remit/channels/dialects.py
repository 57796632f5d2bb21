"""Each service's rules for escaping plain text, so that it makes no markup and no mention, and for how much fits.

For the services that have a class here, escaped text goes straight to the plugin's `send`. Apprise's own route to that
strips blanks, rewrites line ends, and measures text before escaping it.
"""

import json
import re
from html import escape
from typing import Any

from apprise import NotifyFormat, NotifyType
from apprise.conversion import convert_between

_ZERO_WIDTH_SPACE = "\u200b"


def _utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _as_markup(text: str, markup: NotifyFormat) -> str:
    return str(convert_between(NotifyFormat.TEXT, markup, text))  # type: ignore[no-untyped-call]


class Dialect:
    """Measures and sends text for one service. This base class serves any service that has no class of its own.

    Apprise converts plain text to the service's markup. Sizes are in bytes, which is the strictest way to count.
    """

    _MENTION = re.compile(r"(?<!\w)@(?=(?:all|channel|everyone|here|room)\b)|<(?=[@!]|users/)", re.IGNORECASE)

    def __init__(self, plugin: Any, delivery_id: str) -> None:
        self.plugin, self.delivery_id = plugin, delivery_id

    def title_fits(self, title: str) -> bool:
        limit = min(self.plugin.title_maxlen or 250, self.plugin.body_maxlen // 2)
        return bool(self._size(title) <= limit)

    def fits(self, title: str, body: str) -> bool:
        """Tell whether the service takes this title and body as one message."""
        lines = self.plugin.body_max_line_count
        if lines and body.removesuffix("\n").count("\n") + (self.plugin.title_maxlen <= 0) >= lines:
            return False
        # Many plugins put the title into the body, with a little markup.
        return bool(self._size(title) + len("<b></b><br />\r\n") + self._size(body) <= self.plugin.body_maxlen)

    def send(self, title: str, body: str, kind: NotifyType) -> bool:
        """Send one part of a message, and return whether it arrived."""
        title, body = self._defuse(title), self._defuse(body)
        return bool(self.plugin.notify(body=body, title=title, notify_type=kind, body_format=NotifyFormat.TEXT))

    def _defuse(self, text: str) -> str:
        """Break up each mention, such as @everyone, so that it notifies nobody."""
        return self._MENTION.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text)

    def _size(self, text: str) -> int:
        markup = self.plugin.resolve_format(NotifyFormat.TEXT)
        converted = _as_markup(self._defuse(text), markup)
        return len(self.plugin.dialect_convert(converted, markup).encode())

    def _send_as_is(self, title: str, body: str, kind: NotifyType, markup: NotifyFormat = NotifyFormat.TEXT) -> bool:
        return bool(self.plugin.send(body, title, notify_type=kind, body_format=markup, body_passthrough=False))


class _Verbatim(Dialect):
    """JSON, XML and form endpoints, which get the text unchanged."""

    def _defuse(self, text: str) -> str:
        return text


class _RendersMarkdown(Dialect):
    """Services that render Markdown, although Apprise treats them as plain text."""

    def _defuse(self, text: str) -> str:
        return _as_markup(super()._defuse(text), NotifyFormat.MARKDOWN)


class _Slack(Dialect):
    """Slack, where escaping angle brackets is enough to stop every mention and every link with a label."""

    def title_fits(self, title: str) -> bool:
        return _utf16_length(escape(title, quote=False)) <= 150

    def fits(self, title: str, body: str) -> bool:
        return _utf16_length(escape(body, quote=False)) <= 3000

    def send(self, title: str, body: str, kind: NotifyType) -> bool:
        if self.plugin.template or self.plugin.workflow_path:  # otherwise the plugin escapes the title
            title = escape(title, quote=False)
        return self._send_as_is(title, escape(body, quote=False), kind)


class _Telegram(Dialect):
    def title_fits(self, title: str) -> bool:
        return _utf16_length(title) <= 250

    def fits(self, title: str, body: str) -> bool:
        return _utf16_length(self._html(title, body)) <= 4096

    def send(self, title: str, body: str, kind: NotifyType) -> bool:
        return self._send_as_is("", self._html(title, body), kind, NotifyFormat.HTML)

    @staticmethod
    def _html(title: str, body: str) -> str:
        heading = f"<b>{escape(title, quote=False)}</b>\n" if title else ""
        # Telegram finds @names by itself, except in code.
        return re.sub(r"(?<![\w/])@\w+", r"<code>\g<0></code>", heading + escape(body, quote=False))


class _Discord(Dialect):
    # A backslash in a link would become part of it, so links are passed over.
    _MARKUP = re.compile(
        r"(https?://[^\s<>\[\]]+)|[\\*_~`|<>\[\]#]|:(?=[\w+-]{1,64}:)|(?<!\S)[-+](?=\s)|(?<=\d)\.(?= )"
    )

    def __init__(self, plugin: Any, delivery_id: str) -> None:
        super().__init__(plugin, delivery_id)
        pings = plugin.ping_payload(" ".join(plugin.ping))  # those that the owner put in the address
        self._max_length = 2000 - _utf16_length(pings.get("content", ""))
        allowed = pings.get("allow_mentions", {})
        allowed["parse"] = ["everyone"] if {"everyone", "here"} & set(allowed.get("parse", ())) else []
        # Escaping does not stop a mention. This field does, and the plugin has no way to set it.
        post = plugin._send
        plugin._send = lambda payload, **rest: post({**payload, "allowed_mentions": allowed}, **rest)

    def title_fits(self, title: str) -> bool:
        return _utf16_length(title) <= 250

    def fits(self, title: str, body: str) -> bool:
        return _utf16_length(self._content(title, body)) <= self._max_length

    def send(self, title: str, body: str, kind: NotifyType) -> bool:
        return self._send_as_is("", self._content(title, body), kind)

    def _content(self, title: str, body: str) -> str:
        return self._MARKUP.sub(lambda match: match[1] or "\\" + match[0], f"{title}\n{body}" if title else body)


class _Ntfy(Dialect):
    """ntfy, which turns a message over 4,096 bytes, or a request over 8,000, into an attachment."""

    def title_fits(self, title: str) -> bool:
        return _utf16_length(title) <= 200

    def fits(self, title: str, body: str) -> bool:
        return len(body.encode()) <= 4000 and len(json.dumps([title, body])) <= 7500

    def send(self, title: str, body: str, kind: NotifyType) -> bool:
        return self._send_as_is(title, body, kind)


class _Email(Dialect):
    def title_fits(self, title: str) -> bool:
        return len(title) <= 250

    def fits(self, title: str, body: str) -> bool:
        return len(body.encode()) <= 2**20

    def send(self, title: str, body: str, kind: NotifyType) -> bool:
        self.plugin.headers.update({"X-Remit-Delivery": self.delivery_id, "Auto-Submitted": "auto-generated"})
        # A mail reader would decode =?...?= in a subject into other text.
        return self._send_as_is(title.replace("=?", f"={_ZERO_WIDTH_SPACE}?"), body, kind)


_BY_PLUGIN: dict[str, type[Dialect]] = {
    "NotifySlack": _Slack,
    "NotifyTelegram": _Telegram,
    "NotifyDiscord": _Discord,
    "NotifyNtfy": _Ntfy,
    "NotifyEmail": _Email,
    **dict.fromkeys(("NotifyJSON", "NotifyXML", "NotifyForm"), _Verbatim),
    **dict.fromkeys(("NotifyMattermost", "NotifyZulip", "NotifyFluxer", "NotifyGuilded"), _RendersMarkdown),
}


def choose_dialect(plugin: Any, delivery_id: str) -> Dialect:
    return _BY_PLUGIN.get(type(plugin).__name__, Dialect)(plugin, delivery_id)
