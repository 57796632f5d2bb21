"""The API, the pages and MCP, from two real servers."""

import json
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from http.client import HTTPConnection
from itertools import count
from typing import Any

from benchmarks.homes import get
from benchmarks.interfaces.stores import Stocked
from benchmarks.interfaces.timing import Cost, compare, measure, require

_API = (
    *("tasks", "tasks?q=task+199", "tasks?q=nowhere", "tasks/task-1", "tasks/task-1/why", "tasks/report/review"),
    *("tasks/report/tree", "tasks/report/notes", "runs?failed=true", "runs/{run}/receipt", "runs/{run}/tree"),
    *("runs/{run}/transcript", "runs/{run}/artifacts/orders.txt", "inbox", "audit"),
)
_PAGES = (
    *("", "?q=nowhere", "?state=needs-you", "pulse", "timeline", "runs", "spend", "inbox", "audit", "review", "new"),
    *("settings", "tasks/task-1", "tasks/report", "tasks/report/edit", "tasks/report/notes", "runs/{run}"),
)
_TOOLS = {
    "schedule_list": {},
    "schedule_runs": {},
    "schedule_get": {"schedule_id": "report"},
    "schedule_result": {"schedule_id": "report"},
}
_numbers = count()


def rows(stores: list[Stocked]) -> list[str]:
    with ExitStack() as stack:
        clients = [_Client(store, stack.enter_context(store.remit.listening())) for store in stores]
        actions: dict[str, Callable[[_Client], object]] = {
            **{f"API, `GET /{path}`": partial(_Client.ask_api, path=path) for path in _API},
            "API, create, approve, rename and delete": _Client.change_task,
            **{f"Page, `/{path}`": partial(_Client.open_page, path=path) for path in _PAGES},
            **{f"MCP, `{name}`": partial(_Client.call_tool, name=name, given=_TOOLS[name]) for name in _TOOLS},
            "MCP, `schedule_create`": _Client.draft_task,
        }
        # The median of five leaves out a first request's imports.
        return [row for label, act in actions.items() for row in compare(label, clients, partial(_cost, act), 5)]


def _cost(action: Callable[["_Client"], object], client: "_Client") -> Cost:
    return measure(partial(action, client), times=2)


class _Client:
    """Uses one server as a program, a browser and a model would."""

    def __init__(self, store: Stocked, port: int) -> None:
        self._store, self._port = store, port
        self._bearer = {"Authorization": f"Bearer {store.token}"}
        connection = HTTPConnection("127.0.0.1", port)
        connection.request("GET", "/sign-in?" + store.remit.json("open")["url"].partition("?")[2])
        headers = connection.getresponse().headers
        self._start, self._cookie = headers["Location"], {"Cookie": headers["Set-Cookie"].partition(";")[0]}
        self._mcp: dict[str, str] = {}
        me = {"name": "benchmark", "version": "1"}
        self._ask_mcp("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=me)
        self._send("POST", "/mcp", jsonrpc="2.0", method="notifications/initialized")

    def ask_api(self, path: str) -> None:
        get(self._port, f"/api/v1/{path.format(run=self._store.run)}", self._bearer)()

    def open_page(self, path: str) -> None:
        get(self._port, self._start + path.format(run=self._store.run), self._cookie)()

    def change_task(self) -> None:
        name = f"new-{next(_numbers)}"
        self._send(
            "POST", "/api/v1/tasks", name=name, definition={"shell": "true", "schedule": "yearly on march 1 at 9:00"}
        )
        self._send("POST", f"/api/v1/tasks/{name}/grants", expected_revision=1, enable=True)
        self._send("POST", f"/api/v1/tasks/{name}/rename", name=f"re{name}")
        self._send("DELETE", f"/api/v1/tasks/re{name}")

    def draft_task(self) -> None:
        self.call_tool("schedule_create", {"name": f"draft-{next(_numbers)}", "shell": "true"})

    def call_tool(self, name: str, given: dict[str, str]) -> None:
        answer = self._ask_mcp("tools/call", name=name, arguments=given)
        require(b'"structuredContent"' in answer, answer)

    def _ask_mcp(self, method: str, **params: Any) -> bytes:
        return self._send("POST", "/mcp", jsonrpc="2.0", id=next(_numbers), method=method, params=params)

    def _send(self, method: str, path: str, /, **body: Any) -> bytes:
        headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        connection = HTTPConnection("127.0.0.1", self._port)
        connection.request(method, path, json.dumps(body) if body else None, self._bearer | self._mcp | headers)
        response = connection.getresponse()
        answer = response.read()
        require(response.status < 300, answer)
        if session := response.headers["Mcp-Session-Id"]:
            self._mcp = {"Mcp-Session-Id": session}
        return answer
