"""The official client, against the real server."""

import json
from datetime import UTC, datetime

import pytest
from mcp import types

from remit.control import lifecycle
from remit.control.accounts import tokens
from remit.control.proposals import decide
from remit.control.queries import inspect
from remit.mcp import over_http as endpoint
from tests.mcp.driving import VERSIONS, YES, Person, called, names, over_http, over_stdio, target
from tests.support.cli import wait_for
from tests.support.served import member

pytestmark = pytest.mark.anyio

ALL = ["list", "preview", "runs", "create", "update", "pause", "resume", "cancel"]
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
ACCEPT = {"Accept": "application/json, text/event-stream"}


@pytest.fixture
def anyio_backend():
    return "asyncio"


def message(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def opened(client):
    return client.post("/mcp", json=message("initialize", **HELLO), headers=ACCEPT)


def in_session(client, session_id):
    return client.post("/mcp", json=message("ping"), headers=ACCEPT | {"Mcp-Session-Id": session_id})


@pytest.mark.parametrize(
    ("transport", "version", "asks"),
    [
        *(("http", version, asks) for version in VERSIONS for asks in (True, False)),
        *(("stdio", version, True) for version in VERSIONS),
        ("stdio", "2025-11-25", False),
    ],
)
async def test_every_tool(world, http, transport, version, asks):
    world.now = datetime.now(UTC)  # `remit mcp` has the real clock
    world.enabled(schedule="daily at 9:00", shell="echo private-words")
    world.run()
    person = Person() if asks else None
    if transport == "http":
        connection = over_http(http, http.token(), version, person)
    else:
        connection = over_stdio(world, version=version, person=person)
    async with connection as client:
        assert client.protocol_version == version
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools] == [f"schedule_{name}" for name in ALL]
        assert [tool.annotations.read_only_hint for tool in tools] == [True] * 3 + [False] * 5
        assert tools[-1].annotations.destructive_hint and not tools[3].annotations.destructive_hint

        told = [await called(client, "list"), await called(client, "runs")]
        [listed], [run] = told[0]["tasks"], told[1]["runs"]
        assert run["status"] == "succeeded"
        assert len((await called(client, "preview", schedule="weekdays at 8am"))["times"]) == 5
        made = await called(client, "create", name="new", shell="true", schedule="every 1h")
        assert "remit approve new --enable" in made["message"] and world.state("new") == ("draft", None)

        job = {"schedule_id": listed["id"], "expected_revision": listed["revision"]}
        told.append(await called(client, "update", **job, schedule="daily at 10:00"))
        assert told[-1]["outcome"] == "proposed" and world.task()["revision"] == 1
        for tool, state in (("pause", "paused"), ("resume", "enabled"), ("cancel", "deleted")):
            before = world.state()
            told.append(await called(client, tool, **job))
            assert told[-1]["outcome"] == ("applied" if asks else "proposed")
            if not asks:
                assert world.state() == before
                decide.allow_proposal(world.session, told[-1]["proposal_id"])
            assert world.state()[0] == state
            assert (await called(client, tool, **job))["outcome"] == "unchanged"
        assert (await called(client, "pause", **job))["error"]["code"] == "deleted"
    assert "private-words" not in json.dumps(told)
    if asks:
        assert len(person.asked) == 4 and "│ +schedule: daily at 10:00" in person.asked[0]
        deleted = inspect.list_changes(world.session, "job", 1)[0]
        assert deleted.actor.endswith(" through MCP") and deleted.detail == {"confirmed_by": "owner"}


async def test_stdio_keeps_to_its_token_and_its_options(world):
    world.now = datetime.now(UTC)
    token = tokens.create(world.session, "mine", ["schedule.read", "schedule.cancel"]).text
    async with over_stdio(world, "--scope", "schedule.read,schedule.write", REMIT_TOKEN=token) as client:
        assert await names(client) == ALL[:3]
        assert (await called(client, "create", name="new", shell="true"))["error"]["code"] == "forbidden"
        tokens.revoke(world.session, "mine")
        assert (await called(client, "list"))["error"]["code"] == "unauthenticated"


@pytest.mark.parametrize("version", VERSIONS)
async def test_only_a_yes_is_a_yes(world, http, version):
    world.enabled()
    person = Person()
    async with over_http(http, http.token(), version, person) as client:
        for action, content in (("decline", None), ("cancel", None), ("accept", {"confirm": False}), ("accept", {})):
            person.answer = types.ElicitResult(action=action, content=content)
            assert (await called(client, "cancel", **target(world)))["outcome"] == "declined"
    assert world.state() == ("enabled", None) and world.notices() == []


async def test_a_client_that_fails_to_ask_changes_nothing(world, http):
    world.enabled()
    broken = Person(types.ErrorData(code=types.INTERNAL_ERROR, message="No screen."))
    async with over_http(http, http.token(), "2025-11-25", broken) as client:
        assert (await called(client, "pause", **target(world)))["error"]["code"] == "unanswered"
    assert world.state() == ("enabled", None)


@pytest.mark.parametrize("version", VERSIONS)
async def test_an_edit_while_the_person_thinks_fails_closed(world, http, version):
    world.enabled()
    person = Person(lambda: world.enabled(shell="echo other") and YES)
    async with over_http(http, http.token(), version, person) as client:
        assert (await called(client, "cancel", **target(world)))["error"]["code"] == "stale-revision"
    assert world.state() == ("enabled", None)


async def test_a_yes_is_good_once_and_for_its_own_change(world, http):
    world.enabled()
    world.enabled("other")

    def send(client, tool, name, asked=None):
        answers = asked and {"request_state": asked.request_state, "input_responses": {"confirmation": YES}}
        arguments = target(world, name)
        return client.session.call_tool(f"schedule_{tool}", arguments, allow_input_required=True, **answers or {})

    async with (
        over_http(http, http.token(), person=Person()) as client,
        over_http(http, http.token(), person=Person()) as second,
    ):
        for sender, tool, name in ((client, "cancel", "job"), (client, "pause", "other"), (second, "pause", "job")):
            asked = await send(client, "pause", "job")
            assert isinstance(await send(sender, tool, name, asked), types.InputRequiredResult)
        assert world.state() == world.state("other") == ("enabled", None)
        asked = await send(client, "pause", "job")
        assert (await send(client, "pause", "job", asked)).structured_content["outcome"] == "applied"
        lifecycle.resume(world.session, "job")
        assert isinstance(await send(client, "pause", "job", asked), types.InputRequiredResult)
    assert world.state() == ("enabled", None)


@pytest.mark.parametrize("version", VERSIONS)
async def test_tools_follow_the_scopes_and_the_config(world, http, version):
    async with over_http(http, http.token("schedule.write", "grant.approve"), version) as client:
        assert await names(client) == ["create", "update", "pause", "resume"]
        assert (await called(client, "list"))["error"]["code"] == "forbidden"
        assert (await called(client, "approve"))["error"]["code"] == "unknown-tool"
        for off in ("[scheduler]\nworkers = 0", "[api]\nenabled = false"):
            world.home.config.write_text(off)
            assert await names(client) == []
            assert (await called(client, "create", name="new", shell="true"))["error"]["code"] == "tools-off"
        world.home.config.unlink()
        assert (await called(client, "create", name="new", shell="true"))["outcome"] == "created"


async def test_another_owners_task_is_not_found(world, http):
    world.enabled()
    member(world)
    async with over_http(http, http.token("schedule.read", "schedule.cancel", owner="second")) as client:
        assert (await called(client, "list"))["tasks"] == []
        assert (await called(client, "cancel", **target(world)))["error"]["code"] == "not-found"
        assert (await called(client, "runs", schedule_id=world.task()["id"]))["error"]["code"] == "not-found"


def test_every_request_needs_the_token_that_opened_its_session(world, http):
    assert opened(http.anonymous()).status_code == 401
    mine, theirs = http.client(), http.client()
    session_id = opened(mine).headers["Mcp-Session-Id"]
    assert [in_session(each, session_id).status_code for each in (mine, theirs, http.anonymous())] == [200, 404, 401]
    tokens.revoke(world.session, "t1")
    assert in_session(mine, session_id).status_code == 401


def test_bad_requests_get_a_4xx(http):
    client, headers = http.client(), ACCEPT | {"Content-Type": "application/json"}
    assert client.get("/mcp").status_code == 405
    assert client.post("/mcp/other").status_code == 404
    for version in VERSIONS:
        for body in (b"{", b"[]", b"\xff", b"[" * 100_000):
            sent = client.post("/mcp", content=body, headers=headers | {"MCP-Protocol-Version": version})
            assert sent.status_code == 400
    assert client.post("/mcp", content=b" " * (2 * 1024 * 1024 + 1), headers=headers).status_code == 413


def test_sessions_are_bounded_in_number_and_idle_time(http, monkeypatch):
    monkeypatch.setattr(endpoint, "OPEN_SESSIONS", 2)
    client = http.client()
    assert [opened(client).status_code for _ in range(3)] == [200, 200, 429]
    monkeypatch.setattr(endpoint, "IDLE_SECONDS", 0.2)
    other = http.client()
    first = opened(other).headers["Mcp-Session-Id"]
    assert wait_for(lambda: len([each for each in (opened(other), opened(other)) if each.is_success]) == 2)
    assert in_session(other, first).status_code == 404


def test_a_question_that_is_open_ends_when_the_server_closes(world, http):
    world.enabled()
    client, hello = http.client(), HELLO | {"capabilities": {"elicitation": {}}}
    session_id = client.post("/mcp", json=message("initialize", **hello), headers=ACCEPT).headers["Mcp-Session-Id"]
    headers = ACCEPT | {"Mcp-Session-Id": session_id}
    client.post("/mcp", json={"jsonrpc": "2.0", "method": "notifications/initialized"}, headers=headers)
    pause = message("tools/call", name="schedule_pause", arguments=target(world))
    sent = ""
    with client.stream("POST", "/mcp", json=pause, headers=headers) as stream:
        for line in stream.iter_lines():
            http.service.is_closing |= "elicitation/create" in line
            sent += line
    assert "unanswered" in sent and world.state() == ("enabled", None)
