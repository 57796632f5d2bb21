"""Posts a message to a webhook as signed JSON, following the Standard Webhooks specification."""

import json
from datetime import UTC, datetime

from standardwebhooks.webhooks import Webhook

from remit.channels.http_request import send_request
from remit.channels.port import Message, Result
from remit.channels.signing import decode_signing_key
from remit.model.delivery import BodyFormat
from remit.model.text.formats import format_rfc3339
from remit.model.text.safe_text import strip_terminal_codes
from remit.model.text.storable import make_storable


def post(url: str, message: Message, key: str, seconds: float) -> Result:
    body, now = _build_payload(message), datetime.now(UTC).replace(microsecond=0)
    headers = {
        "content-type": "application/json",
        "webhook-id": message.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(decode_signing_key(key)).sign(message.id, now, body),
    }
    return send_request("POST", url, headers, body.encode(), seconds)


def _build_payload(message: Message) -> str:
    # A report stays word for word, since a program may parse it.
    footer = message.footer if message.format is BodyFormat.TEXT else ""
    data = {**message.data, "id": message.id, "title": message.title}
    data["body"] = f"{message.body}\n\n{footer}" if footer else message.body
    if (run := data.get("run")) and run.get("summary"):
        data["run"] = {**run, "summary": strip_terminal_codes(run["summary"])}
    if message.links:
        data["url"] = message.links[0][1]
    payload = {
        "type": f"remit.{message.event}",
        "timestamp": format_rfc3339(message.at),
        "data": data,
    }
    return make_storable(json.dumps(payload, ensure_ascii=False, allow_nan=False, separators=(",", ":")))
