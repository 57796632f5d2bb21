"""Tools of real MCP servers, on stdio and on loopback, from approval to the receipt."""

import json
import os
import re
import sys
from contextlib import ExitStack
from dataclasses import replace
from http.server import BaseHTTPRequestHandler

import psutil
import pytest

from remit.control import lifecycle, secrets
from remit.control.approval import server_tools
from remit.control.approval.approve import GrantTerms, make_offers
from remit.control.session import Session
from remit.engines.mcp_client.connection import ServerDown, connect_servers
from remit.model.errors import BadInput, Refused
from remit.model.mcp_servers import McpServer
from remit.model.outcome import Reason, Refusal
from tests.support import old_tool_server, tool_server
from tests.support.cli import processes_of, wait_for
from tests.support.model_server import APIS, ModelServer, call, finish, reply
from tests.support.outages import OUTAGES, unreachable
from tests.support.web import Loopback

TOKEN = "dummy-a1b2c3d4e5f60718293a4b5c"
TASK = {"prompt": "Count.", "model": "scripted:small"}
COUNT = call("notes__count")
STDIO = {"command": [sys.executable, tool_server.__file__], "secrets": ["NOTES_TOKEN"]}


def table(**keys):
    return "[servers.notes]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


def configure(world, model, **keys):
    world.home.config.write_text(model.provider() + table(**keys))
    world.session = Session(world.store, world.home, world.session.actor)
    secrets.put(world.session, "NOTES_TOKEN", TOKEN)


def offered(world, *tools):
    world.apply(job=TASK | {"permissions": {"tools": tools}})
    return make_offers(world.session, ["job"], GrantTerms())[0].authority


def grant(world, agent, *tools):
    """Have the agent in this process run with what an approval would give it."""
    authority = offered(world, *tools)

    def amend(request):
        configured = world.session.config.tool_servers(tools)
        servers = tuple(replace(each, secrets=secrets.reveal(world.session, each.secret_names)) for each in configured)
        return replace(request, authority=authority, servers=servers)

    agent.amend = amend
    return authority


@pytest.fixture
def http(world, agent):
    with tool_server.over_http(TOKEN) as http:
        configure(world, agent.server, url=http.url, bearer_secret="NOTES_TOKEN")
        yield http


def test_a_server_keeps_its_state_and_processes_between_commands_and_loses_them_at_the_end(
    world, sandbox_name, monkeypatch
):
    monkeypatch.setenv("REMIT_SANDBOX", sandbox_name)
    monkeypatch.setenv("STRAY_SETTING", "1")
    alive = []

    def look_then_finish(request):
        alive.append(psutil.Process(int(request.results[1])).status() != psutil.STATUS_ZOMBIE)
        return finish()

    commands = (
        call("shell", command="sleep 600 & cat /proc/*/environ; env"),
        call("shell", command="sleep 600", timeout=1),
    )
    with ModelServer(
        reply(COUNT, call("notes__stray"), *commands, COUNT, call("notes__environment")), look_then_finish
    ) as model:
        configure(world, model, **STDIO)
        world.approved(**TASK, permissions={"tools": ["shell", "notes.count", "notes.stray", "notes.environment"]})
        receipt = world.run()
    assert (receipt["status"], alive, processes_of(receipt["id"])) == ("succeeded", [True], [])
    first, _, sandboxed, _, second, served = model.requests[1].results
    assert (first, second) == ("total 1", "total 2")
    assert "REMIT_TASK" in sandboxed and "NOTES_TOKEN" not in sandboxed
    variables = dict(line.split("=", 1) for line in served.splitlines())
    assert variables.keys() == {"PATH", "HOME", "USER", "LANG", "NOTES_TOKEN", "REMIT_RUN_ID"}
    assert variables["PATH"] == os.environ["PATH"] and TOKEN not in served + world.output(receipt)


def test_a_changed_tool_needs_attention_until_it_is_approved_again(world):
    with ModelServer(reply(COUNT, call("notes__count", by=2)), finish()) as model:
        configure(world, model, command=[sys.executable, old_tool_server.__file__])
        world.enabled(**TASK, permissions={"tools": ["notes.count"]})
        (world.root / "user" / "description").write_text("Count down.")
        receipt = world.run()
        assert (world.state(), model.requests) == (("needs_attention", "tool-unavailable"), [])
        assert "notes.count have changed" in receipt["message"] and "remit approve job" in receipt["message"]
        world.approve()
        lifecycle.resume(world.session, "job")
        assert (world.run()["status"], world.state()[0]) == ("succeeded", "enabled")
    counted, failed = model.requests[1].results
    assert counted == '{"total": 1}' and "That is not understood." in failed


def test_no_process_of_a_server_outlives_a_killed_worker(remit):
    with ModelServer(reply(call("notes__stray"), call("notes__hang", signal=str(remit.work / "busy")))) as model:
        remit.configure(model.provider() + table(command=STDIO["command"]))
        remit.approved(**TASK, permissions={"tools": ["notes.stray", "notes.hang"]})
        worker = remit.start("run", "job")
        wait_for((remit.work / "busy").exists)
        started = psutil.Process(worker.pid).children(recursive=True)
        assert "sleep" in [each.name() for each in started]
        worker.kill()
        wait_for(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in started))


def test_a_server_that_dies_ends_the_attempt_with_its_last_words(world, agent):
    configure(world, agent.server, **STDIO)
    grant(world, agent, "notes.crash")
    outcome = agent.attempt(call("notes__crash"), finish())
    assert outcome.reason is Reason.TOOL_UNAVAILABLE
    assert "its program ended. It last said: out of ink" in outcome.detail and TOKEN not in outcome.detail


@pytest.mark.parametrize("api", APIS)
def test_results_and_errors_under_names_that_providers_take(world, agent, http, api):
    grant(world, agent, "notes.count", "notes.fail", "notes.odd/name.v2", "notes.picture")

    def use_all(request):
        count, fail, odd, picture = request.tools[1:]
        calls = [call(odd, text=None), call(odd, text=TOKEN, times=9000), call(odd, text="x", times=99_000)]
        return reply(*calls, call(picture), call(fail), call(count, by="many"))

    assert agent.attempt(use_all, finish(), api=api).reason is None
    assert all(re.fullmatch(r"[a-z][\w-]{0,63}", name) for name in agent.server.requests[0].tools)
    null, secret, long, picture = agent.recorded("tool_result")
    assert (null, picture) == ("None", "[Content that is not text is left out: image.]")
    assert TOKEN[:12] not in secret and len(long) < 33_000 and "left out" in long
    failed, unfit = agent.recorded("tool_error")
    assert "The notebook is locked." in failed and "integer" in unfit
    assert {"notes.odd/name.v2", "notes.fail"} < {entry.tool for entry in agent.entries}


@pytest.mark.parametrize("name", ["notes__fail", "notes.fail"])
def test_a_tool_that_is_not_granted_is_not_offered_and_is_refused(world, agent, http, name):
    grant(world, agent, "notes.count")
    assert agent.attempt(call(name)).refusals == (Refusal("tool", "notes.fail", "notes.fail"),)
    assert agent.server.requests[0].tools == ["finish", "notes__count"]


def test_a_timeout_interrupts_a_call(world, agent, http):
    grant(world, agent, "notes.hang")
    assert agent.attempt(call("notes__hang", signal=str(world.work / "busy")), timeout=2).reason is Reason.TIMEOUT


def test_a_server_that_turns_us_away_or_has_gone(world, agent, http):
    grant(world, agent, "notes.count")

    def turn_away(_):
        http.token = "another"
        return COUNT

    def go(_):
        http.should_exit = True
        http.thread.join()
        return COUNT

    during, before = agent.attempt(turn_away), agent.attempt(finish())
    assert during.detail == before.detail == "The MCP server notes cannot be used: it answered HTTP 401."
    assert during.reason is before.reason is Reason.TOOL_UNAVAILABLE
    http.token = TOKEN
    assert (agent.attempt(go).reason, agent.attempt(finish()).reason) == (Reason.UNAVAILABLE,) * 2
    assert agent.server.requests == []


@pytest.mark.parametrize("outage", [*OUTAGES, 429, 500])
def test_a_server_that_is_out_of_reach_or_busy_at_the_start_is_only_down(outage):
    with ExitStack() as stack:
        if outage in OUTAGES:
            url = f"http://{stack.enter_context(unreachable(outage))}/mcp"
        else:
            url = f"http://127.0.0.1:{stack.enter_context(Loopback(answering(outage))).port}/mcp"
        [connection] = stack.enter_context(connect_servers([McpServer("notes", url=url)], None, {})).values()
        with pytest.raises(ServerDown):
            connection.tools()


def answering(status):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_error(status)

    return Handler


def test_a_command_that_was_not_approved_is_never_started(world, agent, http):
    grant(world, agent, "notes.count")
    configure(world, agent.server, command=["touch", str(world.work / "started")])
    assert agent.attempt(finish()).detail == "The MCP server notes has changed in config.toml since approval."
    assert not (world.work / "started").exists()


def test_review_says_what_is_granted_and_a_near_name_is_offered(world, http):
    authority = offered(world, "notes.count", "notes.fail")
    assert server_tools.describe_tools(authority) == ["notes.count: Count up.", "notes.fail: (no description)"]
    [warning] = server_tools.find_warnings(authority)
    assert http.url in warning and "outside the sandbox" in warning
    with pytest.raises(BadInput, match=r"no tool 'cuont'\. Did you mean 'count'\?"):
        offered(world, "notes.cuont")
    with pytest.raises(BadInput, match="Did you mean 'notes'"):
        world.apply(job={"prompt": "Count.", "model": "ollama:any", "permissions": {"tools": ["note.count"]}})


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["no-such-program"], "no-such-program: No such file"),
        (["sh", "-c", "tr -d '\\n' < /dev/zero"], "a message of over 16 MiB"),
        (["sh", "-c", "trap '' TERM; sleep 600"], "had not answered after 2 s"),
    ],
)
def test_approval_names_what_is_wrong_with_a_server(world, agent, monkeypatch, command, words):
    if "answered" in words:
        monkeypatch.setattr("remit.engines.mcp_client.connection.START_SECONDS", 2)
    configure(world, agent.server, command=command)
    before = psutil.Process().children(recursive=True)
    with pytest.raises(Refused, match=words):
        offered(world, "notes.count")
    assert set(psutil.Process().children(recursive=True)) <= set(before)
