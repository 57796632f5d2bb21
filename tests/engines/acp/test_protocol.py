"""An agent that behaves: what it is told, what is recorded, and how its run ends."""

import asyncio
import errno
import json
import socket
import threading
from contextlib import closing

import httpx2
import psutil
import pytest
from acp import schema

from remit.control.runs import decide, run_actions
from remit.engines.acp.listeners import LoopbackListeners
from remit.engines.acp.tool_server import ToolServer
from remit.engines.system_prompt import REMINDER
from remit.engines.tools.table import SharedTools
from tests.engines.acp.conftest import KEY, entries
from tests.support.cli import processes_of, wait_for
from tests.support.model_server import HttpError, reply


def test_a_run_has_the_usual_transcript_and_the_gateways_usage(agent, world):
    run = agent.ran("""
        print("A banner", flush=True)
        say("Let ", "me ", "look.")
        update("agent_thought_chunk", content={"type": "text", "text": "Hm."})
        think(), think()
        shell("echo hello"), shell("echo no; false")
        say(*os.environ["MODEL_KEY"])
        tool("finish", outcome="great", summary="Done.")
        finish("All tidy.", "nothing_to_report")
    """)
    assert (run["status"], run["summary"]) == ("succeeded", "All tidy.")
    assert run["usage"] == {"input_tokens": 200, "output_tokens": 20, "cost": 0.00024}
    assert {request.key for request in agent.server.requests} == {KEY}
    prompt, *rest = entries(world, run)
    assert all(words in prompt.text for words in ("Tidy up.", f"Your workspace is {world.work}", "Nobody is watching"))
    assert [(each.kind, each.tool, each.text[:24]) for each in rest] == [
        ("message", None, "Let me look."),
        ("tool_call", "execute", '{"command": "echo hello"'),
        ("tool_result", "execute", "hello\n"),
        ("tool_call", "execute", '{"command": "echo no; fa'),
        ("tool_error", "execute", "no\n"),
        ("message", None, "[secret hidden]"),
        ("tool_call", "finish", '{"outcome": "great", "su'),
        ("tool_error", "finish", "The arguments do not fit"),
        ("tool_call", "finish", '{"outcome": "nothing_to_'),
    ]


@pytest.mark.parametrize("env", [{}, {"ONLY_STDIO": "1"}])
def test_what_remit_sends_fits_the_protocols_schema(agent, env):
    agent.configure('session = {mine = {model = "{{model}}"}}')
    script = 'permit(call := begin("think")), end(call), request("fs/read_text_file", path="/"), finish(heard)'
    hello, session, prompt, permission, declined = json.loads(agent.ran(script, env=env)["summary"])
    for kind, sent in (
        (schema.InitializeRequest, hello["params"]),
        (schema.NewSessionRequest, session["params"]),
        (schema.PromptRequest, prompt["params"]),
        (schema.RequestPermissionResponse, permission["result"]),
    ):
        # The library drops what does not fit, so nothing may be missing when it is written again.
        assert kind.model_validate(sent).model_dump(mode="json", by_alias=True, exclude_unset=True) == sent
    assert permission["result"]["outcome"]["optionId"] == "allow_once"
    assert (session["params"]["_meta"], declined["error"]["code"]) == ({"mine": {"model": "small"}}, -32601)


def test_the_official_mcp_client_can_use_the_tool_server():
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client

    def answer_one():
        [tool_call] = wait_for(lambda: list(tool_server.take_calls()))
        tool_call.reply.set_result((f"Yes to {tool_call.arguments['question']}", True))

    async def use(url):
        async with httpx2.AsyncClient(trust_env=False) as http:
            assert (await http.post(url, json={"id": 1, "method": "ping"})).status_code == 401
            http.headers["Authorization"] = f"Bearer {tool_server.key}"
            assert (await http.post(f"{url}/other", json={})).status_code == 404
            assert (await http.post(url, content=b"[")).json()["error"]["code"] == -32700
            async with Client(streamable_http_client(url, http_client=http)) as client:
                return (await client.list_tools()).tools, await client.call_tool("ask", {"question": "this"})

    with (
        closing(ToolServer(SharedTools([]), may_ask=True)) as tool_server,
        closing(LoopbackListeners(listen=True)) as listeners,
    ):
        threading.Thread(target=answer_one).start()
        tools, result = asyncio.run(use(tool_server.describe_for_http(listeners.open(tool_server.serve))["url"]))
    assert {each.name: each.input_schema["required"] for each in tools} == {
        "ask": ["question"],
        "finish": ["outcome", "summary"],
    }
    assert (result.content[0].text, result.is_error) == ("Yes to this", False)


def test_listeners_close_where_a_listening_socket_cannot_be_shut_down(monkeypatch):
    def as_on_macos(*_):
        raise OSError(errno.ENOTCONN, "Socket is not connected")

    monkeypatch.setattr(socket.socket, "shutdown", as_on_macos)
    listeners = LoopbackListeners(listen=True)
    with socket.create_connection(("127.0.0.1", listeners.open(socket.socket.close))) as caller:
        assert caller.recv(1) == b""
    (closer := threading.Thread(target=listeners.close, daemon=True)).start()
    closer.join(30)
    assert not closer.is_alive()


def test_prose_is_no_result_even_after_one_reminder(agent, world):
    run = agent.ran('say("Success!")')
    assert run["reason"] == "no-result"
    assert [each.text for each in entries(world, run) if each.kind == "prompt"][1:] == [REMINDER]


def test_a_failure_can_be_reported_after_the_reminder(agent):
    run = agent.ran('turn == 2 and finish("No broom.", "failure")')
    assert (run["reason"], run["summary"]) == ("agent-failed", "No broom.")


def test_success_is_sent_back_once_while_another_call_runs(agent):
    run = agent.ran('begin("execute", command="make"), finish(finish())')
    assert (run["status"], run["summary"][:12]) == ("succeeded", "Not accepted")


@pytest.mark.parametrize(
    ("error", "script", "reason"),
    [
        (HttpError(401), 'think(), send(id=message["id"], error={"code": 1, "message": "Oh."}), receive()', "model"),
        (HttpError(404), "while True: think(), time.sleep(0.05)", "model"),
        (HttpError(529, headers=(("retry-after", "3600"),)), "think()", "unavailable"),
    ],
)
def test_a_providers_failure_keeps_its_reason_however_the_agent_takes_it(agent, error, script, reason):
    agent.server.play(reply("Hello."), error)
    run = agent.ran(f"think()\n{script}")
    assert run["reason"] == reason
    assert f"HTTP {error.status}" in run["message"]


@pytest.mark.parametrize(("then", "reason"), [("think(), think()", "budget"), ("finish()", None)])
def test_past_its_budget_it_can_only_finish(agent, then, reason):
    run = agent.ran(f"think(), think(), {then}", budget={"tokens": 200})
    assert (run["reason"], len(agent.server.requests), run["usage"]["input_tokens"]) == (reason, 2, 200)
    assert "used 220 tokens" in "".join([run["message"] or "", *run["warnings"]])


def test_an_answer_is_not_taken_for_a_cancel_and_a_cancel_ends_the_wait(confined, agent):
    world = confined
    agent.approved('say(tool("ask", question="Which one?")), tool("ask", question="Sure?")')
    with world.serving():
        run = world.fire()
        wait_for(lambda: "Which one?" in "".join(world.messages()))
        assert {each.status() for each in processes_of(run.id)} == {psutil.STATUS_STOPPED}
        decide.answer(world.session, "job", "The blue one.")
        wait_for(lambda: "Sure?" in "".join(world.messages()))
        run_actions.cancel(world.session, "job")
        wait_for(lambda: world.outcomes() == ["requested"])
        assert not processes_of(run.id)
    assert [each.text for each in entries(world, world.runs()[0]) if each.kind == "message"] == ["The blue one."]


def test_an_answer_that_comes_too_late_for_the_call_is_the_next_prompt(agent, world):
    agent.configure("patience = 0")
    agent.approved('tool("ask", question="Which one?") if turn == 1 else finish([heard[-2], prompt])')
    with world.serving():
        world.fire()
        wait_for(lambda: world.outcomes() == ["waiting"])
        decide.answer(world.session, "job", "The blue one.")
        wait_for(lambda: world.outcomes() == ["succeeded"])
    cancel, prompt = json.loads(world.runs()[0]["summary"])
    assert (cancel["method"], schema.CancelNotification(**cancel["params"]).session_id) == ("session/cancel", "one")
    assert "has answered: The blue one." in prompt


def test_without_ask_there_is_only_finish(agent):
    tools = ["read_file", "write_file", "edit_file", "list_files", "search", "shell", "fetch"]
    script = 'finish([[each["name"] for each in mcp("tools/list")["result"]["tools"]], tool("ask", question="?")])'
    offered, said = json.loads(agent.ran(script, permissions={"tools": tools})["summary"])
    assert (offered, said) == (["finish"], "There is no such tool. The tools are finish.")
