"""Builds a sample message, and sends it to a channel."""

from datetime import UTC, datetime

from remit.channels.port import Message
from remit.channels.send import send
from remit.channels.settings import ChannelSettings
from remit.channels.signing import new_signing_key

KEY = new_signing_key()


def message(body="The disk is full.", title="backup failed", **data):
    return Message("dlv_1", "failure", title, body, datetime(2026, 3, 1, 9, tzinfo=UTC), data)


def send_to(what=None, secrets=None, parts_sent=0, **channel):
    settings = ChannelSettings(**channel)
    return send(settings, what or message(), secrets=secrets or {}, signing_key=KEY, parts_sent=parts_sent)
