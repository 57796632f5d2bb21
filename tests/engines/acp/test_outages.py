"""A provider that cannot be reached costs nothing, is retried as the task says, and pauses nothing."""

import asyncio
import socket
from contextlib import closing

import pytest

from remit.engines.acp import watchdog
from remit.engines.builtin.model_client import ProviderClient
from remit.engines.gateway.upstream import ProviderPool
from remit.model.outcome import Reason, Usage
from remit.model.request import Endpoint
from tests.engines.gateway.conftest import open_listener  # noqa: F401
from tests.engines.gateway.listener import both_ways, eventually
from tests.support.model_server import CutOff, Hang, HttpError
from tests.support.outages import OUTAGES, unreachable

BROKEN = CutOff("Some words that come before it.", HttpError(529))
STREAM = """post(f"{os.environ['MODEL_URL']}/chat/completions", {"model": "small", "stream": True}, \
authorization=os.environ["MODEL_KEY"])"""


def test_it_is_retried_and_the_task_stays_enabled(agent, world):
    agent.server.play(HttpError(503, headers=(("retry-after", "3600"),)))
    keys = {"schedule": "@daily", "enable": True, "pause_after": 1, "retries": 1, "retry_delay": "1s"}
    agent.approved("while True: think(), time.sleep(0.05)", **keys)
    world.fire()
    for _ in range(3):
        world.minute()
    [run] = world.runs()
    assert [each["reason"] for each in run["attempts"]] == ["unavailable"] * 3
    assert (run["usage"]["cost"], world.state()[0]) == (0, "enabled")


def test_a_timeout_in_an_outage_is_the_outage(agent):
    agent.server.play(BROKEN)
    run = agent.ran(f"{STREAM}, time.sleep(60)", timeout="3s")
    assert run["reason"] == ("unavailable" if agent.server.requests else "timeout")


def test_an_agent_that_gives_up_on_a_broken_stream_is_told_to_go_on(agent):
    agent.server.play(BROKEN)
    run = agent.ran(f"finish(prompt) if turn == 2 else {STREAM}")
    assert (run["status"], len(run["attempts"])) == ("succeeded", 1) and "provider failed" in run["summary"]


@both_ways
@pytest.mark.parametrize("outage", OUTAGES)
def test_a_request_that_is_dropped_unanswered_is_not_charged(open_listener, outage, stream):  # noqa: F811
    with unreachable(outage) as address:
        listener = open_listener(url=f"http://{address}")
        assert listener.post(stream=stream)[0] == 502
    assert (listener.gateway.outage.reason, listener.gateway.total) == (Reason.UNAVAILABLE, Usage(cost=None))


def test_an_outage_lasts_from_the_first_try_to_connect_until_a_request_is_sent(open_listener, server):  # noqa: F811
    with unreachable("silent") as address:
        waiting = open_listener(url=f"http://{address}")
        connection = waiting.send()
        eventually(lambda: waiting.gateway.outage)
    connection.close()
    server.play(HttpError(503), hang := Hang())
    listener = open_listener()
    listener.post()
    assert listener.gateway.outage
    connection = listener.send()
    assert hang.reached.wait(30) and not listener.gateway.outage
    connection.close()


def test_a_helpers_failure_is_noted_and_neither_counts_nor_hides_that_of_the_model(open_listener, server):  # noqa: F811
    listener = open_listener(helpers=("tiny",))
    watcher = watchdog.AgentWatchdog(listener.gateway, None)
    watcher.copy_notes = lambda: None
    server.play(HttpError(404))
    for _ in range(watchdog.REJECTIONS):
        assert listener.post({"model": "tiny"})[0] == 404
        watcher.check(has_session=True)
    assert listener.gateway.failure is None and "helper model tiny failed" in listener.gateway.notes[0]
    server.play(HttpError(404), "A title.")
    assert (listener.post()[0], listener.post({"model": "tiny"})[0], listener.gateway.failure.reason) == (
        404,
        200,
        Reason.MODEL,
    )


def test_a_connection_to_a_provider_is_probed_while_it_is_silent(server):
    def is_probed(reply):
        connection = reply.extensions["network_stream"].get_extra_info("socket")
        return bool(connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE))

    async def of_the_built_in_agent():
        async with (
            ProviderClient().http as http,
            http.stream("POST", f"{server.url()}/chat/completions", json={}) as reply,
        ):
            return is_probed(reply)

    with (
        closing(ProviderPool(Endpoint("own", "openai-chat", "any", server.url()))) as pool,
        pool.connection() as connection,
        connection.post("/chat/completions", {}, {}, b"{}", lambda: None) as reply,
    ):
        assert is_probed(reply) and asyncio.run(of_the_built_in_agent())
