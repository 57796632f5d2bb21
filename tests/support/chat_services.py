"""Telegram's Bot API and Slack's Web API with Socket Mode, on loopback, and people who use their apps.

Both have the same methods for a test: `write` and `press` are what a person does, `posts` is what the bot has sent,
`answers` is what it said to presses, `cut` drops the connections, and `repeat` delivers the last event again.
"""

import json
import re
import select
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from email import message_from_bytes, policy
from html import unescape
from http.server import BaseHTTPRequestHandler
from itertools import count
from urllib.parse import parse_qsl
from xml.etree import ElementTree

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.support.web import Loopback

OWNER, STRANGER = "1001", "2002"


@dataclass
class Post:
    """A message from the bot, as a person now sees it."""

    chat: str
    id: str
    text: str
    buttons: dict = field(default_factory=dict)
    file: bytes | None = None


class _Refusal(Exception):
    """An error for the service to answer with."""


class ChatServer(Loopback):
    """What the two services share. `failures` maps a method to the HTTP statuses of its next calls."""

    def __init__(self):
        super().__init__(_Handler)
        self.url = f"http://127.0.0.1:{self.port}"
        self.config = f'[{self.name}]\nurl = "{self.url}"\n'
        self.posts, self.answers, self.failures, self.last_event = [], [], {}, None
        self.changed, self._ids = threading.Condition(), count(1)

    def wait_for(self, check):
        with self.changed:
            found = self.changed.wait_for(check, 30)
        assert found, (self.posts, self.answers)
        return found

    def wait_for_post(self, words):
        return self.wait_for(lambda: [post for post in self.posts if words in post.text])[-1]

    def press_and_hear(self, post, button, **options):
        """Press a button, and return the bot's answer."""
        before = len(self.answers)
        self.press(post, button, **options)
        return self.wait_for(lambda: self.answers[before:])[-1]

    def repeat(self):
        self._deliver(self.last_event)

    def _find(self, chat, id):
        return next((post for post in self.posts if (post.chat, post.id) == (chat, id)), None)


class Telegram(ChatServer):
    """As https://core.telegram.org/bots/api has it. An update is kept until a later offset confirms it."""

    name, token, group = "telegram", "123456:dummy-Token_0", "-100500"
    address, post_method, edit_method = f"tgram://{token}", "sendMessage", "editMessageText"

    def __init__(self):
        super().__init__()
        self.updates, self.conflicts, self._poll, self._update_ids = [], 0, None, count(7000)

    def __exit__(self, *_):
        self.cut()
        super().__exit__()

    @property
    def listeners(self):
        return int(bool(self._poll))

    def private_chat(self, account):
        return account

    def write(self, text, *, account=OWNER, chat=None, reply_to=None):
        chat = chat or (reply_to.chat if reply_to else account)
        message = self._message(chat, next(self._ids)) | {"from": self._user(account), "text": text}
        self._deliver(
            {"message": message | ({"reply_to_message": self._message(chat, reply_to.id)} if reply_to else {})}
        )

    def press(self, post, button, *, account=OWNER):
        query = {"id": str(next(self._ids)), "from": self._user(account), "chat_instance": "1", "data": button}
        self._deliver({"callback_query": query | {"message": self._message(post.chat, post.id)}})

    def cut(self):
        with self.changed:
            if self._poll:
                self._poll["end"], self._poll = ConnectionAbortedError(), None
            self.changed.notify_all()

    def _deliver(self, event):
        with self.changed:
            self.last_event = event
            self.updates.append({"update_id": next(self._update_ids)} | event)
            self.changed.notify_all()

    def _user(self, account):
        return {"id": int(account), "is_bot": False, "first_name": "A", "username": f"user{account}"}

    def _message(self, chat, id):
        kind = "supergroup" if chat.startswith("-") else "private"
        return {"message_id": int(id), "date": int(time.time()), "chat": {"id": int(chat), "type": kind}}

    def answer(self, request, fields):
        token, _, method = request.path.removeprefix("/bot").partition("/")
        try:
            if token != self.token:
                raise _Refusal(401, "Unauthorized")
            if (status := (self.failures.get(method) or [200]).pop(0)) != 200:
                raise _Refusal(status, "Too Many Requests: retry after 1" if status == 429 else "Bad Gateway")
            return 200, {"ok": True, "result": getattr(self, method)(request, fields)}
        except _Refusal as refusal:
            status, description = refusal.args
            wait = {"parameters": {"retry_after": 1}} if status == 429 else {}
            return status, {"ok": False, "error_code": status, "description": description} | wait

    def getMe(self, *_):
        return {"id": 123456, "is_bot": True, "first_name": "Remit", "username": "remit_test_bot"}

    def getUpdates(self, request, fields):
        if self._poll:
            self.conflicts += not self._poll["request"].has_hung_up()
            self._poll["end"] = _Refusal(409, "Conflict: terminated by other getUpdates request")
        self.updates = [update for update in self.updates if update["update_id"] >= int(fields.get("offset", 0))]
        self._poll = poll = {"end": None, "request": request}
        self.changed.notify_all()
        self.changed.wait_for(lambda: self.updates or poll["end"], float(fields.get("timeout", 0)))
        if poll["end"]:
            raise poll["end"]
        self._poll = None
        return self.updates[:100]

    def sendMessage(self, _, fields):
        self.posts.append(post := Post(fields["chat_id"], str(next(self._ids)), *self._read(fields)))
        return self._message(post.chat, post.id)

    def sendDocument(self, _, fields):
        name, content = fields["document"]
        self.posts.append(post := Post(fields["chat_id"], str(next(self._ids)), name, file=content))
        return self._message(post.chat, post.id)

    def editMessageText(self, _, fields):
        if not (post := self._find(fields["chat_id"], fields["message_id"])):
            raise _Refusal(400, "Bad Request: message to edit not found")
        if (post.text, post.buttons) == self._read(fields):
            raise _Refusal(400, "Bad Request: message is not modified")
        post.text, post.buttons = self._read(fields)
        return self._message(post.chat, post.id)

    def answerCallbackQuery(self, _, fields):
        if len(fields["text"]) > 200:
            raise _Refusal(400, "Bad Request: MESSAGE_TOO_LONG")
        self.answers.append(fields["text"])
        return True

    def _read(self, fields):
        try:
            tree = ElementTree.fromstring(f"<b>{fields['text']}</b>")
        except ElementTree.ParseError:
            raise _Refusal(400, "Bad Request: can't parse entities") from None
        if {element.tag for element in tree.iter()} - {"a", "b", "i", "s", "u", "code", "pre", "blockquote"}:
            raise _Refusal(400, "Bad Request: can't parse entities: Unsupported start tag")
        if len((text := "".join(tree.itertext())).encode("utf-16-le")) > 2 * 4096:
            raise _Refusal(400, "Bad Request: message is too long")
        rows = json.loads(fields.get("reply_markup", "{}")).get("inline_keyboard", [])
        buttons = {button["text"]: button["callback_data"] for row in rows for button in row}
        if any(len(data.encode()) > 64 for data in buttons.values()):
            raise _Refusal(400, "Bad Request: BUTTON_DATA_INVALID")
        return text, buttons


class Slack(ChatServer):
    """As https://docs.slack.dev/apis/events-api/using-socket-mode has it. An envelope is resent until acknowledged."""

    name, token, app_token, group = "slack", "xoxb-1-dummy", "xapp-1-dummy", "C0TEAM"
    address, post_method, edit_method = f"slack://{token}?app_token={app_token}", "chat.postMessage", "chat.update"

    def __init__(self):
        super().__init__()
        self.sockets, self.unacknowledged, self.conflicts, self._upload = [], {}, 0, None
        self._server = serve(self._talk, "127.0.0.1", 0, compression=None, close_timeout=0)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return super().__enter__()

    def __exit__(self, *_):
        self.cut()
        self._server.shutdown()
        super().__exit__()

    @property
    def listeners(self):
        return len(self.sockets)

    def private_chat(self, account):
        return f"D{account}"

    def write(self, text, *, account=OWNER, chat=None, reply_to=None):
        chat = chat or (reply_to.chat if reply_to else self.private_chat(account))
        text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        event = {"type": "message", "user": account, "channel": chat, "ts": self._new_ts()}
        event |= {
            "text": re.sub(r"https://\S+", r"<\g<0>>", text),
            "channel_type": "im" if chat[0] == "D" else "channel",
        }
        event |= {"thread_ts": reply_to.id} if reply_to else {}
        self._deliver({"type": "events_api", "payload": {"type": "event_callback", "event": event}})

    def press(self, post, button, *, account=OWNER):
        container = {"type": "message", "channel_id": post.chat, "message_ts": post.id}
        action = {"type": "button", "value": button, "action_ts": self._new_ts()}
        payload = {"type": "block_actions", "user": {"id": account}, "container": container, "actions": [action]}
        self._deliver({"type": "interactive", "payload": payload})

    def cut(self):
        with self.changed:
            sockets, self.sockets = self.sockets, []
        for socket in sockets:
            with suppress(OSError):
                socket.socket.shutdown(2)

    def ask_to_reconnect(self):
        """As Slack does every few hours."""
        self.sockets[-1].send(json.dumps({"type": "disconnect", "reason": "refresh_requested"}))

    def _new_ts(self):
        return f"1800000000.{next(self._ids):06}"

    def _deliver(self, event):
        with self.changed:
            self.last_event, id = event, f"envelope-{next(self._ids)}"
            self.unacknowledged[id] = json.dumps(event | {"envelope_id": id, "accepts_response_payload": False})
            for socket in self.sockets[-1:]:
                with suppress(ConnectionClosed):
                    socket.send(self.unacknowledged[id])

    def _talk(self, socket):
        with suppress(ConnectionClosed):
            with self.changed:
                self.conflicts += bool(self.sockets)
                self.sockets.append(socket)
                for message in (json.dumps({"type": "hello", "num_connections": 1}), *self.unacknowledged.values()):
                    socket.send(message)
                self.changed.notify_all()
            for message in socket:
                with self.changed:
                    self.unacknowledged.pop(json.loads(message)["envelope_id"], None)
                    self.changed.notify_all()
        with self.changed:
            self.sockets = [other for other in self.sockets if other is not socket]
            self.changed.notify_all()

    def answer(self, request, fields):
        if (method := request.path.removeprefix("/api/")) == "/upload":
            self._upload = request.body
            return 200, {}
        try:
            token = self.app_token if method == "apps.connections.open" else self.token
            if request.headers["authorization"] != f"Bearer {token}":
                raise _Refusal(200, "invalid_auth")
            if (status := (self.failures.get(method) or [200]).pop(0)) != 200:
                raise _Refusal(status, "ratelimited" if status == 429 else "internal_error")
            return 200, {"ok": True} | getattr(self, method.replace(".", "_"))(fields)
        except _Refusal as refusal:
            return refusal.args[0], {"ok": False, "error": refusal.args[1]}

    def auth_test(self, _):
        return {"user": "remit", "user_id": "U0BOT", "bot_id": "B0BOT", "team_id": "T0"}

    def apps_connections_open(self, _):
        return {"url": f"ws://127.0.0.1:{self._server.socket.getsockname()[1]}/link/?ticket={next(self._ids)}"}

    def chat_postMessage(self, fields):
        chat = self.group if fields["channel"] == "#team" else fields["channel"]
        self.posts.append(post := Post(chat, self._new_ts(), *self._read(fields)))
        echo = {
            "type": "message",
            "bot_id": "B0BOT",
            "user": "U0BOT",
            "channel": chat,
            "ts": post.id,
            "text": post.text,
        }
        last = self.last_event  # a bot hears its own messages too
        self._deliver({"type": "events_api", "payload": {"type": "event_callback", "event": echo}})
        self.last_event = last
        return {"channel": chat, "ts": post.id}

    def chat_update(self, fields):
        if not (post := self._find(fields["channel"], fields["ts"])):
            raise _Refusal(200, "message_not_found")
        post.text, post.buttons = self._read(fields)
        return {"channel": post.chat, "ts": post.id}

    def chat_postEphemeral(self, fields):
        self.answers.append(unescape(fields["text"]))
        return {"message_ts": self._new_ts()}

    def files_getUploadURLExternal(self, _):
        return {"upload_url": f"{self.url}/upload", "file_id": "F1"}

    def files_completeUploadExternal(self, fields):
        [file] = json.loads(fields["files"])
        self.posts.append(Post(fields["channel_id"], self._new_ts(), file["title"], file=self._upload))
        return {"files": [file]}

    def _read(self, fields):
        lines, buttons = [], {}
        for block in fields.get("blocks") or [{"type": "section", "text": {"text": fields["text"]}}]:
            if block["type"] == "actions":
                buttons = {button["text"]["text"]: button["value"] for button in block["elements"]}
            elif block["type"] == "rich_text":
                lines += [piece["text"] for paragraph in block["elements"] for piece in paragraph["elements"]]
            elif len(text := block["text"]["text"]) <= (150 if block["type"] == "header" else 3000):
                lines.append(unescape(text))
            else:
                raise _Refusal(200, "invalid_blocks")
        if not all(lines):
            raise _Refusal(200, "invalid_blocks")
        return "\n".join(lines), buttons


class _Handler(BaseHTTPRequestHandler):
    """Handles one call to a `ChatServer`."""

    def do_POST(self):
        service, self.body = self.server.owner, self.rfile.read(int(self.headers.get("content-length", 0)))
        with service.changed:
            status, answer = service.answer(self, self._read_fields())
            service.changed.notify_all()
        body = json.dumps(answer).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(body)}.items():
            self.send_header(name, value)
        if status == 429:
            self.send_header("Retry-After", 1)
        self.end_headers()
        self.wfile.write(body)

    def has_hung_up(self):
        return bool(select.select([self.connection], [], [], 0)[0])

    def _read_fields(self):
        if "json" in (kind := self.headers.get("content-type", "")):
            return json.loads(self.body or "{}")
        if "multipart" not in kind:
            return dict(parse_qsl(self.body.decode(errors="replace")))
        form = message_from_bytes(f"Content-Type: {kind}\r\n\r\n".encode() + self.body, policy=policy.HTTP)
        contents = {part: part.get_payload(decode=True) for part in form.iter_parts()}
        return {
            part.get_param("name", header="content-disposition"): (
                (part.get_filename(), content) if part.get_filename() else content.decode()
            )
            for part, content in contents.items()
        }

    def log_message(self, *_):
        pass
